/* One upload, whichever way it came in. The loop queues its input, a worker takes the queue to the
 * store in short turns, and the sender hears of progress only once it is durable:
 *
 *     upload_write() -> queued -> feeder -> ticket -> on_durable() ... on_outcome()
 *
 * Everything here runs on the event loop. An upload frees itself once it has ended. */
#pragma once

#include "server/auth/gate.h"
#include "server/loop/tickets.h"
#include "server/metrics.h"
#include "server/upload/feeder.h"

/* What all uploads share. */
struct uploads {
    struct store *store;
    struct pool *pool;
    struct tickets *tickets;
    struct network *network;
    struct gate *gate;
    size_t max_queued_bytes;
    size_t queued_bytes;
    struct list blocked;   /* by the store's pressure */
    struct list throttled; /* by their rate limits */
    uv_timer_t throttle_timer;
    enum store_pressure pressure; /* as last checked */
    bool is_stopping;
};

enum upload_pause {
    PAUSE_NONE,
    PAUSE_BACKLOG, /* input comes faster than workers take it */
    PAUSE_RATE,
    PAUSE_MEMORY,
    PAUSE_DISK,
    PAUSE_FAULT,
};

/* A way in. It sits inside its owner. */
struct sender {
    enum way_in way;
    feeder_offer *offer; /* may be NULL, as may the next */
    /* First with what the store held at the start, then as more becomes durable. */
    void (*on_durable)(struct sender *sender, const struct ingest_status *status);
    /* The sender should stop reading, or may go on. */
    void (*on_pause)(struct sender *sender, enum upload_pause pause);
    /* The last call: the upload is gone after it. It can come before upload_end(). */
    void (*on_outcome)(struct sender *sender, const struct upload_outcome *outcome);
};

struct upload;

/* Copies `request`, whose source is the peer's address if it is empty. `token` may be NULL. Fails
 * if the gate does not admit it. */
struct upload *upload_begin(struct uploads *uploads, struct sender *sender,
                            struct connection *connection, const struct token *token,
                            struct ingest_request request, struct error *error);
void upload_write(struct upload *upload, struct bytes bytes);
/* No more input will come, though what is queued is still stored. `cause` is NULL for a clean end.
 * Any other leaves a partial trace, and is the outcome's error unless it is &connection_lost. Only
 * the first call counts. */
void upload_end(struct upload *upload, const struct error *cause);
/* The sender is gone and must not be called again. */
void upload_detach(struct upload *upload);
/* What the store's pressure means for an upload. */
enum upload_pause uploads_pause(const struct uploads *uploads);
const char *upload_pause_reason(enum upload_pause pause);

/* To be called when the store's pressure may have changed. */
void uploads_check_pressure(struct uploads *uploads);
/* From now on an upload that the store cannot take is cut short. */
void uploads_stop(struct uploads *uploads);
