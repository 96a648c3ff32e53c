/* Listing, selecting, describing, fetching and removing traces, over HTTP and with the command. */
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include "protocol/input/inflater.h"

#include <unistd.h>

#define UNKNOWN_ID(id) format("%c%s", (id)[0] == '0' ? '1' : '0', (id) + 1)

/* Has events at `second` of 2020-09-13T12:26:40Z and half a second later. */
static struct bytes trace_at(unsigned second)
{
    return TRACE(
        format("seq:1 snapshot{clock{id:6 ts:0} clock{id:1 ts:16000000%02u000000000}}", second),
        "seq:2 ts:0 event{type:3}", "seq:2 ts:500000000 event{type:3}");
}

static void assert_selects(const struct server *server, const char *query, const char *sources)
{
    assert_same_lines(json_table(list_traces(server, query), "source"), sources);
}

DEFINE_TEST(repeats_of_a_selector_mean_any_and_different_ones_mean_all)
{
    const struct server *server = server_start(NULL);
    const char *first = upload(server, "source=cam-1&label=site=a&label=build=1", trace_at(0));
    upload(server, "source=cam-2&label=site=b&label=build=1", trace_at(10));
    const char *last = upload(server, "source=door&label=site=a&label=build=x%3Dy", trace_at(20));

    assert_selects(server, "", "door\ncam-2\ncam-1\n");
    assert_selects(server, "source=cam-*", "cam-2\ncam-1\n");
    assert_selects(server, "source=cam", "");
    assert_selects(server, "source=door&source=*-1", "door\ncam-1\n");
    assert_selects(server, "label=site=a", "door\ncam-1\n");
    assert_selects(server, "label=site=a&label=site=b", "door\ncam-2\ncam-1\n");
    assert_selects(server, "label=site=a&label=build=1", "cam-1\n");
    assert_selects(server, "label=build=x=y", "door\n");
    assert_selects(server, "label=site=a&source=cam*", "cam-1\n");
    assert_selects(server, format("id=%s&id=%s", first, last), "door\ncam-1\n");
    assert_selects(server, "state=open", "");
    assert_selects(server, "state=open&state=complete&source=door", "door\n");
    assert_selects(server, "since=1600000010250000000", "door\ncam-2\n");
    assert_selects(server, "until=2020-09-13T12:26:50.25Z", "cam-2\ncam-1\n");
    assert_selects(server, "since=2020-09-13T14:26:45+02:00&until=1600000015000000000", "cam-2\n");
}

DEFINE_TEST(pages_give_each_trace_once_while_others_arrive)
{
    const struct server *server = server_start(NULL);
    for (unsigned i = 0; i < 7; i++)
        upload(server, format("source=s%u", i), trace_of_instants(1));
    struct buffer *pages = scope_buffer();
    for (const char *query = ""; query;) {
        const json_t *page = http_get_json(server, format("/v1/traces?limit=3%s", query));
        buffer_printf(pages, "%s/\n", json_table(json_object_get(page, "traces"), "source"));
        const char *next = json_string_value(json_object_get(page, "next"));
        query = next ? format("&cursor=%s", next) : NULL;
        upload(server, "source=newer", trace_of_instants(1));
    }
    assert_same_lines(buffer_string(pages), "s6\ns5\ns4\n/\ns3\ns2\ns1\n/\ns0\n/\n");
}

DEFINE_TEST(a_description_spans_the_events_and_gives_times_as_strings)
{
    const struct server *server = server_start(NULL);
    const struct bytes trace =
        TRACE("seq:1 ts:1 track{uuid:1 name:'early'}", "seq:1 ts:9007199254740993 event{type:3}",
              "seq:1 ts:70 event{type:3}", "seq:1 ts:9007199254740999 system{name:'late'}");
    const json_t *description = describe(server, upload(server, "source=a&label=k=v", trace));
    assert_string_equal(json_string_value(json_object_get(description, "start_ns")), "70");
    assert_string_equal(json_at(description, "end_ns"), "9007199254740993");
    assert_same_lines(json_table(list_traces(server, ""), "source labels state packets problems"),
                      "a {\"k\":\"v\"} complete 4 []\n");
    assert_string_equal(json_at(description, "bytes_received"), format("%zu", trace.size));
}

DEFINE_TEST(a_deleted_trace_is_gone_and_its_neighbour_is_not)
{
    const struct server *server = server_start(NULL);
    const char *kept = upload(server, "source=kept", trace_of_instants(5));
    const char *path = format("/v1/traces/%s", upload(server, "", trace_of_instants(3)));
    assert_in_range(HTTP(server, .method = "DELETE", .path = path).status, 200, 204);
    error_of(HTTP(server, .method = "DELETE", .path = path), 404);
    error_of(HTTP(server, .path = path), 404);
    error_of(HTTP(server, .path = format("%s/download", path)), 404);
    error_of(HTTP(server, .path = format("%s/rejected", path)), 404);
    assert_selects(server, "", "kept\n");
    assert_int_equal(count_packets_with(download(server, kept, ""), "packet.event"), 5);
}

