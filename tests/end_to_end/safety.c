/* With no tokens the server is for this machine alone, and a device's text stays text. */
#include "protocol/base/text.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

DEFINE_TEST(the_server_does_not_listen_beyond_loopback)
{
    const struct outcome refused =
        RUN(TRACEWELLD, "--data", scratch_path("data"), "--listen", "0.0.0.0:0");
    assert_int_not_equal(refused.status, 0);
    assert_string_equal(refused.text, "");
    assert_contains(refused.errors, "loopback");
}

DEFINE_TEST(a_foreign_host_or_origin_can_neither_read_nor_write)
{
    const struct server *server = server_start(NULL);
    const char *path = format("/v1/traces/%s", upload(server, "", trace_of_instants(1)));
    const char *const foreign[] = {"Host: site.example",
                                   "Host: localhost.site.example",
                                   "Host: 127.0.0.1.site.example",
                                   "Origin: https://site.example",
                                   "Origin: http://localhost.site.example",
                                   "Origin: null"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        error_of(HTTP(server, .method = "GET", .path = path, .headers = LIST(foreign[i])), 403);
        error_of(HTTP(server, .method = "DELETE", .path = path, .headers = LIST(foreign[i])), 403);
        error_of(HTTP(server, .method = "POST", .path = "/v1/traces", .headers = LIST(foreign[i]),
                      .body = trace_of_instants(1)),
                 403);
    }
    const char *const own[] = {format("Host: localhost:%d", server->port),
                               format("Host: [::1]:%d", server->port),
                               format("Origin: %s", server->url)};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_int_equal(
            HTTP(server, .method = "GET", .path = path, .headers = LIST(own[i])).status, 200);
    assert_int_equal(json_array_size(list_traces(server, "")), 1);
}

DEFINE_TEST(any_bytes_in_an_event_leave_one_line_of_valid_json)
{
    const struct server *server = server_start(NULL);
    const char *text = "\"}\\\n\x1b[2J\xff\xc3\xa9";
    const char *id = upload(
        server, "",
        TRACE(format("seq:1 track{uuid:1 thread{pid:1 tid:2 name:'%s'}}", text),
              format("seq:1 ts:1 event{type:3 track:1 name:'%s' cat:'%s' arg{name:'a' string:'%s'}"
                     " arg{name:'%s' real:nan}}",
                     text, text, text, text)));
    struct bytes lines = download(server, id, "format=ndjson");
    const json_t *event = json_of(bytes_split(&lines, '\n'));
    assert_int_equal(lines.size, 0);
    const char *const paths[] = {"name", "categories.0", "thread", "args.a"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        assert_string_equal(json_at(event, paths[i]), "\"}\\\n\x1b[2J\xef\xbf\xbd\xc3\xa9");
}

DEFINE_TEST(a_source_cannot_shape_the_name_of_a_download)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "source=../%22a;b%5C%24(c)", trace_of_instants(1));
    assert_string_equal(json_at(describe(server, id), "source"), "../\"a;b\\$(c)");
    const char *head = HTTP(server, .path = format("/v1/traces/%s/download", id)).head;
    const char *field = "Content-Disposition: attachment; filename=\"";
    assert_contains(head, field);
    struct bytes rest = bytes_of(strstr(head, field) + strlen(field));
    const char *name = text_of(bytes_split(&rest, '"'));
    assert_true(bytes_start_with(rest, BYTES("\r\n")));
    assert_contains(name, ".pftrace");
    assert_null(strpbrk(name, "/\\;$()"));
    assert_null(strchr(".-", name[0]));
}

static void assert_printable_lines(struct bytes text)
{
    while (text.size > 0)
        assert_true(text_is_printable(bytes_split(&text, '\n')));
}

/* Refusing such text is as good as escaping it. */
DEFINE_TEST(control_characters_reach_no_header_terminal_or_log)
{
    const struct server *server = server_start(NULL);
    const char *const queries[] = {"source=a%0D%0AX-Added:%201%1B[2J",
                                   "label=k%1B[2J=v%1B[2J%C2%9B", "source=plain", "%1B[2J=1"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        struct response response =
            HTTP(server, .path = format("/v1/traces?%s", queries[i]), .body = trace_of_instants(1));
        if (response.status != 201) {
            error_of(response, 400);
            continue;
        }
        const char *id = json_at(json_of(response.body), "id");
        response = HTTP(server, .path = format("/v1/traces/%s/download", id));
        assert_null(strstr(response.head, "\nX-Added"));
        assert_printable_lines(output_of(COMMAND(server, "show", id)));
    }
    assert_printable_lines(output_of(COMMAND(server, "ls")));
    assert_printable_lines(read_file(server->process->errors_path));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_server_does_not_listen_beyond_loopback),
        TEST(a_foreign_host_or_origin_can_neither_read_nor_write),
        TEST(any_bytes_in_an_event_leave_one_line_of_valid_json),
        TEST(a_source_cannot_shape_the_name_of_a_download),
        TEST(control_characters_reach_no_header_terminal_or_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
