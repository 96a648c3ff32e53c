/* Tails with format=pftrace, as Perfetto reads them. Skipped without trace_processor_shell. */
#include "tests/support/trace.h"
#include "tests/tail/watch.h"

#define AT_ONCE "format=pftrace&delay_ms=0"
#define SLICES                                                                                     \
    "select m.name || ' ' || ifnull(h.name, '-') || ' ' || s.name || ' ' || "                      \
    "(s.ts - 1700000000000000000) || ' ' || s.dur as row from slice s "                            \
    "join thread_track t on s.track_id = t.id join thread h using (utid) "                         \
    "join machine m on m.id = h.machine_id order by s.ts"
#define ERRORS "select name as row from stats where severity != 'info' and value > 0"

static struct server *start_or_skip(void)
{
    if (RUN("sh", "-c", "command -v trace_processor_shell").status != 0)
        skip();
    return server_start(NULL);
}

/* The values of a query's one column, each on a line. */
static const char *ask_perfetto(struct bytes trace, const char *query)
{
    struct bytes rows =
        output_of(RUN("trace_processor_shell", "-Q", query, scratch_file("tail.pftrace", trace)));
    struct buffer *values = scope_buffer();
    while (rows.size > 0 && !bytes_equal(bytes_split(&rows, '\n'), BYTES("\"row\"")))
        continue;
    for (size_t i = 0; i < rows.size; i++)
        if (rows.data[i] != '"')
            buffer_append_byte(values, rows.data[i]);
    return buffer_string(values);
}

DEFINE_TEST(a_recording_joins_midway_gains_traces_and_opens_wherever_it_stops)
{
    const struct server *server = start_or_skip();
    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender,
                  joined(opening(WALL_NS),
                         TRACE("seq:1 interned{name{iid:1 text:'load'}}",
                               "seq:9 ftrace{cpu:0 event{ts:5 tid:2 print{text:'I|1|x'}}}")));
    const int tail = watch(server, AT_ONCE "&name=!hidden");
    sender_write(&sender, TRACE("seq:1 ts:100 event{type:1 track:1 name_iid:1}",
                                "seq:1 ts:110 event{type:1 track:1 name:'hidden'}",
                                "seq:1 ts:120 event{type:2 track:1}",
                                "seq:1 ts:130 event{type:3 track:1 name:'early'}"));
    const struct bytes first = watch_until(tail, "early", true);
    assert_same_lines(ask_perfetto(first, SLICES),
                      "127.0.0.1 main load 100 -1\n127.0.0.1 main early 130 0\n");

    upload(server, "", joined(opening(WALL_NS + 100), instant(40, "second")));
    sender_write(&sender, TRACE("seq:1 flags:1 interned{name{iid:1 text:'after'}}",
                                "seq:1 ts:150 event{type:2 track:1}",
                                "seq:1 ts:160 event{type:3 track:1 name_iid:1}",
                                "seq:9 ftrace{cpu:0 event{ts:170 tid:2 print{text:'B|1|marker'}} "
                                "event{ts:175 tid:2 print{text:'I|1|hidden'}} "
                                "event{ts:180 tid:2 print{text:'E|1'}}}"));
    sender_write(&sender, instant(190, "finish"));
    const struct bytes whole = joined(first, watch_until(tail, "finish", true));
    assert_same_lines(ask_perfetto(whole, SLICES),
                      "127.0.0.1 main load 100 50\n127.0.0.1 main early 130 0\n"
                      "127.0.0.1#2 main second 140 0\n127.0.0.1 main after 160 0\n"
                      "127.0.0.1 main marker 170 10\n127.0.0.1 main finish 190 0\n");
    assert_same_lines(ask_perfetto(whole, ERRORS), "");
    sender_finish(&sender);
}

DEFINE_TEST(a_trace_may_gain_a_machine_after_its_first_event)
{
    const struct server *server = start_or_skip();
    const int tail = watch(server, AT_ONCE);
    const struct sender sender = sender_open(server, WAY_BARE);
    sender_write(&sender, joined(opening(WALL_NS), instant(100, "on-host")));
    const struct bytes first = watch_until(tail, "on-host", true);
    sender_write(&sender,
                 TRACE("machine:7 seq:1 system{name:'guest'}",
                       "machine:7 seq:1 flags:1 track{uuid:1 thread{pid:1 tid:2 name:'vcpu'}}",
                       "machine:7 seq:1 ts:1200 event{type:3 track:1 name:'on-guest'}"));
    sender_write(&sender, instant(5000, "finish"));
    const char *id = sender_finish(&sender);
    const struct bytes whole = joined(first, watch_until(tail, "finish", true));
    const char *merged = ask_perfetto(http_get(server, format("/v1/merge?id=%s", id)), SLICES);
    assert_contains(merged, "/guest vcpu on-guest");
    assert_same_lines(ask_perfetto(whole, SLICES), merged);
}

/* Each slice is 1 kB, with an inner one whose name needs the latest clear. */
static struct bytes heavy_trace(int slices)
{
    struct buffer *trace = scope_buffer();
    buffer_append(trace, opening(WALL_NS));
    for (int i = 0; i < slices; i++) {
        trace_add(trace,
                  "seq:1 ts:%d event{type:1 track:1 name:'outer' arg{name:'a' string:'%0*d'}}",
                  100 + 10 * i, 1000, 0);
        trace_add(trace, "seq:1 flags:1 interned{name{iid:1 text:'inner%d'}}", i);
        trace_add(trace, "seq:1 ts:%d event{type:1 track:1 name_iid:1}", 101 + 10 * i);
        trace_add(trace, "seq:1 ts:%d event{type:2 track:1}", 103 + 10 * i);
        trace_add(trace, "seq:1 ts:%d event{type:2 track:1}", 105 + 10 * i);
    }
    return buffer_bytes(trace);
}

DEFINE_TEST(after_a_gap_every_slice_is_true_and_the_rest_are_counted)
{
    const struct server *server = start_or_skip();
    const struct bytes trace = joined(heavy_trace(30000), instant(400000, "over"));
    const int stalled = watch(server, AT_ONCE);
    const int other = watch(server, "format=ndjson&delay_ms=0&name=over");
    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender, trace);
    assert_same_lines(watch_events(other, 1, "name"), "over\n");
    const struct bytes first = watch_until(stalled, "missed", true);
    sender_write(&sender, TRACE("seq:1 ts:400010 event{type:3 track:1 name_iid:1}"));
    sender_write(&sender, instant(400020, "finish"));
    sender_finish(&sender);
    const struct bytes whole = joined(first, watch_until(stalled, "finish", true));
    assert_same_lines(
        ask_perfetto(
            whole, "select sum(iif(name = 'gap', extract_arg(arg_set_id, 'debug.missed'), "
                   "iif(dur > 0, 2, 1))) || ' ' || sum(name = 'inner29999' and dur = 0) || ' ' || "
                   "sum(dur != 0 and not (name = 'outer' and dur = 5) and not (dur = 2 and "
                   "name = 'inner' || ((ts - 1700000000000000101) / 10))) as row from slice"),
        "120003 1 0\n");
    assert_same_lines(ask_perfetto(whole, ERRORS), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_recording_joins_midway_gains_traces_and_opens_wherever_it_stops),
        TEST(a_trace_may_gain_a_machine_after_its_first_event),
        TEST(after_a_gap_every_slice_is_true_and_the_rest_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
