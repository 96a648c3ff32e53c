/* Pairs ends with begins as Perfetto does: an end closes the innermost open slice of its track
 * whose name and category match, and one that gives neither matches any. Moments come in order of
 * time. */
#pragma once

#include "protocol/events/event.h"
#include "protocol/events/ledger.h"

/* Supplies intervals, which are needed only when a name is spelled in two ways. */
struct interval_source {
    /* NULL for id 0, or after a failure. The result lasts at least until the moment has been
     * handled. */
    const struct interval *(*get)(struct interval_source *source, uint32_t id);
};

/* Zeroed but for its first two members, which are borrowed, it is ready. */
struct pairing {
    struct interval_source *intervals;
    struct directory *directory;
    struct ledger ledger;
    struct entry closed; /* by the last end, and how many open slices were outside it */
    size_t closed_depth;
    const struct account *ended; /* its stack; NULL if there is none, or none any more */
    struct event events[2];
};

/* Returns the entry of the open slice, or NULL if its track is as deep as Perfetto allows. It lasts
 * until the next call. */
struct entry *pairing_begin(struct pairing *pairing, const struct moment *moment,
                            const struct mark *mark);
/* Returns the begin that the end closed, or NULL. It lasts until the next call. */
const struct entry *pairing_end(struct pairing *pairing, const struct moment *moment,
                                const struct mark *mark);
void pairing_free(struct pairing *pairing);
