/* Perfetto judges what the sinks write. Without trace_processor_shell on PATH this is skipped. */
#include "tests/library/tracing.h"
#include "tests/support/random.h"

#include <inttypes.h>

#define SKIPPED 77

/* `sql` gives one column, and this its rows. */
static const char *ask(const char *path, const char *sql)
{
    const char *query = scratch_file("query.sql", bytes_of(sql));
    struct bytes csv = output_of(RUN("trace_processor_shell", "-q", query, path));
    struct buffer *rows = scope_buffer();
    while (csv.size > 0 && csv.data[0] == '\n')
        bytes_take(&csv, 1);
    for (bytes_split(&csv, '\n'); csv.size > 0;) {
        const struct bytes row = bytes_split(&csv, '\n');
        if (row.size >= 2)
            buffer_printf(rows, "%.*s\n", (int)row.size - 2, row.data + 1);
    }
    return buffer_string(rows);
}

static void assert_no_errors(const char *path)
{
    assert_same_lines(
        ask(path, "select name from stats where severity in ('error', 'data_loss') and value > 0"),
        "");
}

static void *help(void *unused)
{
    tracewell_name_thread("helper");
    TRACEWELL_SCOPE("net", "reply", tracewell_flow_end(5));
    TRACEWELL_ASYNC_END("net", 1, "fetch");
    return unused;
}

static void *record_every_kind(void *start)
{
    const int64_t t = *(const int64_t *)start;
    const struct tracewell_arg items[] = {tracewell_int(NULL, 1), tracewell_string(NULL, "two")};
    tracewell_name_thread("painter");
    TRACEWELL_COMPLETE("cpu", t + 30, 10, "child");
    TRACEWELL_COMPLETE("cpu", t + 57, 47, "parent");
    TRACEWELL_BEGIN("cpu", "frame", tracewell_bool("b", true), tracewell_int("i", -3),
                    tracewell_uint("u", 4), tracewell_double("d", 0.5),
                    tracewell_static_string("s", "fixed"), tracewell_list("l", items, 2));
    {
        TRACEWELL_SCOPE("cpu", "request", tracewell_flow(5));
        TRACEWELL_INSTANT("cpu", "tick", tracewell_pointer("p", (const void *)0x1234));
    }
    TRACEWELL_END_WITH(tracewell_string("t", "copied"));
    TRACEWELL_PROCESS_INSTANT("cpu", "resumed");
    TRACEWELL_GLOBAL_INSTANT("cpu", "vsync");
    TRACEWELL_ASYNC_BEGIN("net", 1, "fetch");
    TRACEWELL_ASYNC_BEGIN("net", 2, "fetch");
    TRACEWELL_ASYNC_INSTANT("net", 2, "headers");
    run_on_new_thread(help, NULL);
    TRACEWELL_ASYNC_END("net", 2, "fetch");
    TRACEWELL_COMPLETE("gpu", t + 201, 101, "draw", tracewell_on_track("queue"));
    TRACEWELL_COMPLETE("gpu", t + 303, 153, "blit", tracewell_on_track("queue"));
    TRACEWELL_COUNTER("mem", -7, "blocks", tracewell_at(t + 1));
    TRACEWELL_REAL_COUNTER("mem", 0.25, "load", tracewell_at(t + 2));
    TRACEWELL_LOG("app", TRACEWELL_WARN, "low on ink");
    TRACEWELL_OBJECT_CREATED("gfx", (const void *)0x10, "Texture");
    TRACEWELL_OBJECT_SNAPSHOT("gfx", (const void *)0x10, "Texture", tracewell_int("width", 64));
    TRACEWELL_OBJECT_DELETED("gfx", (const void *)0x10, "Texture");
    return NULL;
}

static void assert_slices(const char *path, int64_t t)
{
    assert_same_lines(
        ask(path, "select printf('%s %s, %s, in %s on %s', s.category, s.name, "
                  "case s.dur when 0 then 'instant' when -1 then 'open' else 'slice' end, "
                  "ifnull(o.name, '-'), coalesce(th.name, p.name, 'all')) "
                  "from slice s left join slice o on o.id = s.parent_id "
                  "left join thread_track tt on tt.id = s.track_id left join thread th using(utid) "
                  "left join process_track pt on pt.id = s.track_id "
                  "left join process p on p.upid = pt.upid order by s.ts"),
        "cpu parent, slice, in - on painter\ncpu child, slice, in parent on painter\n"
        "gpu draw, slice, in - on studio\ngpu blit, slice, in - on studio\n"
        "cpu frame, slice, in - on painter\ncpu request, slice, in frame on painter\n"
        "cpu tick, instant, in request on painter\ncpu resumed, instant, in - on studio\n"
        "cpu vsync, instant, in - on all\nnet fetch, slice, in - on studio\n"
        "net fetch, slice, in - on studio\nnet headers, instant, in fetch on studio\n"
        "net reply, slice, in - on helper\napp log, instant, in - on painter\n"
        "gfx Texture, slice, in - on studio\ngfx Texture, instant, in Texture on studio\n");
    assert_same_lines(ask(path, format("select printf('%%s %%d %%d', name, ts - %" PRId64 ", dur) "
                                       "from slice order by ts limit 4",
                                       t)),
                      "parent 10 47\nchild 20 10\ndraw 100 101\nblit 150 153\n");
    assert_same_lines(ask(path, "select o.name || '>' || i.name from flow join slice o on "
                                "o.id = slice_out join slice i on i.id = slice_in"),
                      "request>reply\n");
}

