/* What is recorded, and which sink gets it. */
#include "tests/library/tracing.h"

#include <stdio.h>
#include <time.h>

static const char *table_of(const struct buffer *lines, const char *paths)
{
    return ndjson_table(buffer_bytes(lines), paths);
}

DEFINE_TEST(arguments_keep_their_types_and_copied_text_may_change_at_once)
{
    const struct server *server = server_start(NULL);
    struct buffer *lines = scope_buffer();
    START(SINKS(to_server(server), to_lines(lines)), .source = "rig", .labels = "a=1,b=x=y");
    char text[] = "first";
    const struct tracewell_arg inner[] = {tracewell_string(NULL, text)};
    const struct tracewell_arg items[] = {tracewell_int(NULL, 1), tracewell_list(NULL, inner, 1),
                                          tracewell_bool(NULL, false)};
    TRACEWELL_INSTANT("c", "unused", tracewell_named(text), tracewell_bool("b", 2),
                      tracewell_int("i", INT64_MIN), tracewell_uint("u", 7),
                      tracewell_double("d", 0.5), tracewell_list("l", items, 3),
                      tracewell_static_string("s", "fixed"), tracewell_string("t", text),
                      tracewell_string_n("n", text, 2), tracewell_string("z", NULL));
    memset(text, 'x', 5);
    const char *id = finish_tracing();

    const char *paths =
        "source name args.b args.i args.u args.d args.l args.s args.t args.n args.z";
    const char *expected =
        "rig first true -9223372036854775808 7 0.5 [1,[\"first\"],false] fixed first fi \n";
    assert_same_lines(table_of(lines, paths), expected);
    assert_same_lines(ndjson_table(download(server, id, "format=ndjson"), paths), expected);
    const json_t *trace = describe(server, id);
    assert_string_equal(json_at(trace, "labels"), "{\"a\":\"1\",\"b\":\"x=y\"}");
    assert_string_equal(json_at(trace, "state"), "complete");
}

DEFINE_TEST(each_sink_gets_what_its_filter_passes_and_no_trace_of_the_rest)
{
    struct buffer *all = scope_buffer();
    struct buffer *some = scope_buffer();
    struct tracewell_sink picky = to_lines(some);
    picky.categories = "gpu*, !gpu.detail";
    picky.min_level = TRACEWELL_WARN;
    struct tracewell_sink file = to_file(TRACEWELL_TO_PFTRACE, "gpu.pftrace");
    file.categories = "gpu";
    START(SINKS(to_lines(all), picky, file), .categories = "!never");
    TRACEWELL_BEGIN("private", "secret");
    TRACEWELL_INSTANT("gpu", "draw", tracewell_at(5));
    TRACEWELL_INSTANT("gpu.detail", "bind");
    TRACEWELL_INSTANT("never", "hidden");
    TRACEWELL_LOG("gpu", TRACEWELL_INFO, "fine");
    TRACEWELL_LOG("gpu", TRACEWELL_ERROR, "hot");
    TRACEWELL_END();
    finish_tracing();

    assert_same_lines(table_of(all, "type name level"), "begin secret -\ninstant draw -\n"
                                                        "instant bind -\nlog log info\n"
                                                        "log log error\nend - -\n");
    assert_same_lines(table_of(some, "name level"), "draw -\nlog error\n");
    const struct bytes written = read_file(file.target);
    assert_non_null(memmem(written.data, written.size, "draw", 4));
    assert_null(memmem(written.data, written.size, "secret", 6));
}

static void begin_numbered(int number)
{
    TRACEWELL_BEGIN("a", "slice", tracewell_int("n", number));
}

DEFINE_TEST(ends_stay_with_their_begins_while_categories_are_switched)
{
    struct buffer *lines = scope_buffer();
    START(SINKS(to_lines(lines)), .categories = "!a");
    for (int n = 1; n <= 4; n++) {
        begin_numbered(n);
        tracewell_set_categories(n % 2 == 1 ? "a" : "b");
    }
    for (int n = 4; n >= 1; n--)
        TRACEWELL_END_WITH(tracewell_int("n", n));
    TRACEWELL_END();
    finish_tracing();
    assert_same_lines(table_of(lines, "type args.n"), "begin 2\nbegin 4\nend 4\nend 2\n");
}

DEFINE_TEST(arguments_are_evaluated_once_and_only_when_they_are_wanted)
{
    int calls = 0;
    START(SINKS(to_lines(scope_buffer())), .categories = "on");
    for (int i = 0; i < 10; i++)
        TRACEWELL_INSTANT("on", "event", tracewell_int("n", calls++));
    assert_int_equal(calls, 10);
    for (int i = 0; i < 10; i++)
        TRACEWELL_INSTANT("off", "event", tracewell_int("n", calls++));
    assert_int_equal(calls, 11); /* the first time, it has yet to find out */
}

DEFINE_TEST(times_are_those_of_the_boot_clock_and_survive_many_clears)
{
    const struct server *server = server_start(NULL);
    struct buffer *lines = scope_buffer();
    START(SINKS(to_server(server), to_lines(lines)));
    struct timespec before;
    clock_gettime(CLOCK_BOOTTIME, &before);
    TRACEWELL_INSTANT("c", "first");
    const int64_t after_ns = tracewell_now();
    for (int i = 0; i < 40000; i++) {
        char message[16];
        snprintf(message, sizeof message, "%d", i);
        TRACEWELL_LOG("c", TRACEWELL_INFO, message);
        if (i % 5000 == 0)
            assert_true(tracewell_flush(PATIENCE_MS));
    }
    const struct bytes served = download(server, finish_tracing(), "format=ndjson");
    assert_same_lines(ndjson_table(served, "ts args"), table_of(lines, "ts args"));
    const json_t *events = ndjson_of(served);
    assert_in_range(strtoll(json_at(events, "0.ts"), NULL, 10),
                    before.tv_sec * 1000000000 + before.tv_nsec, after_ns);
    assert_contains(json_at(events, "40000.args"), "\"39999\"");
}

