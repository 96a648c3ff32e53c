/* One TCP connection, beneath every protocol: reading with back-pressure, writing, time limits and
 * closing. Protocols see only bytes, and TLS is in this layer.
 *
 * Everything here runs on the event loop. A connection is freed just after on_closed(), which is
 * never called from within another of these functions. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/list.h"
#include "protocol/tls/tls.h"
#include "server/net/address.h"

#include <uv.h>

#define MAX_WRITE_PARTS 3

struct connection;

/* What a protocol does with its connection. */
struct protocol {
    /* Takes what it can off the front of `input`. The rest is offered again with the next bytes, or
     * when a pause ends. */
    void (*on_input)(struct connection *connection, struct bytes *input);
    /* No more input will be offered, though replies can still be written. `cause` is NULL if the
     * peer closed its side. The protocol must get round to connection_finish(). */
    void (*on_input_end)(struct connection *connection, const struct error *cause);
    /* The last three may be NULL. */
    void (*on_drained)(struct connection *connection); /* the backlog has been written */
    void (*on_tick)(struct connection *connection);    /* each second */
    void (*on_closed)(struct connection *connection);
};

/* What we await from the peer, which decides how long it may take. */
enum awaited {
    AWAIT_NOTHING,
    AWAIT_FIRST_BYTE,
    AWAIT_NEXT_REQUEST,
    AWAIT_HEAD,   /* or a hello; the time runs however many bytes come */
    AWAIT_STREAM, /* each byte starts the time again */
    AWAIT_CLOSE,
};

/* Who is at the other end, and how they came. */
struct peer {
    union address address;
    struct address_text text;
    bool has_tls;
};

struct connection {
    const struct protocol *protocol;
    void *session; /* the protocol's own state */
    struct peer peer;
    size_t session_bytes; /* of unfinished input that the protocol holds, for the memory budget */
    bool is_input_over;   /* read only */

    /* The rest is for this folder alone. */
    struct network *network;
    uv_tcp_t tcp;
    uv_shutdown_t shutdown;
    struct tls *tls;
    struct list link;          /* in the network's lists: all connections, */
    struct list silent_link;   /* those with nothing under way, */
    struct list stranger_link; /* those that have yet to show a token, */
    struct list holding_link;  /* those that hold unfinished input, */
    struct list resumed_link;  /* and those whose pause has just ended */
    struct buffer unread;
    size_t held_bytes;
    uint64_t accepted_ms;
    enum awaited awaited;
    uint64_t since_ms;      /* when the wait began, or a pause ended */
    size_t backlog_bytes;   /* at the last check, */
    uint64_t last_write_ms; /* and when that last changed */
    bool is_paused;
    bool has_peer_closed;
    bool is_finishing;
    bool is_output_over;
};

/* Causes that a protocol may recognise by their address. */
extern const struct error connection_lost;
extern const struct error server_stopping;

/* From within on_input(): takes `input` as the start of a handshake. The protocol then gets what
 * comes through TLS, from its first byte. The network must have a certificate. */
void connection_start_tls(struct connection *connection, struct bytes *input);
/* Frees it from the limits on strangers. */
void connection_trust(struct connection *connection);
void connection_await(struct connection *connection, enum awaited awaited);
/* While paused nothing is read, and no time counts against the peer. */
void connection_pause(struct connection *connection, bool is_paused);
/* Calls on_input_end(), unless the input has ended already. */
void connection_end_input(struct connection *connection, const struct error *cause);

/* Copies what the socket will not take at once. Does nothing once the connection is ending. */
void connection_write(struct connection *connection, struct bytes bytes);
void connection_write_parts(struct connection *connection, const struct bytes *parts, size_t count);
bool connection_has_backlog(const struct connection *connection);
/* How long the peer has taken none of the backlog. */
uint64_t connection_stall_ms(struct connection *connection);
/* From now on any end but connection_finish() reaches the peer as a reset, even a crash. */
void connection_reset_unless_finished(struct connection *connection);

/* Sends what was written and closes. Meanwhile it discards input, because closing with input unread
 * sends a reset, which can destroy our last words. Only on_closed() is called after either. */
void connection_finish(struct connection *connection);
void connection_close(struct connection *connection);

/* For the network. */
void connection_accept(struct network *network);
void connection_resume(struct connection *connection);
void connection_check_time(struct connection *connection);