/* JSON has no named tracks, so there their names are arguments. */
static void assert_values(const char *path, int64_t t, bool is_json)
{
    assert_same_lines(
        ask(path, "select name || ' ' || substr(key, instr(key, '.') + 1) || '=' || display_value "
                  "from slice join args using(arg_set_id) where name != 'log' and "
                  "(key glob 'debug.*' or key glob 'args.*') order by ts, key"),
        format(
            "%s%s", is_json ? "draw track=queue\nblit track=queue\n" : "",
            "frame b=true\nframe d=0.5\nframe i=-3\nframe l[0]=1\nframe l[1]=two\nframe s=fixed\n"
            "frame t=copied\nframe u=4\ntick p=0x1234\nTexture object=0x10\nTexture width=64\n"));
    assert_same_lines(
        ask(path, format("select printf('%%s %%d %%g', replace(name, ' value', ''), ts - %" PRId64
                         ", value) from counter c join process_counter_track t on "
                         "t.id = c.track_id order by ts",
                         t)),
        "blocks 1 -7\nload 2 0.25\n");
    assert_same_lines(ask(path, "select display_value from slice join args using(arg_set_id) "
                                "where name = 'log' and key glob '*message'"),
                      "low on ink\n");
}

DEFINE_TEST(each_kind_of_event_shows_through_each_sink)
{
    const struct server *server = server_start(NULL);
    int64_t t = tracewell_now();
    tracewell_name_process("studio");
    START(SINKS(to_server(server), to_file(TRACEWELL_TO_PFTRACE, "t.pftrace"),
                to_file(TRACEWELL_TO_JSON, "t.json")));
    run_on_new_thread(record_every_kind, &t);
    const char *paths[] = {scratch_file("served", download(server, finish_tracing(), "")),
                           scratch_path("t.pftrace"), scratch_path("t.json")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_no_errors(paths[i]);
        assert_slices(paths[i], t);
        assert_values(paths[i], t, i == 2);
    }
    for (size_t i = 0; i < 2; i++) /* JSON has no logs as such */
        assert_same_lines(ask(paths[i], "select prio || ' ' || msg from android_logs"),
                          "5 low on ink\n");
}

/* On a coarse grid, so that many start or end together. */
static void complete_slices_keep_their_times(uint64_t seed)
{
    struct random random = {seed};
    struct buffer *expected = scope_buffer();
    START(SINKS(to_file(TRACEWELL_TO_PFTRACE, "t.pftrace")));
    for (int64_t n = 0; n < 3000; n++) {
        const int64_t end = 1000 + n * 2 + (int64_t)random_below(&random, 8);
        const int64_t duration = (int64_t)random_below(&random, n % 500 == 499 ? 1000 : 6);
        if (seed % 2 == 0)
            TRACEWELL_COMPLETE("c", end, duration, "s", tracewell_int("n", n));
        else
            TRACEWELL_COMPLETE("c", end, duration, "s", tracewell_int("n", n),
                               tracewell_on_track("queue"));
        buffer_printf(expected, "%" PRId64 " %" PRId64 "\n", end - duration, duration);
    }
    finish_tracing();
    assert_no_errors(scratch_path("t.pftrace"));
    assert_same_lines(ask(scratch_path("t.pftrace"), "select ts || ' ' || dur from slice order by "
                                                     "extract_arg(arg_set_id, 'debug.n')"),
                      buffer_string(expected));
}

DEFINE_TEST(complete_slices_keep_their_times_however_they_overlap)
{
    for_each_seed(2, complete_slices_keep_their_times);
}

int main(void)
{
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command */
    if (system("command -v trace_processor_shell >/dev/null") != 0)
        return SKIPPED;
    const struct CMUnitTest tests[] = {
        TEST(each_kind_of_event_shows_through_each_sink),
        TEST(complete_slices_keep_their_times_however_they_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
