/* The tails that share a feed. Each event is read, filtered and formatted once for all of them. It
 * belongs to the tails' thread. A zeroed audience is empty. */
#pragma once

#include "storage/tail/follower.h"
#include "storage/tail/recorder.h"

#define AUDIENCE_SEATS 64

struct audience {
    struct tail *tails[AUDIENCE_SEATS];
    seats taken;
    seats filtered;
    MAP(seats) verdicts;        /* of their filters, by a hash of all that a filter looks at */
    struct recording recording; /* a pftrace tail has a feed to itself */
    int64_t gap_ns;             /* the wall time at which its gap began */

    struct event event;
    struct buffer scratch;
};

/* Returns its seat. */
seats audience_add(struct audience *audience, struct tail *tail);
void audience_remove(struct audience *audience, const struct tail *tail);
void audience_free(struct audience *audience);

void audience_deliver(struct audience *audience, struct follower *follower,
                      const struct moment *moment, bool is_late);
/* Counts events that never reached the feed as missed by all. */
void audience_miss(struct audience *audience, uint64_t count, int64_t wall_ns);
/* Writes what waited for room: gaps, and a recorder's context unless `follower` is NULL. */
void audience_catch_up(struct audience *audience, struct follower *follower);
