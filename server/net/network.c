#include "server/net/network.h"

#include "protocol/base/limit_hits.h"
#include "server/log.h"

#define MAX_SILENT_CONNECTIONS 16384
#define MAX_STRANGERS 1024
#define STRANGER_GRACE_MS 2000 /* a handshake and a hello, on a poor link */
#define STRANGERS_SHARE 8      /* of the memory for unfinished input */
#define CONGESTED_READ_BYTES (8 * KIB)
#define STOP_GRACE_MS 5000
#define STOPPING_CHECK_MS 50

static void log_full(struct network *network, const char *cause, const char *consequence)
{
    if (!network->has_logged_full)
        log_line(LOG_WARNING, "%s: %zu connections are open, so %s", cause,
                 network->connection_count, consequence);
    network->has_logged_full = true;
}

static void report_limit(struct network *network, enum limit limit, const char *consequence)
{
    limit_hit(limit);
    log_full(network, limit_name(limit), consequence);
}

static struct connection *longest_silent(struct network *network)
{
    return CONTAINER_OF(network->silent.next, struct connection, silent_link);
}

static void close_longest_silent(struct network *network)
{
    report_limit(network, LIMIT_SILENT_CONNECTIONS, "those silent for longest are being closed");
    connection_close(longest_silent(network));
}

static bool has_room(const struct network *network)
{
    return network->connection_count < network->limits.connections &&
           network->stranger_count < MAX_STRANGERS;
}

/* One that has only just come is spared: we may simply not have read it yet. */
static void make_room(struct network *network)
{
    const uint64_t now_ms = uv_now(network->timer.loop);
    if (network->stranger_count >= MAX_STRANGERS) {
        struct connection *oldest =
            CONTAINER_OF(network->strangers.next, struct connection, stranger_link);
        report_limit(network, LIMIT_STRANGERS, "new ones wait for those that have shown no token");
        if (now_ms - oldest->accepted_ms >= STRANGER_GRACE_MS)
            connection_close(oldest);
    } else if (network->silent_count > 0 &&
               now_ms - longest_silent(network)->since_ms >= NETWORK_CHECK_MS) {
        close_longest_silent(network);
    } else {
        report_limit(network, LIMIT_CONNECTIONS,
                     "new ones must wait; raise the limit on open files");
    }
}

static void accept_if_due(struct network *network)
{
    if (network->is_accept_due && has_room(network)) {
        network->is_accept_due = false;
        connection_accept(network);
    }
}

static void on_connection(uv_stream_t *listener, int status)
{
    struct network *network = CONTAINER_OF(listener, struct network, listener);
    if (status < 0) {
        log_full(network, uv_strerror(status), "a new one was refused");
    } else if (!has_room(network)) {
        network->is_accept_due = true; /* libuv offers no other until this one is accepted */
        make_room(network);
    } else {
        if (network->silent_count >= MAX_SILENT_CONNECTIONS)
            close_longest_silent(network);
        connection_accept(network);
    }
}

/* The timer is the only thing that visits every connection. */
static void check_times(uv_timer_t *timer)
{
    struct network *network = CONTAINER_OF(timer, struct network, timer);
    const bool is_over = network->is_stopping && uv_now(timer->loop) >= network->stop_deadline_ms;
    network->has_logged_full = false;
    if (network->is_accept_due && !has_room(network))
        make_room(network);
    LIST_EACH (link, &network->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (is_over)
            connection_close(connection);
        else
            connection_check_time(connection);
    }
}

void network_forget(struct connection *connection)
{
    struct network *network = connection->network;
    list_remove(&connection->link);
    network->connection_count--;
    if (network->is_stopping && network->connection_count == 0)
        uv_timer_stop(&network->timer);
    accept_if_due(network);
}

void network_set_silent(struct connection *connection, bool is_silent)
{
    struct network *network = connection->network;
    network->silent_count -= !list_is_empty(&connection->silent_link);
    network->silent_count += is_silent;
    if (is_silent)
        list_append(&network->silent, &connection->silent_link);
    else
        list_remove(&connection->silent_link);
}

