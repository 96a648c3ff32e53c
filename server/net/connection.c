#include "server/net/connection.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/memory.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/net/network.h"

#include <assert.h>

#define KEEP_ALIVE_PROBE_SECONDS 60
#define MAX_HEAD_MS (MAX_HEAD_SECONDS * UINT64_C(1000))
#define MAX_NEXT_REQUEST_MS 75000
#define MAX_WRITE_STALL_MS 60000
#define MAX_LINGER_MS 10000
#define STOPPING_LINGER_MS 200

const struct error connection_lost = {ERROR_UNAVAILABLE, "the connection was lost"};
const struct error server_stopping = {ERROR_UNAVAILABLE, "the server is shutting down"};

struct write {
    uv_write_t request;
    struct buffer bytes;
};

static uv_stream_t *stream_of(struct connection *connection)
{
    return (uv_stream_t *)&connection->tcp;
}

static bool is_closing(const struct connection *connection)
{
    return uv_is_closing((const uv_handle_t *)&connection->tcp);
}

static uint64_t now_ms(const struct connection *connection)
{
    return uv_now(connection->tcp.loop);
}

static bool is_stranger(const struct connection *connection)
{
    return !list_is_empty(&connection->stranger_link);
}

static struct holders *holders_of(const struct connection *connection)
{
    struct network *network = connection->network;
    return is_stranger(connection) ? &network->holding_strangers : &network->holding;
}

/* Brings the network's account up to date, with this connection as the latest to be active. */
static void count_held(struct connection *connection)
{
    struct holders *holders = holders_of(connection);
    const size_t held =
        connection->is_input_over ? 0 : connection->unread.capacity + connection->session_bytes;
    holders->bytes += held - connection->held_bytes;
    connection->held_bytes = held;
    if (held > 0)
        list_append(&holders->list, &connection->holding_link);
    else
        list_remove(&connection->holding_link);
}

void connection_trust(struct connection *connection)
{
    if (!is_stranger(connection))
        return;
    holders_of(connection)->bytes -= connection->held_bytes;
    connection->held_bytes = 0;
    list_remove(&connection->stranger_link);
    connection->network->stranger_count--;
    count_held(connection);
    network_accept_soon(connection->network);
}

static void stop_input(struct connection *connection)
{
    connection->is_input_over = true;
    connection_await(connection, AWAIT_NOTHING);
    list_remove(&connection->resumed_link);
    count_held(connection);
}

static void write_wire(struct connection *connection, const struct bytes *parts, size_t count);

static void flush_tls(struct connection *connection)
{
    struct buffer *wire = &connection->network->tls_wire;
    const struct bytes bytes = buffer_bytes(wire);
    wire->size = 0;
    if (bytes.size > 0)
        write_wire(connection, &bytes, 1);
}

/* Returns the plain bytes, which last until the next call on any connection. */
static struct bytes decrypt(struct connection *connection, struct bytes received)
{
    struct network *network = connection->network;
    struct error error;
    network->tls_plain.size = 0;
    const bool was_established = tls_is_established(connection->tls);
    const bool ok =
        tls_receive(connection->tls, received, &network->tls_plain, &network->tls_wire, &error);
    flush_tls(connection);
    if (!ok) {
        log_line(LOG_WARNING, "%s: %s", connection->peer.text.whole, error.message);
        connection_close(connection);
    } else if (!was_established && tls_is_established(connection->tls)) {
        connection_await(connection, AWAIT_FIRST_BYTE); /* a recorder may now stay silent */
    }
    return buffer_bytes(&network->tls_plain);
}

void connection_start_tls(struct connection *connection, struct bytes *input)
{
    SSL *ssl = memory_require(SSL_new(connection->network->certificate));
    SSL_set_accept_state(ssl);
    connection->tls = tls_new(ssl);
    connection->peer.has_tls = true;
    *input = decrypt(connection, *input);
}

