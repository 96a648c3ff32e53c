#include "tests/tail/watch.h"

#include "protocol/base/limits.h"
#include "tests/support/trace.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

static void close_socket(void *socket)
{
    close(*(int *)socket);
    free(socket);
}

int watch(const struct server *server, const char *query)
{
    int *tail = NEW(int);
    *tail = stream_connect(server->port);
    scope_keep(tail, close_socket);
    stream_write(*tail, bytes_of(format("GET /v1/tail?%s HTTP/1.0\r\n\r\n", query)));
    assert_contains(stream_read_until(*tail, "\r\n\r\n"), " 200 OK");
    return *tail;
}

const char *watch_events(int tail, size_t count, const char *paths)
{
    struct buffer *lines = scope_buffer();
    for (size_t idle = 0; count > 0;) {
        const struct bytes line = bytes_of(stream_read_until(tail, "\n"));
        if (line.size > 1) {
            buffer_append(lines, line);
            count--;
        } else if (++idle == MAX_KEEP_ALIVES) {
            STOP("only keep-alives came after: %.400s", buffer_string(lines));
        }
    }
    return ndjson_table(buffer_bytes(lines), paths);
}

static bool ends_whole(struct bytes body, bool is_pftrace)
{
    if (!is_pftrace)
        return body.size > 0 && body.data[body.size - 1] == '\n';
    return scan_is_well_formed(body);
}

struct bytes watch_until(int tail, const char *text, bool is_pftrace)
{
    struct buffer *body = scope_buffer();
    bool has_text = false;
    for (int idle = 0; !has_text || !ends_whole(buffer_bytes(body), is_pftrace);) {
        const size_t from = body->size - MIN(body->size, strlen(text));
        struct pollfd readable = {.fd = tail, .events = POLLIN};
        const ssize_t size =
            poll(&readable, 1, PATIENCE_MS) == 1 ? read(tail, buffer_reserve(body, MIB), MIB) : 0;
        idle = size <= 2 ? idle + 1 : 0;
        if (size <= 0 || idle == MAX_KEEP_ALIVES)
            STOP("\"%s\" never came", text);
        body->size += (size_t)size;
        has_text = has_text || memmem(body->data + from, body->size - from, text, strlen(text));
    }
    return buffer_bytes(body);
}

static uint64_t bytes_received(const struct server *server)
{
    const json_t *traces = list_traces(server, "");
    uint64_t total = 0;
    for (size_t i = 0; i < json_array_size(traces); i++)
        total += strtoull(json_at(json_array_get(traces, i), "bytes_received"), NULL, 10);
    return total;
}

void send_resolved(const struct sender *sender, struct bytes packets)
{
    const uint64_t total = bytes_received(sender->server) + packets.size;
    sender_write(sender, packets);
    for (int tries = 0; bytes_received(sender->server) < total;)
        pause_or_fail(&tries, "the packets to be resolved");
}

struct bytes opening(int64_t wall_offset_ns)
{
    return TRACE(format("seq:1 snapshot{clock{id:6 ts:1} clock{id:1 ts:%" PRId64 "} primary:6}",
                        wall_offset_ns + 1),
                 "seq:1 flags:1 track{uuid:1 thread{pid:1 tid:2 name:'main'}}");
}

struct bytes instant(int64_t time, const char *name)
{
    return TRACE(format("seq:1 ts:%" PRId64 " event{type:3 track:1 name:'%s'}", time, name));
}
