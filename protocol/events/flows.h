/* Keeps flows true when the events before a window are left out. A zeroed `struct flows` is ready.
 */
#pragma once

#include "protocol/base/map.h"
#include "protocol/events/track_fields.h"

struct flows {
    /* By machine and id: the legacy flows that started before the window, and whether an event of
     * theirs has been written since. */
    MAP(bool) earlier;
    struct buffer body;
};

enum flow_step {
    FLOW_NONE,
    FLOW_STARTS,
    FLOW_CONTINUES
};

struct legacy_flow {
    enum flow_step step;
    bool is_phase; /* an event of its own, rather than bound to a slice */
    uint64_t id;
};

static inline struct legacy_flow legacy_flow_of(const struct legacy_event *legacy)
{
    const uint64_t phase = legacy_value(legacy, LEGACY_PHASE);
    if (phase == 's' || phase == 't') /* the complement keeps its id apart from bind ids */
        return (struct legacy_flow){
            phase == 's' ? FLOW_STARTS : FLOW_CONTINUES, true,
            legacy_has(legacy, LEGACY_UNSCOPED_ID) ? ~legacy_value(legacy, LEGACY_UNSCOPED_ID) : 0};
    const uint64_t direction = legacy_value(legacy, LEGACY_FLOW_DIRECTION);
    return (struct legacy_flow){direction == FLOW_OUT          ? FLOW_STARTS
                                : direction == FLOW_IN_AND_OUT ? FLOW_CONTINUES
                                                               : FLOW_NONE,
                                false, legacy_value(legacy, LEGACY_BIND_ID)};
}

void flows_note_earlier(struct flows *flows, uint32_t machine, uint64_t id);

/* These return their record as it is, or a copy that lasts until the next call. */
struct record flows_remove(struct flows *flows, const struct record *record);
/* Perfetto ignores a legacy flow's steps until it has started, and any second start. So of one that
 * started earlier, the first step becomes the start, and a start is removed. */
struct record flows_resume(struct flows *flows, const struct record *record);
void flows_free(struct flows *flows);
