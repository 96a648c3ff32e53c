/* What counts as a slice, what a hit holds, the labels that traces give, and bad requests. */
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <signal.h>

#define THREAD                                                                                     \
    "seq:1 track{uuid:1 thread{pid:5 tid:6 name:'main'}}",                                         \
        "seq:1 track{uuid:2 process{pid:5 name:'app'}}"

static const char *found(const struct server *server, const char *query, const char *paths)
{
    const json_t *reply = http_get_json(server, format("/v1/find?%s", query));
    return json_table(json_object_get(reply, strstr(query, "group_by") ? "groups" : "hits"), paths);
}

DEFINE_TEST(a_hit_is_a_complete_event_with_the_url_of_its_window)
{
    const struct server *server = server_start(NULL);
    const char *id =
        upload(server, "source=phone",
               TRACE(THREAD, "ts:100 seq:1 event{type:3 track:1 name:'before'}",
                     "ts:1000 seq:1 event{type:1 track:1 name:'load' cat:'io' arg{name:'a' int:1} "
                     "arg{name:'b' string:'old'}}",
                     "ts:1500 seq:1 event{type:2 track:1 arg{name:'b' string:'new'}}",
                     "ts:1600 seq:1 event{type:3 track:1 name:'edge'}",
                     "ts:1601 seq:1 event{type:3 track:1 name:'after'}"));
    const char *url = format("/v1/traces/%s/download?from=900&to=1601", id);
    assert_string_equal(
        found(server, "name=load&pad=100ns",
              "trace source type ts dur categories pid tid process thread args url"),
        format("%s phone complete 1000 500 [\"io\"] 5 6 app main {\"a\":1,\"b\":\"new\"} %s\n", id,
               url));
    assert_string_equal(ndjson_table(http_get(server, format("%s&format=ndjson", url)), "ts"),
                        "1000\n1500\n1600\n");
    assert_string_equal(
        found(server, "category=io&group_by=trace&group_by=process,source", "key"),
        format("{\"process\":\"app\",\"source\":\"phone\",\"trace\":\"%s\"}\n", id));
    assert_string_equal(found(server, "process=!app", "name"), "");
}

DEFINE_TEST(slices_are_those_that_perfetto_shows_finished)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           TRACE(THREAD, "seq:1 track{uuid:3 counter{}}",
                 "ts:1000 seq:1 event{type:1 track:1 name:'unfinished'}",
                 "ts:2000 seq:1 event{track:1 name:'whole' legacy{phase:88 dur_us:9}}",
                 "ts:2000 seq:1 event{track:1 name:'async' cat:'c' legacy{phase:98 id:7}}",
                 "ts:2800 seq:1 event{track:1 name:'async' cat:'c' legacy{phase:101 id:7}}",
                 "ts:3000 seq:1 event{track:1 name:'flow' legacy{phase:115 id:1}}",
                 "ts:3000 seq:1 event{type:4 track:3 name:'counter' value:1}",
                 "ts:3100 seq:1 event{type:1 track:2 name:'parent'}",
                 "ts:3200 seq:1 event{type:1 track:2 name:'child'}",
                 "ts:3700 seq:1 event{type:2 track:2 name:'parent'}",
                 "ts:3900 seq:1 event{type:2 track:2 name:'child'}", "ts:4000 seq:1 46{1:'anr'}",
                 "ftrace{cpu:0 event{ts:5000 tid:6 print{text:'S|5|twice|1'}} "
                 "event{ts:5100 tid:6 print{text:'S|5|twice|1'}} "
                 "event{ts:5300 tid:6 print{text:'F|5|twice|1'}} "
                 "event{ts:5400 tid:6 print{text:'F|5|twice|1'}} "
                 "event{ts:5500 tid:6 print{text:'I|5|blip'}}}",
                 "log{entry{pid:5 tid:6 ts:6000 tag:'log' text:'x'}}"));
    assert_string_equal(found(server, "", "name dur"),
                        "whole 9000\nasync 800\nparent 600\nchild 500\ntwice 300\nanr 0\nblip 0\n");
}

