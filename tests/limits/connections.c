/* The limits on connections, and running out of file descriptors. */
#include "tests/limits/floods.h"
#include "tests/support/stream.h"

#include <sys/resource.h>
#include <unistd.h>

#define HEAD "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nPadding: "

static void await_log(const struct server *server, const char *words)
{
    for (int tries = 0; !strstr(text_of(read_file(server->process->errors_path)), words);)
        pause_or_fail(&tries, words);
}

static const char *send_head(const struct server *server, size_t size)
{
    const int stream = stream_connect(server->port);
    const struct bytes filler = repeated(BYTES("x"), size - strlen(HEAD "\r\n\r\n"));
    stream_try_write(stream, joined(joined(BYTES(HEAD), filler), BYTES("\r\n\r\n")));
    return stream_finish(stream);
}

DEFINE_TEST(max_head_bytes)
{
    const struct server *server = server_start(NULL);
    assert_contains(send_head(server, MAX_HEAD_BYTES), "HTTP/1.1 200");
    assert_contains(send_head(server, MAX_HEAD_BYTES + 1), "max_head_bytes");
}

/* It counts from the first byte, so a recorder that has not begun is left alone. */
DEFINE_TEST(max_head_seconds)
{
    const struct server *server = server_start(NULL);
    const struct sender silent = sender_open(server, WAY_BARE);
    const int streams[] = {stream_connect(server->port), stream_connect(server->port)};
    stream_write(streams[0], BYTES(HEAD));
    stream_write(streams[1], BYTES("\x97TWL\r\n\x09"));
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        stream_read_until(streams[i], "max_head_seconds");
        close(streams[i]);
    }
    sender_write(&silent, trace_of_instants(3));
    sender_finish(&silent);
}

DEFINE_TEST(an_upload_outlasts_a_time_without_descriptors)
{
    const struct server *server = server_start(LIST("--checkpoint-interval", "10ms"));
    const struct sender sender = sender_open(server, WAY_BARE);
    struct bytes rest = trace_of_instants(100);
    sender_write(&sender, bytes_take(&rest, 100));
    await_trace(server, "state", "open");

    struct rlimit usual;
    assert_int_equal(prlimit(server->process->pid, RLIMIT_NOFILE, NULL, &usual), 0);
    prlimit(server->process->pid, RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}, NULL);
    sender_write(&sender, rest);
    close(stream_connect(server->port));
    await_log(server, "Too many open files");
    prlimit(server->process->pid, RLIMIT_NOFILE, &usual, NULL);
    assert_int_equal(
        count_packets_with(download(server, sender_finish(&sender), ""), "packet.event"), 100);
}

/* It comes last, since a hard limit cannot be raised again. */
DEFINE_TEST(max_connections)
{
    int streams[150];
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 200}), 0);
    const struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i] = stream_connect(server->port);
        stream_write(streams[i], trace_of_instants(1));
    }
    await_log(server, "max_connections");
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        assert_contains(stream_finish(streams[i]), "complete");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(max_head_bytes),
        TEST(max_head_seconds),
        TEST(an_upload_outlasts_a_time_without_descriptors),
        TEST(max_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
