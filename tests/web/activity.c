/* The activity of a trace, counted event by event and taken from its blocks' censuses. */
#include "protocol/base/limits.h"
#include "tests/support/http.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"

#include <inttypes.h>

static json_t *activity_of(const struct server *server, const char *id, const char *query)
{
    return http_get_json(server, format("/v1/traces/%s/activity?%s", id, query));
}

static const char *lanes_of(const json_t *activity)
{
    return format("%sothers %s\n",
                  json_table(json_object_get(activity, "processes"), "pid name events"),
                  json_at(activity, "others"));
}

static int64_t number_at(const json_t *json, const char *path)
{
    return strtoll(json_at(json, path), NULL, 10);
}

DEFINE_TEST(each_kind_of_event_counts_for_its_process)
{
    const struct server *server = server_start(NULL);
    const char *id =
        upload(server, "",
               TRACE("seq:1 track{uuid:1 process{pid:10 name:'app'}}",
                     "seq:1 track{uuid:2 thread{pid:10 tid:11}}", "seq:1 track{uuid:3 parent:2}",
                     "seq:1 track{uuid:4 name:'global'}", "seq:2 flags:1 thread{pid:30 tid:31}",
                     "seq:2 flags:2 ts:1100 event{type:3}", "seq:1 ts:1000 event{type:1 track:2}",
                     "seq:1 ts:1099 event{type:2 track:2}", "seq:1 ts:1100 event{type:3 track:3}",
                     "seq:1 ts:1399 event{type:3 track:1}", "seq:1 ts:1200 event{type:3 track:4}",
                     "seq:3 ts:1000 tree{process{pid:20 name:'daemon'} thread{tid:21 pid:20}}",
                     "seq:3 ftrace{cpu:0 event{ts:1010 tid:99 print{text:'B|20|work'}}"
                     " event{ts:1210 tid:21 switch{prev:21 next:0}}"
                     " compact{ts:[1310 10] prev_state:[0 0] next:[21 0] priority:[1 1] name:'a'"
                     " name_index:[0 0]}}"));
    const json_t *whole = activity_of(server, id, "buckets=4");
    assert_string_equal(json_at(whole, "from_ns"), "1000");
    assert_string_equal(json_at(whole, "to_ns"), "1400");
    assert_string_equal(json_at(whole, "exact"), "true");
    assert_same_lines(lanes_of(whole), "10 app [2,1,0,1]\n20 daemon [1,0,1,1]\n30  [0,1,0,0]\n"
                                       "others [0,0,1,1]\n");
    assert_same_lines(lanes_of(activity_of(server, id, "from=99ns&to=1200&buckets=1")),
                      "10 app [2]\n30  [1]\nothers [0]\n");
}

DEFINE_TEST(a_file_that_begins_before_zero_is_counted_in_trace_time)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "",
                            BYTES("[{\"ph\":\"i\",\"pid\":5,\"tid\":6,\"ts\":-3,\"name\":\"a\"},"
                                  "{\"ph\":\"i\",\"pid\":5,\"tid\":6,\"ts\":1,\"name\":\"b\"}]"));
    assert_same_lines(lanes_of(activity_of(server, id, "from=0&to=6000&buckets=3")),
                      "5  [1,0,1]\nothers [0,0,0]\n");
}

DEFINE_TEST(only_the_busiest_processes_are_named)
{
    const struct server *server = server_start(NULL);
    struct buffer *trace = scope_buffer();
    for (int pid = 1; pid <= 3000; pid++) {
        trace_add(trace, "seq:1 track{uuid:%d process{pid:%d}}", pid, pid);
        for (int i = 0; i < (pid == 700 ? 2 : 1); i++)
            trace_add(trace, "seq:1 ts:%d event{type:3 track:%d}", pid, pid);
    }
    const json_t *activity =
        activity_of(server, upload(server, "", buffer_bytes(trace)), "buckets=1");
    assert_int_equal(json_array_size(json_object_get(activity, "processes")), 64);
    assert_string_equal(json_at(activity, "processes.0.pid"), "700");
    assert_string_equal(json_at(activity, "others"), "[2936]");
}

