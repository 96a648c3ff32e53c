/* JSON as tools really write it, and the events that NDJSON then shows. */
#include "tests/import_json/files.h"
#include "tests/support/ways.h"

#define A "{'ph':'i','name':'a','ts':1}"
#define B "{'ph':'i','name':'b','ts':2}"

static const char *import(const struct server *server, const char *text)
{
    return upload(server, "", json_file(text));
}

static const char *events_of(const struct server *server, const char *id, const char *paths)
{
    return ndjson_table(download(server, id, "format=ndjson"), paths);
}

static const char *problems_of(const struct server *server, const char *id)
{
    return json_table(json_object_get(describe(server, id), "problems"), "kind count");
}

static void assert_reads(const char *text, const char *paths, const char *expected)
{
    const struct server *server = server_start(NULL);
    const char *id = import(server, text);
    assert_same_lines(events_of(server, id, paths), expected);
    assert_string_equal(json_at(describe(server, id), "problems"), "[]");
}

DEFINE_TEST(names_and_large_numbers_make_distinct_named_threads)
{
    assert_reads(
        "[{'ph':'i','ts':1,'pid':'Main','tid':'work'},"
        "{'ph':'i','ts':2,'pid':'Main','tid':'rest'},"
        "{'ph':'i','ts':3,'pid':1,'tid':140000000000001},"
        "{'ph':'i','ts':4,'pid':1,'tid':140000000000002},"
        "{'ph':'M','name':'thread_name','pid':1,'tid':140000000000001,'args':{'name':'x'}},"
        "{'ph':'M','name':'thread_name','pid':1,'tid':140000000000002,'args':{'name':'y'}}]",
        "pid tid process thread",
        "2140000001 2140000002 Main work\n2140000001 2140000004 Main rest\n"
        "1 140000000000001 - x\n1 140000000000002 - y\n");
}

DEFINE_TEST(one_tid_in_several_processes_is_several_threads)
{
    assert_reads("[{'ph':'M','name':'thread_name','pid':1,'tid':7,'args':{'name':'x'}},"
                 "{'ph':'M','name':'thread_name','pid':2,'tid':7,'args':{'name':'y'}},"
                 "{'ph':'i','ts':1,'pid':1,'tid':7},{'ph':'i','ts':2,'pid':2,'tid':7},"
                 "{'ph':'i','ts':3,'pid':3,'tid':7}]",
                 "pid tid thread", "1 7 x\n2 7 y\n3 7 -\n");
}

DEFINE_TEST(times_are_exact_however_they_are_spelled)
{
    assert_reads("[{'ph':'X','ts':1700000000000000.123,'dur':0.001},"
                 "{'ph':'X','ts':'1700000000000001.4565','dur':'2'},"
                 "{'ph':'X','ts':1.700000000000002789e15,'dur':25E-2}]",
                 "ts dur wall_ns",
                 "1700000000000000123 1 1700000000000000123\n"
                 "1700000000000001457 2000 1700000000000001457\n"
                 "1700000000000002789 250 1700000000000002789\n");
}

DEFINE_TEST(negative_times_shift_the_whole_trace_and_leave_wall_time_alone)
{
    const struct server *server = server_start(NULL);
    const char *id = import(
        server, "{'traceEvents':[{'ph':'i','name':'c','ts':5},{'ph':'i','name':'b','ts':-2},"
                "{'ph':'i','name':'a','ts':-10}],'baseTimeNanoseconds':1700000000000000000,"
                "'systemTraceEvents':'t-2 [001] .... 0.000007: tracing_mark_write: B|1|d\\n'}");
    assert_same_lines(events_of(server, id, "name ts wall_ns"),
                      "a 0 1699999999999990000\nb 8000 1699999999999998000\n"
                      "c 15000 1700000000000005000\nd 17000 1700000000000007000\n");
    assert_string_equal(json_at(describe(server, id), "start_ns"), "0");
    assert_string_equal(json_at(describe(server, id), "end_ns"), "17000");
    assert_same_lines(ndjson_table(download(server, id, "format=ndjson&from=1&to=15000"), "name"),
                      "b\n");
}

