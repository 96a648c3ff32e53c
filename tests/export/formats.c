/* Downloads as Chrome JSON, CSV and systrace text. */
#include "tests/support/http.h"
#include "tests/support/trace.h"

#define TRACKS                                                                                     \
    "seq:1 flags:1 track{uuid:9 process{pid:1 name:'app'}}",                                       \
        "seq:1 track{uuid:1 thread{pid:1 tid:700 name:'ui'}}",                                     \
        "seq:1 track{uuid:2 thread{pid:1 tid:800}}", "seq:1 track{uuid:3 parent:9 name:'net'}",    \
        "seq:1 track{uuid:4 parent:9 name:'heap' counter{}}"

#define SWITCH                                                                                     \
    "ftrace{cpu:2 event{ts:2000 tid:700 switch{prev_name:'ui' prev:700 3:120 prev_state:2048 "     \
    "next_name:'a b' next:5 priority:98}}}"
#define SWITCH_TEXT                                                                                \
    "sched_switch: prev_comm=ui prev_pid=700 prev_prio=120 prev_state=R+ ==> next_comm=a b "       \
    "next_pid=5 next_prio=98\n"

static struct bytes exported(struct bytes trace, const char *query)
{
    const struct server *server = server_start(NULL);
    return download(server, upload(server, "source=phone", trace), query);
}

/* Of the metadata events, or of the others. */
static const char *table_of(const json_t *file, bool is_metadata, const char *paths)
{
    json_t *chosen = json_of(BYTES("[]"));
    const json_t *events = json_object_get(file, "traceEvents");
    for (size_t i = 0; i < json_array_size(events); i++)
        if ((strcmp(json_at(json_array_get(events, i), "ph"), "M") == 0) == is_metadata)
            json_array_append(chosen, json_array_get(events, i));
    return json_table(chosen, paths);
}

static void assert_json(struct bytes trace, const char *query, const char *paths,
                        const char *expected)
{
    const json_t *file = json_of(exported(trace, format("format=json%s", query)));
    assert_same_lines(table_of(file, false, paths), expected);
}

static struct bytes nested_slices(void)
{
    return TRACE(TRACKS, "seq:1 ts:1000 event{type:1 track:1 name:'open'}",
                 "seq:1 ts:1000 event{type:1 track:1 name:'first'}",
                 "seq:1 ts:2000 event{type:2 track:1}",
                 "seq:1 ts:3000 event{type:1 track:1 name:'parent' cat:'a' cat:'b' cpu_us:10}",
                 "seq:1 ts:3000 event{type:1 track:1 name:'child' arg{name:'in' int:1}}",
                 "seq:1 ts:5500 event{type:2 track:1 arg{name:'out' int:2}}",
                 "seq:1 ts:5500 event{type:2 track:1 cpu_us:12}");
}

DEFINE_TEST(slices_are_complete_events_with_parents_first)
{
    assert_json(nested_slices(), "", "ph ts dur name cat tts tdur args",
                "X 3 2.5 parent a,b 10 2 {}\n"
                "X 3 2.5 child  - - {\"in\":1,\"out\":2}\n"
                "B 1 - open  - - {}\n"
                "B 1 - first  - - {}\n"
                "E 2 - first  - - {}\n");
}

DEFINE_TEST(windows_and_filters_keep_slices_whole)
{
    assert_json(nested_slices(), "&from=4000&to=4001&name=!parent", "ph ts dur name",
                "X 3 2.5 child\nB 1 - open\n");
}