/* `input` lies in a buffer of the network's, or is all of `unread`. */
static void offer(struct connection *connection, struct bytes input)
{
    struct buffer unread = {0}; /* moved aside, since ending the input frees the connection's */
    buffer_swap(&unread, &connection->unread);
    connection->protocol->on_input(connection, &input);
    if (!connection->is_input_over && unread.size > 0 && input.data == unread.data)
        buffer_swap(&unread, &connection->unread);
    else if (!connection->is_input_over)
        buffer_append(&connection->unread, input);
    buffer_free(&unread);
    count_held(connection);
    network_limit_held(holders_of(connection));
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    *buffer = network_read_buffer(CONTAINER_OF(handle, struct connection, tcp)->network);
}

/* A pause puts it off, as it does the end of a TCP stream, since input may be left unread. */
static void notice_tls_end(struct connection *connection)
{
    if (connection->tls && tls_has_ended(connection->tls) && !connection->is_paused)
        connection_end_input(connection, NULL);
}

static void receive(struct connection *connection, struct bytes input)
{
    if (connection->awaited == AWAIT_STREAM)
        connection->since_ms = now_ms(connection);
    if (connection->tls)
        input = decrypt(connection, input);
    if (input.size > 0 && !connection->is_input_over) {
        if (connection->unread.size > 0) {
            buffer_append(&connection->unread, input);
            input = buffer_bytes(&connection->unread);
        }
        offer(connection, input);
    }
    notice_tls_end(connection);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct connection *connection = CONTAINER_OF(stream, struct connection, tcp);
    if (size == UV_EOF && !connection->is_output_over) {
        connection->has_peer_closed = true;
        connection_end_input(connection, connection->tls ? &connection_lost : NULL);
    } else if (size < 0) {
        connection_close(connection);
    } else if (size > 0 && !connection->is_input_over) {
        metrics.received_bytes += (uint64_t)size;
        receive(connection, (struct bytes){(const uint8_t *)buffer->base, (size_t)size});
    }
}

static void start_reading(struct connection *connection)
{
    const int status = uv_read_start(stream_of(connection), lend_buffer, on_read);
    if (status < 0 && status != UV_EALREADY)
        connection_close(connection);
}

void connection_accept(struct network *network)
{
    struct connection *connection = NEW(struct connection);
    connection->network = network;
    connection->protocol = network->first_protocol;
    connection->session = network->first_session;
    list_init(&connection->link);
    list_init(&connection->silent_link);
    list_init(&connection->stranger_link);
    list_init(&connection->holding_link);
    list_init(&connection->resumed_link);
    list_append(&network->connections, &connection->link);
    network->connection_count++;
    uv_tcp_init(network->listener.loop, &connection->tcp);

    struct peer *peer = &connection->peer;
    int peer_size = sizeof peer->address;
    if (uv_accept((uv_stream_t *)&network->listener, stream_of(connection)) < 0 ||
        uv_tcp_getpeername(&connection->tcp, &peer->address.any, &peer_size) < 0) {
        connection_close(connection);
        return;
    }
    peer->text = address_format(&peer->address);
    connection->accepted_ms = now_ms(connection);
    if (*network->needs_tokens && !subnets_contain(network->bare_networks, &peer->address)) {
        list_append(&network->strangers, &connection->stranger_link);
        network->stranger_count++;
    }
    uv_tcp_nodelay(&connection->tcp, true);
    uv_tcp_keepalive(&connection->tcp, true, KEEP_ALIVE_PROBE_SECONDS);
    connection_await(connection, AWAIT_FIRST_BYTE);
    start_reading(connection);
}

void connection_await(struct connection *connection, enum awaited awaited)
{
    if (awaited == connection->awaited || connection->is_finishing ||
        (connection->is_input_over && awaited != AWAIT_NOTHING))
        return;
    connection->awaited = awaited;
    connection->since_ms = now_ms(connection);
    network_set_silent(connection, awaited == AWAIT_FIRST_BYTE || awaited == AWAIT_NEXT_REQUEST);
}