DEFINE_TEST(clang_and_bazel_give_their_base_times)
{
    assert_reads("{'traceEvents':[" A "],'beginningOfTime':1700000000000000}", "wall_ns",
                 "1700000000000001000\n");
    assert_reads("{'otherData':{'profile_start_ts':1700000000000},'traceEvents':[" A "]}",
                 "wall_ns", "1700000000000001000\n");
}

DEFINE_TEST(values_outside_the_standard_are_kept)
{
    assert_reads("[{'ph':'i','ts':1,'name':'a\x01z','args':{'v':[NaN,-nan,Inf,-INF,+infinity]}},"
                 "{'ph':'i','ts':2,'name':'\\ud83d\\ude00\\ud83d','args':'text'},"
                 "{'ph':'i','ts':3,'name':'C:\\dir','args':{'v':[1,],},'cname':'good'}]",
                 "name args",
                 text_of(json_file("a\x01z {'v':['NaN','NaN','Infinity','-Infinity','Infinity']}\n"
                                   "\xf0\x9f\x98\x80\xef\xbf\xbd {'args':'text'}\n"
                                   "C:\\dir {'other_keys':{'cname':'good'},'v':[1]}\n")));
}

DEFINE_TEST(nested_arguments_keep_their_types)
{
    assert_reads("[{'ph':'i','ts':1,'cat':'x,y','args':{'a':{'b':[-1,0.5,'2',true,null,{},[]]}}}]",
                 "categories args",
                 text_of(json_file("['x','y'] {'a':{'b':[-1,0.5,'2',true,null,{},[]]}}\n")));
}

DEFINE_TEST(counters_have_a_series_for_each_number_and_keep_the_rest)
{
    assert_reads("[{'ph':'C','name':'m','pid':1,'ts':1,'args':{'x':1,'y':'2.5'}},"
                 "{'ph':'C','name':'m','id':'q','pid':1,'ts':2,'args':{'x':3,'z':'high'}}]",
                 "type name value args.z",
                 "counter m x 1 -\ncounter m y 2.5 -\ncounter m id: q x 3 -\ninstant m - high\n");
}

DEFINE_TEST(every_container_loads)
{
    static const char *const files[] = {
        "\xef\xbb\xbf[" A "," B "]",
        "\r\n\r\n[\r\n" A ",\r\n" B "\r\n]\r\n",
        "\n{\n'traceEvents':[" A "," B ",],}",
        A "\n" B "\n",
        "[\n" A ",\n[\n" B ",\n",
        "[" A "][" B ",{}]",
        "{'traceEvents':[" A "]}\n{'traceEvents':[" B "]}",
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_reads(files[i], "name", "a\nb\n");
    assert_reads("[]", "name", "");
    assert_reads("{'traceEvents':[]}", "name", "");
}

DEFINE_TEST(a_file_that_is_cut_off_keeps_every_whole_event)
{
    static const char *const files[] = {
        "[" A ",\n" B ",\n{'ph':'i','name':'c','args':{'list':[{'x':1}",
        "{'traceEvents':[" A ",\n" B ",\n{'ph':'i','na",
        "{'traceEvents':[" A ",\n" B ",\n",
    };
    const struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *id = import(server, files[i]);
        assert_same_lines(events_of(server, id, "name"), "a\nb\n");
        assert_same_lines(problems_of(server, id), "unfinished_json 1\n");
        assert_contains(json_at(describe(server, id), "problems.0.example"), "at line 3: ");
    }
}

