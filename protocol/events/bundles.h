/* Opening ftrace and log bundles: merging their events by time, and bundling some of them again. */
#pragma once

#include "protocol/base/heap.h"
#include "protocol/events/moment.h"

/* A copy of a RECORD_BUNDLE. It is opened only when its first event is due. */
struct bundle {
    struct heap_node node;
    struct record record;
    struct buffer storage;
    struct buffer shell; /* the payload's fields other than events */
    uint64_t origin;     /* the pusher's own */
    uint32_t cpu;
    bool is_open;
    ARRAY(struct bundled) events; /* in order of time; none if it is of another kind */
    size_t next;
};

/* A zeroed queue is empty. */
struct bundle_queue {
    struct heap heap;
    size_t memory;
    bool skips_wakings; /* for a reader that has no use for them */
};

/* `arrival` orders bundles whose events have equal times. */
void bundle_queue_push(struct bundle_queue *queue, const struct record *record, uint64_t arrival,
                       uint64_t origin);

/* The bundle with the earliest moment, or NULL. A bundle with no events is one moment. */
struct bundle *bundle_queue_top(struct bundle_queue *queue);
struct moment bundle_moment(struct bundle *bundle);
static inline bool bundle_is_at_last(const struct bundle *bundle)
{
    return bundle->next + 1 >= bundle->events.count;
}
/* Moves past the top bundle's moment, and frees the bundle if that was its last. */
void bundle_queue_advance(struct bundle_queue *queue);
void bundle_queue_free(struct bundle_queue *queue);

/* The moment of a record from moment_isolate(). It lasts as long as `queue`, which starts empty. */
struct moment bundle_queue_reopen(struct bundle_queue *queue, const struct record *record);

/* Whether a record is of a kind whose events can be taken apart. */
bool bundle_can_be_cut(const struct record *record);

/* Makes a record of the kept ones among `events`, which are from the open `bundle`, in `storage`.
 */
struct record bundle_write(const struct bundle *bundle, const struct bundled *events, size_t count,
                           struct buffer *storage);