void connection_pause(struct connection *connection, bool is_paused)
{
    if (is_paused == connection->is_paused || connection->is_input_over)
        return;
    connection->is_paused = is_paused;
    connection->since_ms = now_ms(connection);
    if (is_paused) {
        uv_read_stop(stream_of(connection));
        list_remove(&connection->resumed_link);
    } else {
        network_resume_soon(connection);
    }
}

void connection_resume(struct connection *connection)
{
    if (connection->unread.size > 0)
        offer(connection, buffer_bytes(&connection->unread));
    notice_tls_end(connection);
    if (!connection->is_paused && !connection->is_input_over &&
        list_is_empty(&connection->resumed_link))
        start_reading(connection);
}

void connection_end_input(struct connection *connection, const struct error *cause)
{
    if (connection->is_input_over)
        return;
    stop_input(connection);
    uv_read_stop(stream_of(connection));
    connection->protocol->on_input_end(connection, cause);
    buffer_free(&connection->unread);
}

static void free_write(struct write *write)
{
    buffer_free(&write->bytes);
    free(write);
}

static void on_written(uv_write_t *request, int status)
{
    struct connection *connection = CONTAINER_OF(request->handle, struct connection, tcp);
    free_write(CONTAINER_OF(request, struct write, request));
    if (status < 0)
        connection_close(connection);
    else if (!connection_has_backlog(connection) && !connection->is_finishing &&
             !is_closing(connection) && connection->protocol->on_drained)
        connection->protocol->on_drained(connection);
}

static void write_later(struct connection *connection, struct write *write)
{
    const uv_buf_t buffer = {.base = (char *)write->bytes.data, .len = write->bytes.size};
    if (!connection_has_backlog(connection))
        connection->last_write_ms = now_ms(connection);
    if (uv_write(&write->request, stream_of(connection), &buffer, 1, on_written) < 0) {
        free_write(write);
        connection_close(connection);
    }
}

static void write_wire(struct connection *connection, const struct bytes *parts, size_t count)
{
    uv_buf_t buffers[MAX_WRITE_PARTS];
    assert(count <= MAX_WRITE_PARTS);
    if (connection->is_finishing || is_closing(connection))
        return;
    for (size_t i = 0; i < count; i++) {
        buffers[i] = (uv_buf_t){.base = (char *)parts[i].data, .len = parts[i].size};
        metrics.sent_bytes += parts[i].size;
    }
    const int status = uv_try_write(stream_of(connection), buffers, (unsigned)count);
    if (status < 0 && status != UV_EAGAIN) {
        connection_close(connection);
        return;
    }
    size_t written = (size_t)MAX(status, 0);
    struct buffer rest = {0};
    for (size_t i = 0; i < count; i++) {
        struct bytes part = parts[i];
        written -= bytes_take(&part, written).size;
        buffer_append(&rest, part);
    }
    if (rest.size > 0) {
        struct write *write = NEW(struct write);
        write->bytes = rest;
        write_later(connection, write);
    }
}

void connection_write_parts(struct connection *connection, const struct bytes *parts, size_t count)
{
    if (!connection->tls) {
        write_wire(connection, parts, count);
    } else if (!connection->is_finishing) {
        for (size_t i = 0; i < count; i++)
            tls_send(connection->tls, parts[i], &connection->network->tls_wire);
        flush_tls(connection);
    }
}

void connection_write(struct connection *connection, struct bytes bytes)
{
    if (bytes.size > 0)
        connection_write_parts(connection, &bytes, 1);
}

bool connection_has_backlog(const struct connection *connection)
{
    return connection->tcp.write_queue_size > 0;
}

