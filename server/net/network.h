/* The listening socket, and what its connections share: one read buffer, one timer, and the limits
 * that keep idle or stalled peers from costing anyone else. Runs on the event loop. */
#pragma once

#include "protocol/base/limits.h"
#include "server/net/connection.h"

#define NETWORK_CHECK_MS 1000

struct network_limits {
    size_t connections; /* further ones wait in the kernel's queue */
    size_t held_bytes;  /* of unfinished heads and frames */
    uint64_t idle_ms;
};

/* Connections with unfinished input, least recently active first. */
struct holders {
    struct list list;
    size_t bytes;
    size_t max_bytes;
};

struct network {
    /* The owner sets these before network_init(). */
    struct network_limits limits;
    const struct protocol *first_protocol; /* what a new connection starts with */
    void *first_session;
    const bool *needs_tokens; /* then a newcomer is a stranger until connection_trust() */
    const struct subnets *bare_networks; /* whose peers are never strangers */

    /* And these at any time. */
    SSL_CTX *certificate; /* or NULL */
    bool is_congested;    /* set while too much input is queued, to make each read small */

    /* The rest is for this folder alone. */
    uv_tcp_t listener;
    uv_timer_t timer;
    uv_idle_t next_turn;
    struct list connections;
    struct list silent;    /* longest first */
    struct list strangers; /* oldest first */
    struct holders holding;
    struct holders holding_strangers; /* apart, so that they cannot crowd the others out */
    struct list resumed;
    size_t connection_count;
    size_t silent_count;
    size_t stranger_count;
    bool is_accept_due;
    bool has_logged_full;
    bool is_stopping;
    uint64_t stop_deadline_ms;
    struct buffer tls_plain;
    struct buffer tls_wire;
    char read_buffer[256 * KIB];
};

void network_init(struct network *network, uv_loop_t *loop);
/* Fills in the port if it was 0. */
bool network_listen(struct network *network, union address *address, struct error *error);
/* Stops listening and ends all input. Replies have a few seconds to finish, or none if this is
 * called again. The network keeps the loop alive until its last connection has closed. */
void network_stop(struct network *network);
/* With no connection left. The loop must then run again, to close the network's handles. */
void network_close(struct network *network);

/* For connections. */
uv_buf_t network_read_buffer(struct network *network);
void network_set_silent(struct connection *connection, bool is_silent);
void network_resume_soon(struct connection *connection);
void network_limit_held(struct holders *holders);
void network_accept_soon(struct network *network);
void network_forget(struct connection *connection);
