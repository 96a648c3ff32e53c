/* Every protocol through TLS, and the certificates that clients must refuse. */
#include "tests/security/keys.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <unistd.h>

#define CA scratch_path("ca.pem")
#define LOOPBACK "DNS:localhost,IP:127.0.0.1"

static void certify(const char *names, const char *days)
{
    output_of(RUN(CERTIFY, scratch_path(""), "server", names, days));
}

static const struct server *secure_server(const char *names, const char *days)
{
    certify(names, days);
    return server_start(
        LIST("--tls-cert", scratch_path("server.pem"), "--tls-key", scratch_path("server.key")));
}

static const char *https(const struct server *server, const char *host)
{
    return format("https://%s:%d", host, server->port);
}

static struct process *s_client(const struct server *server, const char *const *flags)
{
    return process_start(LIST("openssl", "s_client", "-connect",
                              format("127.0.0.1:%d", server->port), "-CAfile", CA,
                              "-verify_return_error", "-nocommands"),
                         flags);
}

static struct outcome trace_example(const char *url, const char *token)
{
    return RUN("env", "-i", format("HOME=%s", scratch_path("")), format("TRACEWELL_SERVER=%s", url),
               format("TRACEWELL_CA_FILE=%s", CA), format("TRACEWELL_TOKEN=%s", token), EXAMPLE);
}

DEFINE_TEST(the_command_curl_and_the_library_work_through_tls)
{
    const struct server *server = secure_server(LOOPBACK, "1");
    const char *token = token_new(server, "admin", NULL);
    const char *file = scratch_file("trace", trace_of_instants(60000));
    const char *url = https(server, "localhost");
    struct bytes pushed = output_of(
        COMMAND(server, "push", "--server", url, "--ca-file", CA, "--token", token, file));
    const char *id = text_of(bytes_split(&pushed, '\n'));
    const char *path = format("/v1/traces/%s/download", id);
    const struct bytes plain = HTTP(server, .path = path, .headers = bearer(token)).body;
    assert_int_equal(count_packets_with(plain, "packet.event"), 60000);
    assert_same_bytes(output_of(COMMAND(server, "get", "--server", https(server, "127.0.0.1"),
                                        "--ca-file", CA, "--token", token, "-o", "-", id)),
                      plain);

    const char *const curl[] = {"curl", "-sSf", "--noproxy",      "*", "--cacert",
                                CA,     "-H",   bearer(token)[0], NULL};
    assert_same_bytes(output_of(process_finish(process_start(
                          curl, LIST("--tls-max", "1.2", format("%s%s", url, path))))),
                      plain);
    const struct bytes posted = output_of(process_finish(process_start(
        curl, LIST("--data-binary", format("@%s", file), format("%s/v1/traces", url)))));
    assert_string_equal(json_at(json_of(posted), "packets"), "60001");

    output_of(trace_example(url, token));
    const json_t *traces = json_object_get(get_as(server, token, "/v1/traces"), "traces");
    assert_same_lines(json_table(traces, "state"), "complete\ncomplete\ncomplete\n");
    path = format("/v1/traces/%s/download?format=ndjson", json_at(traces, "0.id"));
    assert_same_lines(
        ndjson_table(HTTP(server, .path = path, .headers = bearer(token)).body, "name"), "last\n");
}

DEFINE_TEST(a_bare_trace_is_complete_only_if_tls_says_that_it_ended)
{
    const struct server *server = secure_server(LOOPBACK, "1");
    struct process *whole = s_client(server, NULL);
    stream_write(whole->input, trace_of_instants(3));
    await_trace(server, "packets", "4");
    output_of(process_finish(whole));
    await_trace(server, "state", "complete");

    struct process *cut = s_client(server, LIST("-quiet"));
    stream_write(cut->input, trace_of_instants(5));
    await_trace(server, "packets", "6");
    process_signal(cut, SIGKILL);
    await_trace(server, "state", "partial");
}

static void assert_refused(const struct server *server, const char *host, const char *ca_file,
                           const char *cause, const char *cause_by_curl)
{
    const char *url = https(server, host);
    const struct outcome push = COMMAND(server, "push", "--server", url, "--ca-file", ca_file,
                                        scratch_file("trace", trace_of_instants(1)));
    assert_int_equal(push.status, 1);
    assert_contains(push.errors, cause);
    const struct outcome list = COMMAND(server, "ls", "--server", url, "--ca-file", ca_file);
    assert_int_equal(list.status, 1);
    assert_contains(list.errors, cause_by_curl);
    assert_int_equal(json_array_size(list_traces(server, "")), 0);
}

DEFINE_TEST(an_expired_certificate_is_refused_with_the_cause)
{
    const struct server *server = secure_server(LOOPBACK, "-1");
    assert_refused(server, "localhost", CA, "has expired", "has expired");
    assert_contains(text_of(read_file(server->process->errors_path)), "server.pem has expired");
}