static void set_reset_on_close(struct connection *connection, bool is_on)
{
    const struct linger linger = {.l_onoff = is_on, .l_linger = 0};
    uv_os_fd_t descriptor = -1;
    if (uv_fileno((uv_handle_t *)&connection->tcp, &descriptor) == 0)
        setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

void connection_reset_unless_finished(struct connection *connection)
{
    set_reset_on_close(connection, true);
}

static void on_shutdown(uv_shutdown_t *request, int status)
{
    struct connection *connection = CONTAINER_OF(request, struct connection, shutdown);
    connection->is_output_over = true;
    connection->awaited = AWAIT_CLOSE;
    connection->since_ms = now_ms(connection);
    if (status == 0)
        set_reset_on_close(connection, false);
    if (status < 0 || connection->has_peer_closed)
        connection_close(connection);
}

void connection_finish(struct connection *connection)
{
    if (connection->tls && !connection->is_finishing) {
        tls_send_end(connection->tls, &connection->network->tls_wire);
        flush_tls(connection);
    }
    if (connection->is_finishing || is_closing(connection))
        return;
    stop_input(connection);
    buffer_free(&connection->unread);
    connection->is_finishing = true;
    if (uv_shutdown(&connection->shutdown, stream_of(connection), on_shutdown) < 0)
        connection_close(connection);
    else if (!connection->has_peer_closed)
        start_reading(connection);
}

static void on_close(uv_handle_t *handle)
{
    struct connection *connection = CONTAINER_OF(handle, struct connection, tcp);
    if (connection->protocol->on_closed)
        connection->protocol->on_closed(connection);
    network_forget(connection);
    tls_free(connection->tls);
    buffer_free(&connection->unread);
    free(connection);
}

void connection_close(struct connection *connection)
{
    if (is_closing(connection))
        return;
    stop_input(connection);
    connection_trust(connection); /* to give up its place */
    uv_close((uv_handle_t *)&connection->tcp, on_close);
}

uint64_t connection_stall_ms(struct connection *connection)
{
    if (connection->backlog_bytes != connection->tcp.write_queue_size)
        connection->last_write_ms = now_ms(connection);
    connection->backlog_bytes = connection->tcp.write_queue_size;
    return connection_has_backlog(connection) ? now_ms(connection) - connection->last_write_ms : 0;
}

static uint64_t patience_ms(const struct connection *connection)
{
    switch (connection->awaited) {
    case AWAIT_FIRST_BYTE:
        return is_stranger(connection) ? MAX_HEAD_MS : connection->network->limits.idle_ms;
    case AWAIT_STREAM:
        return connection->network->limits.idle_ms;
    case AWAIT_NEXT_REQUEST:
        return MAX_NEXT_REQUEST_MS;
    case AWAIT_HEAD:
        return MAX_HEAD_MS;
    case AWAIT_CLOSE:
        return connection->network->is_stopping ? STOPPING_LINGER_MS : MAX_LINGER_MS;
    default:
        return UINT64_MAX;
    }
}

static void time_out(struct connection *connection)
{
    const unsigned long long seconds = patience_ms(connection) / 1000;
    struct error cause;
    if (connection->awaited != AWAIT_NEXT_REQUEST) /* that is how a kept connection usually ends */
        limit_hit(connection->awaited == AWAIT_HEAD ? LIMIT_HEAD_SECONDS : LIMIT_IDLE_TIMEOUT);
    if (connection->awaited == AWAIT_HEAD)
        error_set(&cause, ERROR_TIMEOUT, "max_head_seconds: the request took over %llu s to arrive",
                  seconds);
    else
        error_set(&cause, ERROR_TIMEOUT, "idle_timeout: nothing arrived for %llu s", seconds);
    connection_end_input(connection, &cause);
}

void connection_check_time(struct connection *connection)
{
    const uint64_t waited_ms = now_ms(connection) - connection->since_ms;
    const bool is_paused = connection->is_paused && !connection->is_input_over;
    if (is_closing(connection))
        return;
    if (connection_stall_ms(connection) >= MAX_WRITE_STALL_MS) {
        limit_hit(LIMIT_WRITE_STALL);
        log_line(LOG_WARNING, "%s: max_write_stall: the peer read nothing for %d s",
                 connection->peer.text.whole, MAX_WRITE_STALL_MS / 1000);
        connection_close(connection);
    } else if (waited_ms >= patience_ms(connection) && !is_paused) {
        if (connection->awaited == AWAIT_CLOSE)
            connection_close(connection);
        else
            time_out(connection);
    } else if (connection->protocol->on_tick && !connection->is_finishing) {
        connection->protocol->on_tick(connection);
    }
}
