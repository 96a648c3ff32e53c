/* The limits on connections, and running out of file descriptors. */
#include "protocol/upload/frames.h"
#include "tests/limits/floods.h"
#include "tests/support/stream.h"

#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#define HEAD "GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nPadding: "

static bool has_logged(const struct server *server, const char *words)
{
    return strstr(text_of(read_file(server->process->errors_path)), words) != NULL;
}

static void await_log(const struct server *server, const char *words)
{
    for (int tries = 0; !has_logged(server, words);)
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

DEFINE_TEST(max_body_bytes)
{
    const struct server *server = server_start(NULL);
    const char *path = format("/v1/traces/%s", upload(server, "", trace_of_instants(1)));
    const struct bytes body = joined(repeated(BYTES(" "), 512 * KIB - 2), BYTES("{}"));
    assert_int_equal(HTTP(server, .method = "PATCH", .path = path, .body = body).status, 200);
    assert_contains(
        error_of(HTTP(server, .method = "PATCH", .path = path, .body = joined(body, BYTES(" "))),
                 413),
        "max_body_bytes");
}

static int send_hello(const struct server *server, size_t size)
{
    UploadHello hello = UPLOAD_HELLO__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    struct buffer *out = scope_buffer();
    hello.version = UPLOAD_VERSION;
    frame.body_case = CLIENT_FRAME__BODY_HELLO;
    frame.hello = &hello;
    hello.source = (char *)text_of(repeated(BYTES("x"), size));
    hello.source[2 * size - client_frame__get_packed_size(&frame)] = 0;
    buffer_append(out, UPLOAD_MAGIC);
    frame_write(out, &frame.base);
    const int stream = kept_open(stream_connect(server->port));
    stream_try_write(stream, buffer_bytes(out));
    return stream;
}

/* One at the limit is read, and is refused only for the length of its source. */
DEFINE_TEST(max_hello_bytes)
{
    const struct server *server = server_start(NULL);
    stream_read_until(send_hello(server, 128 * KIB), "max_label_bytes");
    stream_read_until(send_hello(server, 128 * KIB + 1), "max_hello_bytes");
}

DEFINE_TEST(idle_timeout)
{
    const struct server *server = server_start(LIST("--idle-timeout", "2s"));
    const int stream = kept_open(stream_connect(server->port));
    stream_write(stream, trace_of_instants(3));
    assert_contains(text_of(stream_read_all(stream)), "idle_timeout");
    const char *id = await_trace(server, "state", "partial");
    assert_int_equal(count_packets_with(download(server, id, ""), "packet.event"), 3);
}

DEFINE_TEST(max_write_stall)
{
    const struct server *server = server_start(LIST("--memory", "32MiB"));
    const char *id = upload(server, "", repeated(wrapped(padding(64 * KIB), WRAP_ZSTD), 500));
    const char *request =
        format("GET /v1/traces/%s/download HTTP/1.1\r\nHost: localhost\r\n\r\n", id);
    for (int tries = 0; !has_logged(server, "max_write_stall");) {
        const int stream = stream_connect(server->port);
        stream_write(stream, bytes_of(request));
        if (strstr(stream_read_until(stream, "\r\n"), "200"))
            kept_open(stream);
        else
            close(stream);
        pause_or_fail(&tries, "a stalled reader to make room");
    }
}

/* From other loopback addresses, so that a crowd of these finds ports quickly, and takes none that
 * another test needs. */
static int connect_aside(const struct server *server, size_t number)
{
    const struct sockaddr_in from = {AF_INET,
                                     .sin_addr = {htonl(INADDR_LOOPBACK + 1 + number % 16)}};
    const struct sockaddr_in to = {AF_INET, htons((uint16_t)server->port),
                                   .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int stream = kept_open(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    setsockopt(stream, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    setsockopt(stream, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    assert_int_equal(bind(stream, (const struct sockaddr *)&from, sizeof from), 0);
    assert_int_equal(connect(stream, (const struct sockaddr *)&to, sizeof to), 0);
    return stream;
}

DEFINE_TEST(max_silent_connections)
{
    const size_t limit = 16384;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < limit + KIB)
        skip();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    const struct server *server = server_start(NULL);
    const int oldest = kept_open(stream_connect(server->port));
    const struct sender next = sender_open(server, WAY_BARE);
    for (size_t count = 2; count <= limit; count++)
        connect_aside(server, count);
    await_log(server, "max_silent_connections");
    assert_int_equal(stream_read_all(oldest).size, 0);
    sender_write(&next, trace_of_instants(3));
    sender_finish(&next);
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
    await_log(server, "Too many open files");
    await_log(server, "though the disk has room");
    close(stream_connect(server->port));
    await_log(server, "a new one was refused");
    prlimit(server->process->pid, RLIMIT_NOFILE, &usual, NULL);
    assert_int_equal(
        count_packets_with(download(server, sender_finish(&sender), ""), "packet.event"), 100);
    assert_false(has_logged(server, "the disk is full"));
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
        TEST(max_head_bytes),         TEST(max_head_seconds),
        TEST(max_body_bytes),         TEST(max_hello_bytes),
        TEST(idle_timeout),           TEST(max_write_stall),
        TEST(max_silent_connections), TEST(an_upload_outlasts_a_time_without_descriptors),
        TEST(max_connections),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