DEFINE_TEST(other_tracks_are_asynchronous_and_instants_have_scope)
{
    assert_json(TRACE(TRACKS, "seq:1 ts:1000 event{type:1 track:3 name:'get' cat:'io'}",
                      "seq:1 ts:2000 event{type:3 track:3 name:'byte' cat:'tcp'}",
                      "seq:1 ts:3000 event{type:2 track:3}",
                      "seq:1 ts:4000 event{type:3 track:1 name:'t' extra_track:4 extra:7}",
                      "seq:1 ts:5000 event{type:3 track:9 name:'p'}",
                      "seq:1 ts:6000 event{type:3 track:0 name:'g'}",
                      "seq:1 ts:7000 event{type:4 track:4 real:0.5}",
                      "seq:1 ts:8000 event{track:1 name:'o' cat:'c' legacy{phase:79 id:255}}"),
                "", "ph name cat id2.local id s args",
                "b get io t1 - - {\"track\":\"net\"}\n"
                "n byte io t1 - - {\"category\":\"tcp\",\"track\":\"net\"}\n"
                "e get io t1 - - {}\n"
                "i t  - - t {}\nC heap  - - - {\"value\":7}\n"
                "i p  - - p {}\ni g  - - g {}\nC heap  - - - {\"value\":0.5}\n"
                "O o c - 0xff - {}\n");
}

DEFINE_TEST(compact_asynchronous_events_have_a_category_for_the_old_viewer)
{
    assert_json(TRACE(TRACKS, "seq:1 ts:1000 event{type:1 track:3 name:'get' cat:'io'}",
                      "seq:1 ts:3000 event{type:2 track:3}"),
                "&compact=1", "ph cat name", "b  get\ne  get\n");
}

DEFINE_TEST(thread_states_go_out_as_they_came)
{
    assert_json(BYTES("[{\"ph\":\"T\",\"name\":\"Running\",\"pid\":1,\"tid\":2,\"ts\":3,\"dur\":4,"
                      "\"args\":{\"cpu\":5}}]"),
                "", "ph name pid tid ts dur args", "T Running 1 2 3 4 {\"cpu\":5}\n");
}

DEFINE_TEST(a_first_flow_is_bound_and_a_second_is_a_pair)
{
    assert_json(TRACE(TRACKS, "seq:1 ts:1000 event{type:3 track:1 name:'a' flow:5 flow:6}",
                      "seq:1 ts:2000 event{type:3 track:2 name:'b' end_flow:5 end_flow:6}",
                      "seq:1 ts:3000 event{type:3 track:2 name:'c' end_flow:5}",
                      "seq:1 ts:4000 event{track:2 name:'lone' legacy{phase:102 id:1}}"),
                "", "ph ts tid id bind_id flow_in flow_out",
                "X 1 700 - 4294967297 - true\n"
                "s 1 700 2 - - -\nf 2 800 2 - - -\n"
                "X 2 800 - 4294967297 true -\n"
                "i 3 800 - - - -\n");
}

DEFINE_TEST(embedded_json_and_described_messages_become_values)
{
    assert_json(TRACE(TRACKS,
                      "seq:1 72{1{1{2:'p' 4{1:'M' 2{1:'n' 3:1 4:3 5:17} 2{1:'e' 3:2 5:14 6:'.p.E'}}"
                      " 5{1:'E' 2{1:'ON' 2:1}}}}}",
                      "seq:1 ts:1 event{type:3 track:1 arg{name:'a' 9:'[1, \"\\ud83d\\ude00\"]'}"
                      " arg{name:'b' 9:'[1,'} arg{name:'c' 16:'.p.M' 14{1:1 1:4 2:1 3:9}}}"),
                "", "args.a.1 args.b args.c",
                "\xf0\x9f\x98\x80 [1, {\"e\":\"ON\",\"field_3\":9,\"n\":[-1,2]}\n");
}

DEFINE_TEST(large_times_count_from_a_stated_base)
{
    const struct bytes file = exported(
        TRACE(TRACKS, "seq:1 ts:1700000000000000123 event{type:3 track:1}"), "format=json");
    assert_string_equal(json_at(json_of(file), "baseTimeNanoseconds"), "1700000000000000000");
    assert_contains(text_of(file), "\"ts\":0.123,");
}

