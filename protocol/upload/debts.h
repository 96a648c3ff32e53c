/* What dropped packets owe to later ones. Timestamps on an incremental clock, legacy times and
 * incremental counters are all deltas, so those of a dropped packet are added up and passed on.
 * This follows as much of each sequence's state as that takes. Only shedder.c uses it. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/resolve/packet.h"

enum legacy_delta {
    DELTA_TIME,
    DELTA_THREAD_TIME,
    DELTA_INSTRUCTIONS,
    DELTA_COUNT
};

struct counter_tracks {
    uint8_t count;
    uint64_t uuids[EVENT_MAX_EXTRA_COUNTERS];
};

/* The masks have a bit for each of the sequence's own clocks. */
struct sequence_debts {
    uint64_t key; /* its machine and id */
    bool is_valid;
    bool is_broken; /* state was dropped since its last clear */
    uint32_t default_clock;
    uint64_t default_track;
    struct counter_tracks default_extras[2]; /* of integers, and of doubles */

    uint64_t incremental_clocks;
    uint64_t owed_clocks;
    uint64_t unknown_clocks; /* their latest snapshot was dropped */
    bool owes_events;        /* legacy deltas or counters */
    uint64_t generation;     /* of its counter totals */
    int64_t legacy[DELTA_COUNT];
};

struct counter_debt {
    uint64_t generation;
    double amount;
};

/* Zeroed is empty. */
struct debts {
    MAP(struct sequence_debts) sequences;
    struct sequence_debts *latest;
    struct sequence_debts unlisted;    /* stands for those past MAX_SEQUENCES */
    MAP(bool) incremental_tracks;      /* by machine and uuid */
    MAP(uint64_t) clocks;              /* by sequence and clock */
    MAP(struct counter_debt) counters; /* by sequence and uuid */
};

void debts_free(struct debts *debts);

/* For each packet, call this and then one of the last two. The result lasts until the next call. */
struct sequence_debts *debts_open(struct debts *debts, const struct packet *packet);
/* Whether the packet's time would be wrong, because a clock snapshot was dropped. */
bool debts_lack_clock(const struct sequence_debts *sequence, const struct packet *packet);
/* Appends the packet, along with what is owed to it. `event` is its TrackEvent, if any. */
void debts_keep(struct debts *debts, const struct packet *packet, struct bytes event,
                struct buffer *out);
void debts_drop(struct debts *debts, const struct packet *packet, struct bytes event);
