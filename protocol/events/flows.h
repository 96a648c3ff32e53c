/* Keeps flows true when the events before a window are left out. A zeroed `struct flows` is ready.
 */
#pragma once

#include "protocol/base/map.h"
#include "protocol/resolve/record.h"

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

struct legacy_flow legacy_flow_read(struct bytes legacy_event);
void flows_note_earlier(struct flows *flows, uint32_t machine, uint64_t id);

/* These return their record as it is, or a copy that lasts until the next call. */
struct record flows_remove(struct flows *flows, const struct record *record);
/* Perfetto ignores a legacy flow's steps until it has started, and any second start. So of one that
 * started earlier, the first step becomes the start, and a start is removed. */
struct record flows_resume(struct flows *flows, const struct record *record);
void flows_free(struct flows *flows);
