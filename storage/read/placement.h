/* Where each trace of a download lies in its time, and what it is called. */
#pragma once

#include "storage/read/download.h"
#include "storage/read/plan.h"

struct placement {
    struct trace_id id;
    char *name;             /* of its machine in a merge; else NULL */
    int64_t wall_offset_ns; /* in a merge, also how far it moves */
    struct window window;
};

struct placements {
    ARRAY(struct placement) traces;
    int64_t start_ns; /* of a merge's first event */
};

/* Of a trace that is read alone. */
struct placement placement_of(const StoredTrace *trace, const struct download_options *options);

/* Both fail if the window ends before it starts. */
bool place_trace(const StoredTrace *trace, const struct download_options *options,
                 struct placements *placements, struct error *error);
/* Sorts `list` into the order in which the traces were made. */
bool place_merge(struct trace_list *list, const struct download_options *options,
                 struct placements *placements, struct error *error);
void placements_free(struct placements *placements);
