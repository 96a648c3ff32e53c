#include "tests/support/stream.h"

#include "protocol/base/limits.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

int stream_connect(int port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int stream = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (stream < 0 || connect(stream, (const struct sockaddr *)&address, sizeof address) != 0)
        STOP("cannot connect to port %d", port);
    const int on = 1;
    assert_int_equal(setsockopt(stream, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), 0);
    return stream;
}

bool stream_try_write(int stream, struct bytes bytes)
{
    signal(SIGPIPE, SIG_IGN);
    while (bytes.size > 0) {
        const ssize_t size = write(stream, bytes.data, bytes.size);
        if (size < 0)
            return false;
        bytes_take(&bytes, (size_t)size);
    }
    return true;
}

void stream_write(int stream, struct bytes bytes)
{
    assert_true(stream_try_write(stream, bytes));
}

/* Returns false at the end of the stream. */
static bool read_some(int stream, size_t most, struct buffer *out)
{
    struct pollfd readable = {.fd = stream, .events = POLLIN};
    if (poll(&readable, 1, PATIENCE_MS) != 1)
        STOP("nothing came after: %.400s", buffer_string(out));
    const ssize_t size = read(stream, buffer_reserve(out, most), most);
    out->size += (size_t)MAX(size, 0);
    return size > 0;
}

const char *stream_read_until(int stream, const char *ending)
{
    struct buffer *text = scope_buffer();
    const size_t size = strlen(ending);
    while (text->size < size || memcmp(text->data + text->size - size, ending, size) != 0)
        if (!read_some(stream, 1, text))
            STOP("the stream ended after: %.400s", buffer_string(text));
    return buffer_string(text);
}

struct bytes stream_read_all(int stream)
{
    struct buffer *all = scope_buffer();
    while (read_some(stream, 64 * KIB, all))
        continue;
    return buffer_bytes(all);
}

const char *stream_finish(int stream)
{
    shutdown(stream, SHUT_WR);
    const char *reply = text_of(stream_read_all(stream));
    close(stream);
    return reply;
}
