/* Updating a trace's facts: its problems, its time range and its series of clock offsets. */
#pragma once

#include "protocol/base/bytes.h"
#include "protocol/resolve/facts.pb-c.h"

enum problem_kind {
    PROBLEM_MALFORMED,
    PROBLEM_BAD_BUNDLE,
    PROBLEM_LIMIT,
    PROBLEM_PACKET_LOSS,
    PROBLEM_MISSING_STATE,
    PROBLEM_NO_SEQUENCE,
    PROBLEM_BAD_TIME,
    PROBLEM_BAD_SNAPSHOT,
    PROBLEM_BAD_COUNTER,
    PROBLEM_UNLOADABLE,
    PROBLEM_DEVICE_LOSS,
    PROBLEM_DAMAGED,
    PROBLEM_BAD_EVENT,
    PROBLEM_CUT_OFF,
    PROBLEM_KIND_COUNT,
};

TraceFacts *facts_new(void);
/* The example is kept only for the first of a kind. */
__attribute__((format(printf, 4, 5))) void facts_add_problem(TraceFacts *facts,
                                                             enum problem_kind kind, uint64_t count,
                                                             const char *format, ...);

bool facts_has_problem(const TraceFacts *facts, enum problem_kind kind);

/* Moves the whole trace, if need be, so that this stored time is not before zero. */
static inline void facts_make_room(TraceFacts *facts, int64_t time)
{
    const int64_t lack = MAX(-time, facts->shift_ns) - facts->shift_ns;
    facts->shift_ns += lack;
    facts->start_ns = saturating_add(facts->start_ns, lack);
    facts->end_ns = saturating_add(facts->end_ns, lack);
}

/* Takes stored times. */
static inline void facts_add_event(TraceFacts *facts, int64_t first, int64_t last)
{
    first = saturating_add(first, facts->shift_ns);
    last = saturating_add(last, facts->shift_ns);
    facts->start_ns = facts->has_events ? MIN(facts->start_ns, first) : first;
    facts->end_ns = facts->has_events ? MAX(facts->end_ns, last) : last;
    facts->has_events = true;
}

/* Adds a copy of `point`. A full series gives up the point that says least. */
void series_add(OffsetSeries *series, const OffsetPoint *point);
