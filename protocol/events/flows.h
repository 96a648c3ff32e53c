/* Keeps flows true when some of their events are left out. A zeroed `struct flows` is ready.
 *
 * Both functions return their record as it is, or a copy that lasts until the next call. */
#pragma once

#include "protocol/events/interval.h"

struct flows {
    MAP(bool) started; /* the legacy flows that have been written */
    struct buffer body;
};

struct record flows_remove(struct flows *flows, const struct record *record);
/* Perfetto ignores a legacy flow until it has seen it start, so its first step becomes its start.
 */
struct record flows_start_unseen(struct flows *flows, const struct record *record,
                                 const struct interval *interval);
void flows_free(struct flows *flows);
