/* One source, one token or a crowd of strangers slows only itself. */
#include "tests/security/keys.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <sys/resource.h>
#include <unistd.h>

#define MAX_STRANGERS 1024

static int hold_upload(const struct server *server, const char *token, const char *source)
{
    const int stream = request_open(server, format("POST /v1/traces?source=%s", source), token,
                                    "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n");
    assert_contains(stream_read_until(stream, "\r\n\r\n"), " 100 ");
    return stream;
}

static struct response try_upload(const struct server *server, const char *token,
                                  const char *source)
{
    return HTTP(server, .path = format("/v1/traces?source=%s", source), .headers = bearer(token),
                .body = trace_of_instants(1));
}

static bool has_hit(const struct server *server, const char *token, const char *limit)
{
    const char *text = text_of(HTTP(server, .path = "/metrics", .headers = bearer(token)).body);
    assert_contains(text, limit);
    return !strstr(text, format("{limit=\"%s\"} 0\n", limit));
}

DEFINE_TEST(a_source_may_have_only_so_many_uploads)
{
    const struct server *server = server_start(LIST("--source-connections", "2"));
    const char *token = token_new(server, "admin", NULL);
    const int first = hold_upload(server, token, "runaway");
    const int second = hold_upload(server, token, "runaway");
    assert_false(has_hit(server, token, "source_connections"));
    assert_contains(error_of(try_upload(server, token, "runaway"), 503), "source_connections");
    assert_true(has_hit(server, token, "source_connections"));
    upload_as(server, token, "calm");
    upload_as(server, token_new(server, "upload", NULL), "runaway");
    close(first);
    for (int tries = 0; try_upload(server, token, "runaway").status != 201;)
        pause_or_fail(&tries, "a place to be free");
    close(second);
}

DEFINE_TEST(a_token_may_have_only_so_many_uploads_and_requests)
{
    const struct server *server = server_start(LIST("--token-connections", "2"));
    const char *token = token_new(server, "admin", NULL);
    const char *other = token_new(server, "admin", NULL);
    const int upload = hold_upload(server, token, "a");
    const int tail = request_open(server, "GET /v1/tail", token, "");
    assert_contains(stream_read_until(tail, "\r\n\r\n"), " 200 ");
    assert_contains(error_of(try_upload(server, token, "b"), 503), "token_connections");
    upload_as(server, other, "b");
    close(upload);
    close(tail);
}

/* At its rate the first would take hours, so no test's slowness can let it finish. */
static void check_rate(const char *setting, const char *limit, bool shares_token)
{
    const struct server *server = server_start(LIST(setting, "100"));
    const char *token = token_new(server, "admin", NULL);
    const struct bytes flood = trace_of_instants(200);
    const int runaway = hold_upload(server, token, "runaway");
    stream_write(runaway,
                 joined(bytes_of(format("%zx\r\n", flood.size * 100)), joined(flood, flood)));
    for (int tries = 0; !has_hit(server, token, limit);)
        pause_or_fail(&tries, limit);
    for (int i = 2; i < 10; i++)
        stream_write(runaway, flood);
    upload_as(server, shares_token ? token : token_new(server, "upload", NULL), "calm");
    const json_t *list = get_as(server, token, "/v1/traces?source=runaway");
    assert_in_range(strtol(json_at(list, "traces.0.bytes_received"), NULL, 10), 0, 9 * flood.size);
    close(runaway);
}

DEFINE_TEST(a_source_over_its_rate_waits_while_others_go_on)
{
    check_rate("--source-rate", "source_rate", true);
}

DEFINE_TEST(a_token_over_its_rate_waits_while_others_go_on)
{
    check_rate("--token-rate", "token_rate", false);
}

DEFINE_TEST(an_upload_that_was_slowed_arrives_whole)
{
    const struct bytes trace = trace_of_instants(40000);
    const struct server *server =
        server_start(LIST("--source-rate", format("%zu", trace.size / 2)));
    assert_string_equal(json_at(describe(server, upload(server, "source=a", trace)), "packets"),
                        "40001");
}

DEFINE_TEST(strangers_are_capped_and_keep_nobody_out)
{
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    files.rlim_cur = files.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    const struct server *server = server_start(NULL);
    const char *token = token_new(server, "admin", NULL);
    const int upload = hold_upload(server, token, "early");
    int strangers[MAX_STRANGERS + 10];
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        strangers[i] = stream_connect(server->port);
        stream_write(strangers[i], BYTES("GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"));
    }
    upload_as(server, token, "late");
    assert_true(has_hit(server, token, "max_strangers"));
    assert_contains(read_to_end(strangers[0]), " 200 ");
    const struct bytes trace = trace_of_instants(1);
    stream_write(upload, joined(joined(bytes_of(format("%zx\r\n", trace.size)), trace),
                                BYTES("\r\n0\r\n\r\n")));
    assert_contains(stream_finish(upload), "\"complete\"");
    for (size_t i = 1; i < COUNT_OF(strangers); i++)
        close(strangers[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_source_may_have_only_so_many_uploads),
        TEST(a_token_may_have_only_so_many_uploads_and_requests),
        TEST(a_source_over_its_rate_waits_while_others_go_on),
        TEST(a_token_over_its_rate_waits_while_others_go_on),
        TEST(an_upload_that_was_slowed_arrives_whole),
        TEST(strangers_are_capped_and_keep_nobody_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
