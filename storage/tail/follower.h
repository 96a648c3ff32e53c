/* One trace as a feed sees it: what it has defined, and its moments that wait for their turn, in
 * order of time. It belongs to the tails' thread. */
#pragma once

#include "protocol/events/bundles.h"
#include "protocol/events/pairing.h"
#include "protocol/output/json_event.h"
#include "storage/read/wall_time.h"
#include "storage/tail/hub.h"

struct live_interval;
struct recorder;

/* A set of an audience's tails: a bit for each seat. */
typedef uint64_t seats;

struct open_slice {
    seats wanted; /* who its begin was for, and who got it */
    seats sent;
    uint32_t interval;
};

struct follower {
    struct heap_node node; /* in its feed, at the wall time of its next moment */
    struct hub *hub;
    struct recorder *recorder; /* owned; NULL unless the feed's format is pftrace */
    StoredTrace *trace;        /* as of its last batch */
    struct json_origin origin; /* also has the wall offset */
    enum wall_origin wall_origin;
    int64_t released_ns; /* the latest trace time that it has given, or INT64_MIN */

    struct directory directory;
    struct interval_source intervals;
    struct pairing pairing;
    MAP(struct open_slice) open_slices; /* by their entries' arrival */

    /* The rest is for follower.c alone. */
    MAP(struct live_interval *) live; /* by id */
    MAP(uint32_t) current;            /* interval ids, by machine and sequence */
    struct heap runs;
    struct bundle_queue bundles;
    uint64_t arrivals;
    struct record record;
    size_t interval_bytes;
    size_t memory; /* as last added to the store's total */
};

/* Takes the recorder, which may be NULL. */
struct follower *follower_new(struct hub *hub, struct recorder *recorder);
void follower_free(struct follower *follower);

bool follower_recall(struct follower *follower, struct past *past, struct error *error);
/* Takes on the trace's latest description, and with it perhaps another wall offset. */
void follower_describe(struct follower *follower, const StoredTrace *trace);
/* Learns the batch's definitions, and holds its moments unless `last_ns` is NULL; that is raised to
 * the latest of their times. Fails if the trace's state has outgrown the memory for reads. */
bool follower_take(struct follower *follower, struct batch *batch, int64_t *last_ns,
                   struct error *error);

/* The earliest moment, which lasts until the follower changes; false if it holds none. */
bool follower_peek(struct follower *follower, struct moment *moment);
void follower_advance(struct follower *follower, const struct moment *moment);

/* NULL if the slice's track is too deep. */
struct open_slice *follower_begin_slice(struct follower *follower, const struct moment *moment,
                                        const struct mark *mark);
/* Returns false if the end closes no slice that the follower saw begin. */
bool follower_end_slice(struct follower *follower, const struct moment *moment,
                        const struct mark *mark, struct open_slice *closed);
