/* Metrics, the log, and what the server tells systemd. */
#include "protocol/base/limit_hits.h"
#include "tests/security/keys.h"
#include "tests/support/trace.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static double metric(const struct server *server, const char *series)
{
    const char *text = text_of(http_get(server, "/metrics"));
    const char *start = format("\ntracewell_%s ", series);
    assert_contains(text, start);
    return strtod(strstr(text, start) + strlen(start), NULL);
}

DEFINE_TEST(metrics_count_what_happened)
{
    const struct server *server = server_start(NULL);
    const struct bytes trace = trace_of_instants(3);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct sender sender = sender_open(server, way);
        sender_write(&sender, trace);
        sender_finish(&sender);
    }
    assert_int_equal(metric(server, "upload_bytes_total{way=\"bare\"}"), trace.size);
    assert_int_equal(metric(server, "uploads_total{way=\"protocol\",result=\"complete\"}"), 1);
    assert_int_equal(metric(server, "uploads_total{way=\"http\",result=\"complete\"}"), 1);
    assert_int_equal(metric(server, "open_uploads"), 0);
    assert_true(metric(server, "ack_latency_seconds_count") >= WAY_COUNT);
    assert_true(metric(server, "ack_latency_seconds_sum") > 0);
    assert_true(metric(server, "received_bytes_total") > 2 * (double)trace.size);
    assert_true(metric(server, "resident_memory_bytes") > 0);
    assert_true(metric(server, "disk_free_bytes") > 0);

    struct buffer *deep = scope_buffer();
    for (int i = 0; i < 101; i++)
        buffer_assign(deep, bytes_of(format("11{%s}", buffer_string(deep))));
    const char *packet =
        format("seq:1 ts:1 event{type:3 name:'deep' arg{%s}}", buffer_string(deep));
    upload(server, "source=secret-name", joined(trace, TRACE(packet, packet)));
    assert_int_equal(metric(server, "problems_total{kind=\"over_limit\"}"), 2);
    assert_int_equal(metric(server, "limit_hits_total{limit=\"max_nesting\"}"), 2);
    error_of(HTTP(server, .path = format("/v1/traces?source=%01100d", 1), .body = trace), 400);
    assert_int_equal(metric(server, "limit_hits_total{limit=\"max_label_bytes\"}"), 1);
    assert_int_equal(metric(server, "errors_total{code=\"limit\"}"), 1);
    assert_int_equal(metric(server, "http_responses_total{status=\"400\"}"), 1);
    assert_null(strstr(text_of(http_get(server, "/metrics")), "secret-name"));
}

static double limit_hits(const struct server *server)
{
    double hits = 0;
    for (enum limit limit = LIMIT_NONE + 1; limit < LIMIT_COUNT; limit++)
        hits += metric(server, format("limit_hits_total{limit=\"%s\"}", limit_name(limit)));
    return hits;
}

DEFINE_TEST(naming_a_limit_does_not_count_as_reaching_it)
{
    const struct server *server = server_start(NULL);
    for (enum limit limit = LIMIT_NONE + 1; limit < LIMIT_COUNT; limit++) {
        const char *name = limit_name(limit);
        assert_contains(error_of(HTTP(server, .path = format("/v1/traces?%s=1", name)), 400), name);
    }
    assert_int_equal(metric(server, "errors_total{code=\"bad_request\"}"), LIMIT_COUNT - 1);
    assert_int_equal(limit_hits(server), 0);
}

/* Recovery tries each object inside the value, and most of those are too deep as well. */
DEFINE_TEST(a_json_value_over_a_limit_is_one_hit)
{
    const struct server *server = server_start(NULL);
    const char *deep = "1";
    for (int i = 0; i < 150; i++)
        deep = format("{\"args\":[%s]}", deep);
    const char *event = "{\"ph\":\"i\",\"name\":\"a\",\"ts\":1,\"pid\":1,\"tid\":1}";
    upload(server, "", bytes_of(format("[%s,%s,%s]", event, deep, event)));
    assert_int_equal(metric(server, "limit_hits_total{limit=\"max_nesting\"}"), 1);
    assert_int_equal(limit_hits(server), 1);
}

DEFINE_TEST(a_json_log_has_a_line_for_each_upload_request_and_fault)
{
    struct server *server = server_start(LIST("--log-format", "json"));
    const char *id = upload(server, "source=a%22b", trace_of_instants(3));
    HTTP(server, .path = "/no\"where?from=1");
    server_stop(server, SIGTERM);
    const struct bytes log = read_file(server->process->errors_path);
    assert_same_lines(ndjson_table(log, "level event source trace method path status error"),
                      format("info upload a\"b %s - - - -\n"
                             "info request - - POST /v1/traces 201 -\n"
                             "warning request - - GET /no\"where 404 not_found\n"
                             "info - - - - - - -\n",
                             id));
}

DEFINE_TEST(a_log_level_leaves_out_what_is_below_it)
{
    struct server *server = server_start(LIST("--log-level", "warning"));
    upload(server, "", trace_of_instants(3));
    HTTP(server, .path = "/nowhere");
    server_stop(server, SIGTERM);
    struct bytes log = read_file(server->process->errors_path);
    assert_contains(text_of(bytes_split(&log, '\n')), "GET /nowhere: 404");
    assert_int_equal(log.size, 0);
}

static void assert_notified(int listener, const char *expected)
{
    char text[64] = "";
    struct pollfd readable = {.fd = listener, .events = POLLIN};
    assert_int_equal(poll(&readable, 1, PATIENCE_MS), 1);
    assert_true(recv(listener, text, sizeof text - 1, 0) > 0);
    assert_string_equal(text, expected);
}

DEFINE_TEST(systemd_hears_when_the_server_is_ready_and_when_it_stops)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", scratch_path("notify"));
    const int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    setenv("NOTIFY_SOCKET", address.sun_path, true);
    struct server *server = server_start(NULL);
    unsetenv("NOTIFY_SOCKET");
    assert_notified(listener, "READY=1");
    kill(server->process->pid, SIGHUP);
    http_get(server, "/healthz");
    server_stop(server, SIGTERM);
    assert_notified(listener, "STOPPING=1");
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(metrics_count_what_happened),
        TEST(naming_a_limit_does_not_count_as_reaching_it),
        TEST(a_json_value_over_a_limit_is_one_hit),
        TEST(a_json_log_has_a_line_for_each_upload_request_and_fault),
        TEST(a_log_level_leaves_out_what_is_below_it),
        TEST(systemd_hears_when_the_server_is_ready_and_when_it_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