DEFINE_TEST(events_past_a_limit_are_dropped_and_counted)
{
    static char large[70000];
    struct tracewell_arg loop = tracewell_list("loop", &loop, 1);
    struct buffer *lines = scope_buffer();
    START(SINKS(to_lines(lines)));
    TRACEWELL_BEGIN("c", "kept");
    TRACEWELL_INSTANT("c", "large", tracewell_string_n("text", large, sizeof large));
    TRACEWELL_INSTANT("c", "deep", loop);
    TRACEWELL_END_WITH(loop);
    assert_true(tracewell_flush(PATIENCE_MS));
    assert_int_equal(tracewell_get_status().dropped, 2);
    assert_contains(table_of(lines, "type name"), "instant events dropped\n");

    for (int i = 0; i < 600; i++)
        TRACEWELL_BEGIN("c", "nested");
    for (int i = 0; i < 600; i++)
        TRACEWELL_END();
    finish_tracing();
    assert_int_equal(tracewell_get_status().events, 2 + 2 * 512);
    assert_int_equal(tracewell_get_status().dropped, 2 + 2 * (600 - 512));
}

static void *end_first_request(void *unused)
{
    TRACEWELL_ASYNC_END("c", 1, "first");
    return unused;
}

DEFINE_TEST(a_csv_file_has_the_rows_of_a_download)
{
    const struct server *server = server_start(NULL);
    START(SINKS(to_server(server), to_file(TRACEWELL_TO_CSV, "t.csv")));
    TRACEWELL_BEGIN("c", "=outer", tracewell_int("n", 1));
    TRACEWELL_ASYNC_BEGIN("c", 1, "first");
    TRACEWELL_ASYNC_BEGIN("c", 2, "second");
    run_on_new_thread(end_first_request, NULL);
    TRACEWELL_COUNTER("c", 5, "count");
    TRACEWELL_COMPLETE("c", tracewell_now(), 3, "draw", tracewell_on_track("queue"));
    TRACEWELL_ASYNC_END("c", 2, "second");
    TRACEWELL_END_WITH(tracewell_int("m", 2));
    const char *served =
        scratch_file("served.csv", download(server, finish_tracing(), "format=csv"));
    const char *fields =
        "-f1-11,13-"; /* a file's start is that of the trace, not its first event */
    const char *rows = text_of(output_of(RUN("cut", "-d,", fields, scratch_path("t.csv"))));
    assert_contains(rows, "\"'=outer\"");
    assert_same_lines(rows, text_of(output_of(RUN("cut", "-d,", fields, served))));
}

static const char *refusal_of(struct tracewell_config config)
{
    config.spool = scratch_path("spool");
    assert_false(tracewell_start(&config));
    return format("%s", tracewell_get_status().error);
}

#define REFUSAL(...) refusal_of((struct tracewell_config){__VA_ARGS__})

DEFINE_TEST(a_bad_configuration_is_refused_with_its_cause)
{
    const struct tracewell_sink file = to_file(TRACEWELL_TO_PFTRACE, "t.pftrace");
    assert_contains(REFUSAL(SINKS({.type = TRACEWELL_TO_CSV})), "needs a type, and a target");
    assert_contains(REFUSAL(SINKS(file), .buffer_bytes = 100), "from 4KiB to 1GiB");
    assert_contains(REFUSAL(SINKS(file, file)), "is being written");
    assert_contains(REFUSAL(SINKS(to_file(TRACEWELL_TO_JSON, "no/t.json"))), "No such file");
    assert_contains(REFUSAL(SINKS(to_server(server_start(NULL))), .labels = "a"), "KEY=VALUE");
    START(SINKS(file));
    assert_contains(REFUSAL(SINKS(file)), "already running");
}

DEFINE_TEST(a_sink_that_fails_costs_only_itself)
{
    struct buffer *lines = scope_buffer();
    START(SINKS({.type = TRACEWELL_TO_PFTRACE, .target = "/dev/full"}, to_lines(lines)));
    TRACEWELL_INSTANT("c", "kept");
    assert_false(tracewell_flush(PATIENCE_MS));
    assert_false(tracewell_shutdown(PATIENCE_MS));
    assert_string_equal(tracewell_get_status().error,
                        "cannot write /dev/full: No space left on device");
    assert_same_lines(table_of(lines, "name"), "kept\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(arguments_keep_their_types_and_copied_text_may_change_at_once),
        TEST(each_sink_gets_what_its_filter_passes_and_no_trace_of_the_rest),
        TEST(ends_stay_with_their_begins_while_categories_are_switched),
        TEST(arguments_are_evaluated_once_and_only_when_they_are_wanted),
        TEST(times_are_those_of_the_boot_clock_and_survive_many_clears),
        TEST(events_past_a_limit_are_dropped_and_counted),
        TEST(a_csv_file_has_the_rows_of_a_download),
        TEST(a_bad_configuration_is_refused_with_its_cause),
        TEST(a_sink_that_fails_costs_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