DEFINE_TEST(a_certificate_for_another_name_is_refused_with_the_cause)
{
    const struct server *server = secure_server("DNS:other.example,IP:127.0.0.2", "1");
    assert_refused(server, "localhost", CA, "hostname mismatch", "subject name matches");
    assert_refused(server, "127.0.0.1", CA, "IP address mismatch", "subject name matches");
}

DEFINE_TEST(a_certificate_from_another_authority_is_refused_with_the_cause)
{
    const struct server *server = secure_server(LOOPBACK, "1");
    output_of(RUN(CERTIFY, scratch_path(""), "other", LOOPBACK, "1"));
    assert_refused(server, "localhost", scratch_path("other.pem"), "issuer", "issuer");
    assert_refused(server, "localhost", scratch_path("none.pem"), "none.pem", "none.pem");
    const struct outcome by_default =
        COMMAND(server, "push", "--server", https(server, "localhost"), scratch_path("trace"));
    assert_contains(by_default.errors, "issuer");
}

static void reload(const struct server *server, const char *logged)
{
    kill(server->process->pid, SIGHUP);
    for (int tries = 0; !strstr(text_of(read_file(server->process->errors_path)), logged);)
        pause_or_fail(&tries, logged);
}

DEFINE_TEST(sighup_changes_the_certificate_and_drops_no_upload)
{
    const struct server *server = secure_server("IP:127.0.0.1", "1");
    struct process *upload = s_client(server, NULL);
    stream_write(upload->input, trace_of_instants(3));
    await_trace(server, "packets", "4");
    const char *const by_name[] = {"ls",        "--server", https(server, "localhost"),
                                   "--ca-file", CA,         NULL};
    assert_int_equal(process_finish(command_start(server, by_name)).status, 1);

    certify(LOOPBACK, "1");
    reload(server, "reloaded the TLS certificate");
    output_of(process_finish(command_start(server, by_name)));
    scratch_file("server.key", BYTES("half written"));
    reload(server, "the one before stays in use");
    output_of(process_finish(command_start(server, by_name)));

    stream_write(upload->input, trace_of_instants(3));
    await_trace(server, "packets", "8");
    output_of(process_finish(upload));
    await_trace(server, "state", "complete");
}

DEFINE_TEST(a_device_that_waits_outlasts_a_lapsed_certificate)
{
    const struct server *server = secure_server(LOOPBACK, "-1");
    struct process *push =
        command_start(server, LIST("push", "--server", https(server, "localhost"), "--ca-file", CA,
                                   "--wait", scratch_file("trace", trace_of_instants(1))));
    for (int tries = 0; !strstr(text_of(read_file(push->errors_path)), "has expired");)
        pause_or_fail(&tries, "the cause to be told");
    certify(LOOPBACK, "1");
    reload(server, "reloaded the TLS certificate");
    output_of(process_finish(push));
    await_trace(server, "state", "complete");
}

DEFINE_TEST(a_broken_handshake_or_an_old_version_costs_only_its_connection)
{
    const struct server *server = secure_server(LOOPBACK, "1");
    const int stream = stream_connect(server->port);
    stream_write(stream, BYTES("\x16\x03\x01\x00\x05hello"));
    assert_true(read_to_end(stream)[0] == 0x15); /* an alert */
    assert_int_not_equal(
        process_finish(s_client(server, LIST("-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0"))).status,
        0);
    assert_contains(text_of(read_file(server->process->errors_path)), "TLS failed");
    output_of(COMMAND(server, "ls", "--server", https(server, "localhost"), "--ca-file", CA));
}

DEFINE_TEST(a_key_that_does_not_fit_stops_the_start)
{
    certify(LOOPBACK, "1");
    const struct outcome outcome =
        RUN(TRACEWELLD, "--data", scratch_path("data"), "--listen", "127.0.0.1:0", "--tls-cert",
            scratch_path("server.pem"), "--tls-key", scratch_path("ca.key"));
    assert_int_equal(outcome.status, 2);
    assert_contains(outcome.errors, "ca.key: key values mismatch");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_command_curl_and_the_library_work_through_tls),
        TEST(a_bare_trace_is_complete_only_if_tls_says_that_it_ended),
        TEST(an_expired_certificate_is_refused_with_the_cause),
        TEST(a_certificate_for_another_name_is_refused_with_the_cause),
        TEST(a_certificate_from_another_authority_is_refused_with_the_cause),
        TEST(sighup_changes_the_certificate_and_drops_no_upload),
        TEST(a_device_that_waits_outlasts_a_lapsed_certificate),
        TEST(a_broken_handshake_or_an_old_version_costs_only_its_connection),
        TEST(a_key_that_does_not_fit_stops_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