DEFINE_TEST(compact_leaves_out_what_nothing_needs)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "", nested_slices());
    const json_t *file = json_of(download(server, id, "format=json&compact=1&name=parent"));
    assert_same_lines(table_of(file, false, "ts pid tid cat args"), "2 1 1 - -\n");
    assert_same_lines(table_of(file, true, "tid args.name"), "0 app\n1 ui\n");
    assert_string_equal(json_at(file, "baseTimeNanoseconds"), "1000");
    assert_contains(
        error_of(HTTP(server, .path = format("/v1/traces/%s/download?compact=1", id)), 400),
        "compact=1 needs format=json");
}

DEFINE_TEST(threads_that_share_a_tid_keep_their_names)
{
    const struct bytes trace =
        TRACE("track{uuid:1 thread{pid:1 tid:7 name:'one'}}",
              "track{uuid:2 thread{pid:2 tid:7 name:'two'}}", "seq:1 ts:1 event{type:3 track:1}");
    assert_same_lines(table_of(json_of(exported(trace, "format=json")), true, "pid tid args.name"),
                      "2 7 two\n1 7 one\n");
    assert_same_lines(ndjson_table(exported(trace, "format=ndjson"), "thread"), "one\n");
}

DEFINE_TEST(a_thread_of_pid_0_keeps_its_name)
{
    const struct bytes trace =
        TRACE("track{uuid:1 thread{pid:0 tid:7 name:'gpu'}}", "seq:1 ts:1 event{type:3 track:1}");
    assert_same_lines(table_of(json_of(exported(trace, "format=json")), true, "pid tid args.name"),
                      "2000000000 0 Global\n2000000000 7 gpu\n");
}

DEFINE_TEST(a_thread_of_pid_0_stays_out_of_the_process_that_has_its_number)
{
    const struct bytes trace =
        TRACE("track{uuid:1 thread{pid:0 tid:7 name:'gpu'}}",
              "track{uuid:2 process{pid:7 name:'other'}}", "seq:1 ts:1 event{type:3 track:1}");
    assert_contains(table_of(json_of(exported(trace, "format=json")), true, "pid tid args.name"),
                    "2000000000 7 gpu\n");
}

DEFINE_TEST(scheduling_and_metadata_follow_the_events)
{
    const json_t *file = json_of(exported(
        TRACE(TRACKS, SWITCH, "5{2{1:'os' 2:'Linux'}}", "48{1:1500 3:'load' 7:'a' 7:'b' 9:0}",
              "ftrace{cpu:0 event{ts:1000 tid:700 print{text:'B|1|draw'}}"
              " event{ts:3000 tid:700 print{text:'E'}}}"),
        "format=json"));
    assert_same_lines(table_of(file, false, "ph ts dur pid tid name"), "X 1 2 1 700 draw\n");
    assert_contains(json_at(file, "systemTraceEvents"),
                    " ui-700     (      1) [002] .... 0.000002: " SWITCH_TEXT);
    assert_string_equal(json_at(file, "metadata"),
                        "{\"os\":\"Linux\",\"telemetry\":{\"benchmarkStart\":1.5,\"benchmarks\":"
                        "[\"load\"],\"hadFailures\":[false],\"storyTags\":[\"a\",\"b\"]}}");
}

DEFINE_TEST(a_merge_gives_each_device_its_own_ids)
{
    const struct server *server = server_start(NULL);
    const struct bytes trace = TRACE(TRACKS, SWITCH, "seq:1 ts:3000 event{type:3 track:1}");
    upload(server, "source=a", trace);
    upload(server, "source=b", trace);
    const json_t *file = json_of(http_get(server, "/v1/merge?format=json&align=start"));
    assert_same_lines(table_of(file, false, "pid tid"), "1 700\n10000001 10000700\n");
    assert_contains(table_of(file, true, "pid args.name"), "\n10000001 b: app\n");
    assert_contains(json_at(file, "systemTraceEvents"), "ui-10000700 (10000001) [102]");
    assert_contains(json_at(file, "systemTraceEvents"), "next_pid=10000005 ");
}