DEFINE_TEST(a_bad_request_is_told_what_is_wrong)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "", trace_of_instants(1));
    const char *const cases[][2] = {
        {"/v1/traces?sorce=a", "sorce"},
        {"/v1/traces?limit=many", "limit"},
        {"/v1/traces?state=asleep", "state"},
        {"/v1/traces?label=novalue", "label"},
        {"/v1/traces?since=yesterday", "since"},
        {"/v1/traces?cursor=nonsense", "cursor"},
        {format("/v1/traces/%s?x1=1", id), "x1"},
        {format("/v1/traces/%s/download?format=pdf", id), "format"},
        {format("/v1/traces/%s/download?intern=maybe", id), "intern"},
        {format("/v1/traces/%s/download?from=soon", id), "from"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(error_of(HTTP(server, .path = cases[i][0]), 400), cases[i][1]);
    error_of(HTTP(server, .path = "/v1/nothing"), 404);
    error_of(HTTP(server, .path = format("/v1/traces/%s", UNKNOWN_ID(id))), 404);
    error_of(HTTP(server, .method = "PUT", .path = "/v1/traces"), 405);
    http_get(server, "/healthz");
}

DEFINE_TEST(a_download_is_compressed_for_a_client_that_accepts_it)
{
    static const char *const names[] = {
        [COMPRESSION_DEFLATE] = "gzip", [COMPRESSION_ZSTD] = "zstd"};
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "", trace_of_instants(5000));
    for (enum compression kind = COMPRESSION_DEFLATE; kind <= COMPRESSION_ZSTD; kind++) {
        const struct response response =
            HTTP(server, .path = format("/v1/traces/%s/download", id),
                 .headers = LIST(format("Accept-Encoding: %s", names[kind])));
        assert_contains(response.head, format("Content-Encoding: %s\r\n", names[kind]));
        struct buffer *plain = scope_buffer();
        struct error error;
        assert_true(inflate_whole(kind, response.body, 1 << 20, plain, &error));
        assert_same_bytes(buffer_bytes(plain), download(server, id, ""));
    }
}

DEFINE_TEST(the_command_lists_shows_gets_and_removes)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "source=cam&label=site=a", trace_of_instants(5));
    const char *other = upload(server, "source=door", trace_of_instants(1));
    const char *listing = text_of(output_of(COMMAND(server, "ls", "--label", "site=a")));
    assert_contains(listing, id);
    assert_null(strstr(listing, other));
    assert_true(json_equal(json_of(output_of(COMMAND(server, "show", "--json", id))),
                           describe(server, id)));

    const char *file = scratch_path("out");
    output_of(COMMAND(server, "get", id, "-o", file));
    assert_same_bytes(read_file(file), download(server, id, ""));
    output_of(COMMAND(server, "get", id, "--format", "ndjson", "-o", file));
    assert_same_bytes(read_file(file), download(server, id, "format=ndjson"));

    output_of(COMMAND(server, "rm", id));
    assert_selects(server, "", "door\n");
    const struct outcome missing = COMMAND(server, "get", id, "-o", scratch_path("missing"));
    assert_int_not_equal(missing.status, 0);
    assert_contains(missing.errors, id);
    assert_int_not_equal(access(scratch_path("missing"), F_OK), 0);
}

DEFINE_TEST(both_programs_give_help_and_a_version_and_refuse_unknown_options)
{
    const char *const programs[] = {TRACEWELLD, TRACEWELL};
    for (size_t i = 0; i < COUNT_OF(programs); i++) {
        assert_contains(text_of(output_of(RUN(programs[i], "--help"))), "--version");
        assert_contains(text_of(output_of(RUN(programs[i], "--version"))), TRACEWELL_VERSION);
        const struct outcome refused = RUN(programs[i], "--frobnicate");
        assert_int_equal(refused.status, 2);
        assert_contains(refused.errors, "frobnicate");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(repeats_of_a_selector_mean_any_and_different_ones_mean_all),
        TEST(pages_give_each_trace_once_while_others_arrive),
        TEST(a_description_spans_the_events_and_gives_times_as_strings),
        TEST(a_deleted_trace_is_gone_and_its_neighbour_is_not),
        TEST(a_bad_request_is_told_what_is_wrong),
        TEST(a_download_is_compressed_for_a_client_that_accepts_it),
        TEST(the_command_lists_shows_gets_and_removes),
        TEST(both_programs_give_help_and_a_version_and_refuse_unknown_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