DEFINE_TEST(a_malformed_event_costs_only_itself)
{
    static const char *const faults[][2] = {
        {"{'ph':'i','name':'x,'ts':1}", "a comma, a quote or a closing bracket is missing"},
        {"{'ph':'i','ts':1", "a key in quotes is missing"},
        {"{'ph':'i','ts':1,5}", "a key in quotes is missing"},
        {"{'ph':'i','ts':oops,'args':{'a':[{'b':1}],'c':2}}", "neither a number nor in quotes"},
        {"{'ph':'i','ts':1,'args':{'a':[1}}", "a comma, a quote or a closing bracket is missing"},
        {"{'ph':'i' 'ts':1}", "a comma, a quote or a closing bracket is missing"},
        {"{'ph':'i','ts':1e30}", "ts is not a number"},
        {"{'ph':'X','ts':1,'dur':'50a'}", "dur is not a number"},
        {"{'ph':'i'}", "has no ts"},
        {"{'ts':1}", "has no ph"},
        {"warning: disk is slow", "this is not an event"},
    };
    const struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const char *id = import(server, format("{'traceEvents':[" A ",\n%s,\n" B
                                               "],'beginningOfTime':1700000000000000}",
                                               faults[i][0]));
        const char *example = json_at(describe(server, id), "problems.0.example");
        assert_same_lines(events_of(server, id, "name wall_ns"),
                          "a 1700000000000001000\nb 1700000000000002000\n");
        assert_same_lines(problems_of(server, id), "malformed_event 1\n");
        assert_contains(example, "at line 2: ");
        assert_contains(example, faults[i][1]);
        assert_contains(text_of(http_get(server, format("/v1/traces/%s/rejected", id))),
                        text_of(json_file(faults[i][0])));
    }
}

DEFINE_TEST(the_keys_after_a_malformed_last_event_are_read)
{
    const struct server *server = server_start(NULL);
    const char *id = import(server, "{'traceEvents':[" A ",{'ph':?,'args':{'a':[{}]}}],"
                                    "'beginningOfTime':1700000000000000}");
    assert_same_lines(events_of(server, id, "wall_ns"), "1700000000000001000\n");
}

DEFINE_TEST(an_event_that_nests_too_deeply_is_refused_by_name)
{
    const struct server *server = server_start(NULL);
    struct buffer *brackets = scope_buffer();
    for (int i = 0; i < 200; i++)
        buffer_append_byte(brackets, i < 100 ? '[' : ']');
    const char *id =
        import(server, format("[{'ph':'i','ts':1,'args':%s}," B "]", buffer_string(brackets)));
    assert_same_lines(events_of(server, id, "name"), "b\n");
    assert_contains(json_at(describe(server, id), "problems.0.example"), "max_nesting");
}

DEFINE_TEST(json_of_another_kind_is_refused)
{
    static const char *const files[] = {"{'version':1,'list':[{'a':2}]}", "[1,2,3]", "[{'a':1}]"};
    const struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_contains(
            error_of(HTTP(server, .path = "/v1/traces", .body = json_file(files[i])), 400),
            "not_a_trace: this is not a trace: it looks like JSON with no Chrome");
}

DEFINE_TEST(a_growing_array_is_read_as_it_comes_on_every_way_in)
{
    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct server *server = server_start(NULL);
        const struct sender sender = sender_open(server, way);
        sender_write(&sender, json_file("[" A));
        assert_same_lines(events_of(server, await_trace(server, "end_ns", "1000"), "name"), "a\n");
        sender_write(&sender, json_file("," B));
        assert_same_lines(events_of(server, sender_finish(&sender), "name"), "a\nb\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(names_and_large_numbers_make_distinct_named_threads),
        TEST(one_tid_in_several_processes_is_several_threads),
        TEST(times_are_exact_however_they_are_spelled),
        TEST(negative_times_shift_the_whole_trace_and_leave_wall_time_alone),
        TEST(clang_and_bazel_give_their_base_times),
        TEST(values_outside_the_standard_are_kept),
        TEST(nested_arguments_keep_their_types),
        TEST(counters_have_a_series_for_each_number_and_keep_the_rest),
        TEST(every_container_loads),
        TEST(a_file_that_is_cut_off_keeps_every_whole_event),
        TEST(a_malformed_event_costs_only_itself),
        TEST(the_keys_after_a_malformed_last_event_are_read),
        TEST(an_event_that_nests_too_deeply_is_refused_by_name),
        TEST(json_of_another_kind_is_refused),
        TEST(a_growing_array_is_read_as_it_comes_on_every_way_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
