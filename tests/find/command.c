/* tracewell find, and get --around. */
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#define THREAD "seq:1 track{uuid:1 thread{pid:5 tid:6 name:'main'}}"

/* Two frames, of 2 us and of `slow_ns`, and instants just inside and outside 1 us after it. */
static const char *upload_frames(const struct server *server, const char *source, int slow_ns)
{
    const int end = 20000 + slow_ns;
    const char *id =
        upload(server, format("source=%s", source),
               TRACE(THREAD, "ts:10000 seq:1 event{type:1 track:1 name:'frame'}",
                     "ts:12000 seq:1 event{type:2 track:1}",
                     "ts:20000 seq:1 event{type:1 track:1 name:'frame'}",
                     format("ts:%d seq:1 event{type:2 track:1}", end),
                     format("ts:%d seq:1 event{type:3 track:1 name:'in'}", end + 1000),
                     format("ts:%d seq:1 event{type:3 track:1 name:'out'}", end + 1001),
                     format("ts:%d seq:1 46{1:'anr'}", end + 2001)));
    output_of(COMMAND(server, "edit", id, "--wall-offset", source[0] == 'a' ? "1s" : "1.00001s"));
    return id;
}

static const char *text_from(struct outcome outcome)
{
    return text_of(output_of(outcome));
}

DEFINE_TEST(groups_print_as_a_table_or_csv_or_json)
{
    const struct server *server = server_start(NULL);
    const char *a = upload_frames(server, "a", 2000);
    const char *b = upload_frames(server, "b", 40000);
    assert_string_equal(
        text_from(COMMAND(server, "find", "frame", "--group-by", "source", "--over", "16us")),
        "SOURCE  COUNT    TOTAL   MEDIAN      P90      P99      MAX   OVER  2.00 us .. 50.0 us\n"
        "b           2  42.0 us  2.00 us  40.0 us  40.0 us  40.0 us  50.0%  █   █\n"
        "a           2  4.00 us  2.00 us  2.00 us  2.00 us  2.00 us   0.0%  █\n");
    assert_string_equal(
        text_from(COMMAND(server, "find", "frame", "--group-by", "source", "--sort", "max:asc",
                          "--pad", "0", "--format", "csv")),
        format("\"source\",count,total,median,p90,p99,max,\"url\"\n"
               "\"a\",2,4000,2000,2000,2000,2000,\"%s/v1/traces/%s/download?from=10000&to=12001\"\n"
               "\"b\",2,42000,2000,40000,40000,40000,\"%s/v1/traces/%s/"
               "download?from=20000&to=60001\"\n",
               server->url, a, server->url, b));
    assert_same_bytes(output_of(COMMAND(server, "find", "--json", "--group-by", "name")),
                      http_get(server, "/v1/find?group_by=name"));
    assert_contains(COMMAND(server, "find", "--group-by", "name", "-n", "1").errors,
                    "1 of 4 groups");
    assert_contains(COMMAND(server, "find", "nothing").errors, "no slice matches");
    assert_int_equal(COMMAND(server, "find", "--format", "xml").status, 2);
    assert_contains(COMMAND(server, "find", "--min-dur", "x").errors, "min_dur");
}

DEFINE_TEST(a_devices_text_stays_text)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           TRACE(THREAD, "ts:1 seq:1 event{type:3 track:1 name:'=\x1b[2J\"' "
                         "arg{name:'large' uint:18446744073709551615}}"));
    assert_contains(text_from(COMMAND(server, "find")), "0 ns  =\\x1b[2J\"  ");
    const char *csv = text_from(COMMAND(server, "find", "--format", "csv"));
    assert_contains(csv, "\n0,\"'=\\x1b[2J\"\"\",");
    assert_contains(csv, "\"{\"\"large\"\":18446744073709551615}\"");
}

DEFINE_TEST(get_saves_the_window_of_each_hit)
{
    const struct server *server = server_start(NULL);
    const char *a = upload_frames(server, "a", 9000);
    const char *b = upload_frames(server, "b", 40000);
    const char *folder = scratch_path("windows");
    const char *table = text_from(COMMAND(server, "find", "--name", "frame", "--min-dur", "3us",
                                          "--pad", "1us", "--get", folder));
    const char *first = format("%s/001-%s.pftrace", folder, b);
    assert_contains(table, first);
    assert_same_bytes(read_file(first), download(server, b, "from=19000&to=61001"));
    assert_same_bytes(read_file(format("%s/002-%s.pftrace", folder, a)),
                      download(server, a, "from=19000&to=30001"));
    assert_int_equal(COMMAND(server, "find", "--get", format("%s/x", first)).status, 1);
}

static const char *events_of(struct outcome outcome)
{
    return ndjson_table(output_of(outcome), "source ts");
}

DEFINE_TEST(get_cuts_around_a_slice_or_a_trigger)
{
    const struct server *server = server_start(NULL);
    const char *a = upload_frames(server, "a", 9000);
    const char *b = upload_frames(server, "b", 3000);
    assert_string_equal(
        events_of(COMMAND(server, "get", a, "--json", "--around", "frame", "--pad", "1us")),
        "a 20000\na 29000\na 30000\n");
    assert_string_equal(
        events_of(COMMAND(server, "get", a, "--json", "--around", "anr", "--pad", "1us")),
        "a 30001\n");
    assert_string_equal(
        events_of(COMMAND(server, "get", a, b, "--json", "--around", "frame", "--pad", "0")),
        "a 20000\nb 10000\nb 12000\na 29000\n");
    assert_string_equal(events_of(COMMAND(server, "get", "--source", "[ab]", "--json", "--align",
                                          "start", "--around", "frame", "--pad", "0")),
                        "a 20000\nb 20000\nb 23000\nb 24000\nb 24001\na 29000\n");
    assert_int_equal(COMMAND(server, "get", a, "--around", "nothing").status, 4);
    assert_int_equal(COMMAND(server, "get", a, "--around", "frame", "--to", "1s").status, 2);
    assert_int_equal(COMMAND(server, "get", a, "--pad", "1s").status, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(groups_print_as_a_table_or_csv_or_json),
        TEST(a_devices_text_stays_text),
        TEST(get_saves_the_window_of_each_hit),
        TEST(get_cuts_around_a_slice_or_a_trigger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