DEFINE_TEST(csv_has_a_row_for_each_and_no_formulas)
{
    const struct bytes trace =
        TRACE(TRACKS, "seq:1 ts:1000 event{type:1 track:1 name:'=1+1;@x' arg{name:'k' string:'v'}}",
              "seq:1 ts:1500 event{type:4 track:4 value:-3}", "seq:1 ts:2000 event{type:2 track:1}",
              "seq:1 ts:3000 event{type:1 track:3 name:' -a\tb' cat:'c'}");
    assert_same_lines(
        text_of(exported(trace, "format=csv")),
        "\xef\xbb\xbfsource,type,pid,process,tid,thread,track,category,name,value,ts_ns,"
        "since_start_s,dur_ns,args\r\n"
        "\"phone\",counter,1,\"app\",,,\"heap\",,\"heap\",-3,1500,0.000000500,,\r\n"
        "\"phone\",slice,1,\"app\",700,\"ui\",,,\"'=1+1;'@x\",,1000,0.000000000,1000,"
        "\"{\"\"k\"\":\"\"v\"\"}\"\r\n"
        "\"phone\",slice,1,\"app\",,,\"net\",\"c\",\" '-a\\x09b\",,3000,0.000002000,,\r\n");
}

/* Each line from its time on. */
static const char *without_columns(struct bytes text)
{
    struct buffer *out = scope_buffer();
    while (text.size > 0) {
        const char *flags = strstr(text_of(bytes_split(&text, '\n')), " .... ");
        if (flags)
            buffer_printf(out, "%s\n", flags + strlen(" .... "));
    }
    return buffer_string(out);
}

DEFINE_TEST(systrace_has_kernel_events_and_markers)
{
    const struct bytes trace =
        TRACE(TRACKS, SWITCH, "seq:1 ts:1001 event{type:1 track:3 name:'a|b'}",
              "seq:1 ts:3000 event{type:2 track:3}", "seq:1 ts:3000 event{type:4 track:4 value:9}",
              "seq:1 ts:4000 event{track:1 name:'child' legacy{phase:88 dur_us:1}}",
              "seq:1 ts:4000 event{track:1 name:'parent' legacy{phase:88 dur_us:3}}",
              "seq:1 ts:6000 event{track:1 name:'across' legacy{phase:88 dur_us:2}}");
    assert_same_lines(without_columns(exported(trace, "format=systrace")),
                      "0.000001001: tracing_mark_write: S|1|a/b|1\n"
                      "0.000002: " SWITCH_TEXT "0.000003: tracing_mark_write: F|1|a/b|1\n"
                      "0.000003: tracing_mark_write: C|1|heap|9\n"
                      "0.000004: tracing_mark_write: B|1|parent\n"
                      "0.000004: tracing_mark_write: B|1|child\n"
                      "0.000005: tracing_mark_write: E|1\n"
                      "0.000006: tracing_mark_write: S|1|across|6\n"
                      "0.000007: tracing_mark_write: E|1\n"
                      "0.000008: tracing_mark_write: F|1|across|6\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(slices_are_complete_events_with_parents_first),
        TEST(windows_and_filters_keep_slices_whole),
        TEST(other_tracks_are_asynchronous_and_instants_have_scope),
        TEST(compact_asynchronous_events_have_a_category_for_the_old_viewer),
        TEST(thread_states_go_out_as_they_came),
        TEST(a_first_flow_is_bound_and_a_second_is_a_pair),
        TEST(embedded_json_and_described_messages_become_values),
        TEST(large_times_count_from_a_stated_base),
        TEST(compact_leaves_out_what_nothing_needs),
        TEST(threads_that_share_a_tid_keep_their_names),
        TEST(a_thread_of_pid_0_keeps_its_name),
        TEST(a_thread_of_pid_0_stays_out_of_the_process_that_has_its_number),
        TEST(scheduling_and_metadata_follow_the_events),
        TEST(a_merge_gives_each_device_its_own_ids),
        TEST(csv_has_a_row_for_each_and_no_formulas),
        TEST(systrace_has_kernel_events_and_markers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