DEFINE_TEST(empty_and_extreme_windows_are_answered_and_bad_ones_refused)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "", trace_of_instants(5));
    const char *eventless = upload(server, "", TRACE("seq:1 track{uuid:1}"));
    assert_same_lines(lanes_of(activity_of(server, eventless, "buckets=2")), "others [0,0]\n");
    assert_same_lines(lanes_of(activity_of(server, id, "from=1h&buckets=1")), "others [0]\n");
    const json_t *vast =
        activity_of(server, id, "from=-9000000000000000000&to=9000000000000000000&buckets=3");
    assert_string_equal(json_at(vast, "processes.0.events"), "[0,5,0]");
    const char *path = format("/v1/traces/%s/activity", id);
    assert_contains(error_of(HTTP(server, .path = format("%s?buckets=1001", path)), 400),
                    "\"buckets\" must be a number from 1 to 1000");
    assert_contains(error_of(HTTP(server, .path = format("%s?from=1h&to=5", path)), 400),
                    "ends before it starts");
}

enum {
    PHASES = 4,
    PHASE_EVENTS = 10000
};

/* A burst in the middle of each second. In phase N, process 1 has N + 1 fifths of the events. */
static struct bytes large_trace(void)
{
    struct buffer *trace = scope_buffer();
    struct random random = {1};
    trace_add(trace, "seq:1 track{uuid:1 thread{pid:1 tid:1}}");
    trace_add(trace, "seq:1 track{uuid:2 thread{pid:2 tid:2}}");
    for (int64_t phase = 0; phase < PHASES; phase++)
        for (int64_t i = 0; i < PHASE_EVENTS; i++)
            trace_add(trace, "seq:1 ts:%" PRId64 " event{type:3 track:%d name:'%0700d'}",
                      phase * NS_PER_S + 400 * NS_PER_MS + i * 10 * NS_PER_US,
                      random_below(&random, PHASES + 1) <= phase ? 1 : 2, 0);
    return buffer_bytes(trace);
}

DEFINE_TEST(censuses_agree_with_the_events_and_sizes_with_downloads)
{
    const struct server *server = server_start(LIST("--block-bytes", "2MiB"));
    const char *id = upload(server, "", large_trace());
    const json_t *whole = activity_of(server, id, "from=0&to=4000000000&buckets=4");
    assert_string_equal(json_at(whole, "exact"), "false");
    const int first = number_at(whole, "processes.0.pid") == 1 ? 0 : 1;
    for (int64_t phase = 0; phase < PHASES; phase++) {
        const char *window =
            format("from=%" PRId64 "&to=%" PRId64, phase * NS_PER_S, (phase + 1) * NS_PER_S);
        const json_t *part = activity_of(server, id, format("%s&buckets=1", window));
        assert_string_equal(json_at(part, "exact"), "true");
        assert_int_equal(number_at(part, "processes.0.events.0") +
                             number_at(part, "processes.1.events.0"),
                         PHASE_EVENTS);

        const int64_t one = number_at(whole, format("processes.%d.events.%d", first, (int)phase));
        const int64_t two = number_at(whole, format("processes.%d.events.%d", !first, (int)phase));
        const int64_t expected = PHASE_EVENTS * (phase + 1) / (PHASES + 1);
        assert_in_range(one + two, PHASE_EVENTS - 2, PHASE_EVENTS + 2);
        assert_in_range(one, expected - PHASE_EVENTS / 12, expected + PHASE_EVENTS / 12);

        const size_t size = download(server, id, window).size;
        assert_in_range(number_at(part, "bytes.0"), size - size / 50, size + size / 50);
        assert_in_range(number_at(whole, format("bytes.%d", (int)phase)), size - size / 50,
                        size + size / 50);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_kind_of_event_counts_for_its_process),
        TEST(a_file_that_begins_before_zero_is_counted_in_trace_time),
        TEST(only_the_busiest_processes_are_named),
        TEST(empty_and_extreme_windows_are_answered_and_bad_ones_refused),
        TEST(censuses_agree_with_the_events_and_sizes_with_downloads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