DEFINE_TEST(imported_slices_need_not_nest)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           BYTES("[{\"ph\":\"X\",\"name\":\"early\",\"ts\":-5,\"dur\":7,\"pid\":1,\"tid\":1},"
                 "{\"ph\":\"b\",\"name\":\"first\",\"ts\":1,\"id\":1,\"pid\":1,\"tid\":1},"
                 "{\"ph\":\"b\",\"name\":\"second\",\"ts\":2,\"id\":1,\"pid\":1,\"tid\":1},"
                 "{\"ph\":\"e\",\"name\":\"first\",\"ts\":3,\"id\":1,\"pid\":1,\"tid\":1},"
                 "{\"ph\":\"e\",\"name\":\"second\",\"ts\":8,\"id\":1,\"pid\":1,\"tid\":1}]"));
    assert_string_equal(found(server, "", "name ts dur"),
                        "early 0 7000\nsecond 7000 6000\nfirst 6000 2000\n");
}

DEFINE_TEST(frames_carry_their_verdict_and_are_expected_once)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           TRACE("ts:100 76{3{1:1 2:70 3:80 4:5 5:'window'}}",
                 "ts:100 76{3{1:2 2:70 3:80 4:5 5:'bar'}}",
                 "ts:100 76{4{1:3 2:70 3:80 4:5 5:'window' 9:68}}",
                 "ts:100 76{4{1:4 2:70 3:80 4:5 5:'bar' 9:1}}", "ts:116 76{5{1:1}}",
                 "ts:116 76{5{1:2}}", "ts:140 76{5{1:3}}", "ts:110 76{5{1:4}}"));
    assert_string_equal(found(server, "", "name track dur"),
                        "70 Actual Timeline 40\n70 Expected Timeline 16\n70 Actual Timeline 10\n");
    assert_string_equal(found(server, "arg=jank_type=!None", "args.layer_name args.jank_type"),
                        "window Prediction Error, App Deadline Missed\n");
    assert_string_equal(
        found(server, "group_by=arg:jank_type&sort=max:asc", "key.arg:jank_type max"),
        "None 10\nnull 16\nPrediction Error, App Deadline Missed 40\n");
}

