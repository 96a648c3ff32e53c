/* Runs a cursor on a thread of its own, so that one long read can use a second core: decoding
 * pages, merging them and finding each event's fields take a third of its time. */
#pragma once

#include "protocol/events/marks.h"
#include "storage/read/cursor.h"

#define LOOKAHEAD_SLACK_BYTES (2 * KIB) /* after each batch */
#define LOOKAHEAD_RECORD_LINES 6        /* of the cache, that most records take */

struct lookahead;

struct foreseen {
    struct position position;
    const struct foreseen *next; /* in its batch */
    bool has_mark;
    struct mark mark;           /* its first */
    struct track_fields fields; /* of a track event, and only as far as track_fields_size() */
};

/* Takes the pages of a cursor that has not started. Returns NULL, and leaves them, if they are too
 * few to be worth a thread, or if other traces or other reads need the memory. Failures and
 * memory are reported to the cursor's snapshot and workspace, as if it had read the pages. */
struct lookahead *lookahead_start(struct cursor *cursor);
/* Takes NULL too. */
void lookahead_stop(struct lookahead *lookahead);

/* Waits for a batch, which lasts until the next call, and returns its first record. NULL at the
 * end. */
const struct foreseen *lookahead_next_batch(struct lookahead *lookahead);

/* The ring is larger than a core's cache, and the other core touched it last. */
static inline void lookahead_prefetch(const uint8_t *at)
{
    for (size_t line = 0; line < LOOKAHEAD_RECORD_LINES; line++)
        __builtin_prefetch(at + LOOKAHEAD_SLACK_BYTES - 64 * line);
}

static inline const struct foreseen *lookahead_after(struct lookahead *lookahead,
                                                     const struct foreseen *last)
{
    if (!last->next)
        return lookahead_next_batch(lookahead);
    lookahead_prefetch((const uint8_t *)last->next);
    return last->next;
}