/* Waiting for room could never end, as stalled senders do not finish their frames. */
void network_limit_held(struct holders *holders)
{
    static const struct error cause = {
        ERROR_UNAVAILABLE,
        "max_held_bytes: memory for unfinished input ran out, and this had waited longest"};
    while (holders->bytes > holders->max_bytes) {
        limit_hit(LIMIT_HELD_BYTES);
        connection_end_input(CONTAINER_OF(holders->list.next, struct connection, holding_link),
                             &cause);
    }
}

uv_buf_t network_read_buffer(struct network *network)
{
    return (uv_buf_t){.base = network->read_buffer,
                      .len = network->is_congested ? CONGESTED_READ_BYTES
                                                   : sizeof network->read_buffer};
}

static void resume_due(uv_idle_t *handle)
{
    struct network *network = CONTAINER_OF(handle, struct network, next_turn);
    struct list due; /* those resumed meanwhile wait for the next turn */
    list_init(&due);
    LIST_EACH (link, &network->resumed)
        list_append(&due, link);
    uv_idle_stop(handle);
    accept_if_due(network);
    while (!list_is_empty(&due)) {
        struct connection *connection = CONTAINER_OF(due.next, struct connection, resumed_link);
        list_remove(&connection->resumed_link);
        connection_resume(connection);
    }
}

void network_resume_soon(struct connection *connection)
{
    list_append(&connection->network->resumed, &connection->resumed_link);
    uv_idle_start(&connection->network->next_turn, resume_due);
}

void network_accept_soon(struct network *network)
{
    if (network->is_accept_due)
        uv_idle_start(&network->next_turn, resume_due);
}

void network_init(struct network *network, uv_loop_t *loop)
{
    list_init(&network->connections);
    list_init(&network->silent);
    list_init(&network->strangers);
    list_init(&network->holding.list);
    list_init(&network->holding_strangers.list);
    network->holding.max_bytes = network->limits.held_bytes;
    network->holding_strangers.max_bytes = network->limits.held_bytes / STRANGERS_SHARE;
    list_init(&network->resumed);
    uv_tcp_init(loop, &network->listener);
    uv_idle_init(loop, &network->next_turn);
    uv_timer_init(loop, &network->timer);
    uv_timer_start(&network->timer, check_times, NETWORK_CHECK_MS, NETWORK_CHECK_MS);
    uv_unref((uv_handle_t *)&network->timer);
}

bool network_listen(struct network *network, union address *address, struct error *error)
{
    int size = sizeof *address;
    int status = uv_tcp_bind(&network->listener, &address->any, 0);
    if (status == 0)
        status = uv_listen((uv_stream_t *)&network->listener, SOMAXCONN, on_connection);
    if (status == 0)
        status = uv_tcp_getsockname(&network->listener, &address->any, &size);
    return status == 0 || FAIL(error, ERROR_UNAVAILABLE, "cannot listen on %s: %s",
                               address_format(address).whole, uv_strerror(status));
}

void network_stop(struct network *network)
{
    if (network->is_stopping) {
        network->stop_deadline_ms = 0;
        return;
    }
    network->is_stopping = true;
    network->is_accept_due = false;
    network->stop_deadline_ms = uv_now(network->timer.loop) + STOP_GRACE_MS;
    uv_close((uv_handle_t *)&network->listener, NULL);
    uv_timer_start(&network->timer, check_times, STOPPING_CHECK_MS, STOPPING_CHECK_MS);
    /* A connection that neither reads nor writes does not keep the loop alive by itself. */
    if (network->connection_count > 0)
        uv_ref((uv_handle_t *)&network->timer);
    LIST_EACH (link, &network->connections)
        connection_end_input(CONTAINER_OF(link, struct connection, link), &server_stopping);
}

void network_close(struct network *network)
{
    if (!network->is_stopping)
        uv_close((uv_handle_t *)&network->listener, NULL);
    uv_close((uv_handle_t *)&network->timer, NULL);
    uv_close((uv_handle_t *)&network->next_turn, NULL);
    buffer_free(&network->tls_plain);
    buffer_free(&network->tls_wire);
}
