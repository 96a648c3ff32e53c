/* What the uploads, the readers and the tails' thread share. Its lock is taken after all others. */
#pragma once

#include "storage/read/snapshot.h"
#include "storage/tail/tail.h"

/* The shares of options.memory_bytes: for records on their way, and again for unsent output. */
#define TAIL_SHARE(store) ((store)->options.memory_bytes / 8)

/* The records that one piece of an upload gave. Every feed that follows the trace shares it. */
struct batch {
    size_t references;
    struct buffer rows; /* each written as if it were the first, so that it reads alone */
    uint64_t missed;    /* events that were left out for lack of memory */
    int64_t arrival_ns;
    StoredTrace *trace; /* as it was afterwards */
};

static inline size_t batch_memory(const struct batch *batch)
{
    return batch->rows.capacity + 2 * KIB; /* with its description */
}

/* What a trace had defined before a feed began to follow it. */
struct past {
    struct snapshot *snapshot; /* taken, not yet loaded; NULL if nothing had been uploaded */
    ARRAY(uint32_t) intervals; /* those that no clear had ended */
    struct error failure;
};

/* A feed gets a trace's past, then its batches, and then a message with neither. */
struct message {
    uint64_t feed;
    uint64_t subscription;
    struct past *past;
    struct batch *batch;
};

struct messages {
    ARRAY(struct message) all;
};

struct tail {
    struct hub *hub; /* these five do not change */
    struct feed *feed;
    struct tail_reader *reader;
    enum tail_format format;
    struct filter filter;

    struct list link; /* guarded by the hub's lock */
    struct buffer unread;
    size_t unsent_bytes;     /* those, and what was last read */
    int64_t unsent_since_ns; /* or since the reader last showed progress */
    bool awaits_room;        /* to tell of a gap */
    bool is_closed;
    struct error failure;

    bool is_seated; /* the thread's own */
    struct buffer staged;
    size_t room; /* events are missed once `staged` has this size */
    uint64_t missed;
};

struct hub {
    struct trace_observer observer;
    struct store *store;
    atomic_uint_fast64_t generation; /* rises when `feeds` changes */
    atomic_size_t queued_bytes;

    pthread_mutex_t lock; /* guards these: */
    pthread_cond_t changed;
    bool has_work;
    bool is_deaf; /* the thread is waiting only for the time */
    bool is_stopping;
    bool is_started;
    struct list tails;
    size_t tail_count;
    size_t unsent_bytes;
    MAP(struct feed *) feeds; /* by id */
    uint64_t last_id;         /* of a feed or a subscription */
    struct messages messages;

    pthread_t thread;
};

/* For the store. Its traces are freed after the hub has stopped, and before the hub is. */
struct hub *hub_new(struct store *store);
void hub_stop(struct hub *hub);
void hub_free(struct hub *hub);

static inline struct hub *hub_of(const struct store *store)
{
    return CONTAINER_OF(store->observer, struct hub, observer);
}

/* Needs the lock. */
static inline void hub_wake(struct hub *hub)
{
    hub->has_work = true;
    if (!hub->is_deaf)
        pthread_cond_signal(&hub->changed);
}

/* tap.c */
extern const struct trace_observer tap_observer;
/* These two are for the tails' thread. */
void batch_release(struct hub *hub, struct batch *batch);
void past_free(struct past *past);
