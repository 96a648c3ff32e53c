/* A live tail: the events of every upload that a selection matches, from now on.
 *
 *     upload -> tap -> batches -> follower -> feed -> audience -> tail
 *
 * A tap copies a trace's records on the upload's own thread, and only while some tail selects the
 * trace. The rest happens on one thread of the store's. A follower holds one trace's state and its
 * waiting records; a feed merges followers by wall time; its audience is the tails that share it.
 * Nothing waits for what comes after it: what does not fit is counted, and reported as a gap.
 *
 * These calls are quick, and any thread may make them. Close every tail before the store. */
#pragma once

#include "protocol/events/filter.h"
#include "storage/store.h"

#define MAX_TAILS 1024
#define MAX_TAIL_DELAY_MS 60000

enum tail_format {
    TAIL_SSE,
    TAIL_NDJSON,
    TAIL_PFTRACE
};

struct tail_options {
    enum tail_format format;
    int64_t delay_ns; /* how long an event waits for earlier ones */
};

/* Sits inside its owner, which must last until tail_close(). */
struct tail_reader {
    /* tail_read() has something new. Called on another thread, and must not call back. */
    void (*wake)(struct tail_reader *reader);
};

struct tail;

/* Copies the selection, and takes the filter's contents. The tail sees all that is uploaded after
 * this returns. */
struct tail *tail_open(struct store *store, const struct selection *selection,
                       struct filter *filter, struct tail_options options,
                       struct tail_reader *reader, struct error *error);
/* Moves whole events or packets into `out`, which must be empty. What was read counts as unsent
 * until the next call. Returns false once the tail has failed and nothing is left. */
bool tail_read(struct tail *tail, struct buffer *out, struct error *error);
void tail_close(struct tail *tail);

/* What may go between two reads and means nothing. */
struct bytes tail_keep_alive(enum tail_format format);