DEFINE_TEST(arguments_match_by_glob_and_by_path)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           TRACE(THREAD,
                 "ts:1 seq:1 event{type:3 track:1 name:'one' arg{name:'url' string:'a=b'} "
                 "arg{name:'data' entry{name:'ok' bool:1} entry{name:'x.y' int:-3}}}",
                 "ts:2 seq:1 event{type:3 track:1 name:'two' arg{name:'url' string:''}}",
                 "ts:3 seq:1 event{type:3 track:1 name:'bare'}"));
    const char *const cases[][2] = {
        {"arg=url=a=b", "one\n"},
        {"arg=url=", "two\n"},
        {"arg=url=*", "one\ntwo\n"},
        {"arg=url=!a*", "two\n"},
        {"arg=url=&arg=url=a*", "one\ntwo\n"},
        {"arg=url=*&arg=data.ok=true", "one\n"},
        {"arg=data.x.y=-3", "one\n"},
        {"arg=data.x=*", ""},
        {"arg=url.x=*", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(found(server, cases[i][0], "name"), cases[i][1]);
}

DEFINE_TEST(every_name_is_found_among_thousands)
{
    const struct server *server = server_start(NULL);
    struct buffer *trace = scope_buffer();
    for (int i = 0; i < 2000; i++)
        trace_add(trace, "ts:%d seq:1 event{type:3 track:1 name:'n%04d'}", i + 1, i * 7 % 2000);
    upload(server, "", joined(TRACE(THREAD), buffer_bytes(trace)));
    const char *const cases[][2] = {
        {"name=n0511", "1\n"},   {"name=n0512", "1\n"}, {"name=n051?", "10\n"},
        {"name=n1*", "1000\n"},  {"name=*9", "200\n"},  {"name=n0000&name=n1999", "2\n"},
        {"name=!n0*", "1000\n"}, {"name=n", ""},        {"name=o*", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(found(server, format("group_by=trace&%s", cases[i][0]), "count"),
                            cases[i][1]);
}

DEFINE_TEST(a_search_sees_what_was_added_edited_and_deleted_since_the_last)
{
    const struct server *server = server_start(NULL);
    const struct bytes head = TRACE(THREAD, "ts:10 seq:1 event{type:1 track:1 name:'long'}",
                                    "ts:20 seq:1 event{type:3 track:1 name:'blip'}");
    const struct sender sender = sender_open(server, WAY_CHUNKED);
    sender_write(&sender, head);
    await_trace(server, "bytes_received", format("%zu", head.size));
    assert_string_equal(found(server, "", "name"), "blip\n");
    assert_string_equal(found(server, "state=complete", "name"), "");
    sender_write(&sender, TRACE("ts:30 seq:1 event{type:2 track:1}"));
    const char *id = sender_finish(&sender);
    assert_string_equal(found(server, "group_by=label:build", "key count"),
                        "{\"label:build\":null} 2\n");
    output_of(COMMAND(server, "edit", id, "--label", "build=7", "--wall-offset", "1us"));
    assert_string_equal(found(server, "group_by=label:build", "key longest.wall_ns"),
                        "{\"label:build\":\"7\"} 1010\n");
    assert_string_equal(found(server, "from=1011", "name"), "blip\n");
    output_of(COMMAND(server, "rm", id));
    assert_string_equal(text_of(http_get(server, "/v1/find")), "{\"hits\":[],\"traces\":0}\n");
    assert_contains(error_of(HTTP(server, .path = format("/v1/find?id=%s", id)), 404), id);
}

DEFINE_TEST(a_trace_gives_labels_unless_the_user_did)
{
    struct server *server = server_start(NULL);
    const char *id = upload(server, "label=arch=mine",
                            TRACE("33{22:'nightly'}", "machine:7 system{2:'guest'}",
                                  "system{1{3:'6.1' 4:'arm64'} 2:'a/b:14'}", "51{6:'120.0'}",
                                  "ts:5 46{1:'anr'}", "ts:6 46{1:'later'}"));
    const char *rank = upload(server, "",
                              BYTES("{\"traceEvents\":[{\"ph\":\"i\",\"name\":\"a\",\"ts\":1}],"
                                    "\"distributedInfo\":{\"rank\":17},"
                                    "\"metadata\":{\"product-version\":\"Chrome/99\"}}"));
    output_of(COMMAND(server, "edit", id, "--unlabel", "session_name"));
    server_restart(server, SIGKILL);
    assert_string_equal(json_at(describe(server, id), "labels"),
                        "{\"arch\":\"mine\",\"build_fingerprint\":\"a/b:14\",\"chrome_version\":"
                        "\"120.0\",\"kernel_release\":\"6.1\",\"trigger_name\":\"anr\"}");
    assert_string_equal(
        json_table(list_traces(server, "label=rank=17"), "id labels.chrome_version"),
        format("%s Chrome/99\n", rank));
    const char *named = upload(server, "", TRACE("33{22:'nightly'}", "system{2:'\xff'}"));
    assert_string_equal(json_at(describe(server, named), "labels"),
                        "{\"session_name\":\"nightly\"}");
}

DEFINE_TEST(a_bad_parameter_is_named)
{
    const struct server *server = server_start(NULL);
    const char *const cases[][2] = {
        {"min_dur=fast", "min_dur"},
        {"min_dur=-1", "min_dur"},
        {"limit=10001", "limit"},
        {"arg=size", "KEY=VALUE"},
        {"group_by=", "group_by"},
        {"group_by=names", "group_by"},
        {"group_by=label:", "group_by"},
        {"group_by=name,name", "different"},
        {"group_by=arg:1,arg:2,arg:3,arg:4,arg:5,arg:6,arg:7,arg:8,arg:9", "up to 8"},
        {"group_by=name&sort=mean", "sort"},
        {"group_by=name&sort=max:up", "sort"},
        {"group_by=name&sort=over", "needs the parameter \"over\""},
        {"over=1ms", "needs \"group_by\""},
        {"sort=max", "needs \"group_by\""},
        {"from=2&to=1", "later than"},
        {"from=2s", "from"},
        {"format=json", "unknown parameter"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(error_of(HTTP(server, .path = format("/v1/find?%s", cases[i][0])), 400),
                        cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hit_is_a_complete_event_with_the_url_of_its_window),
        TEST(slices_are_those_that_perfetto_shows_finished),
        TEST(imported_slices_need_not_nest),
        TEST(frames_carry_their_verdict_and_are_expected_once),
        TEST(arguments_match_by_glob_and_by_path),
        TEST(every_name_is_found_among_thousands),
        TEST(a_search_sees_what_was_added_edited_and_deleted_since_the_last),
        TEST(a_trace_gives_labels_unless_the_user_did),
        TEST(a_bad_parameter_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
