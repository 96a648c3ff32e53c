/* Reads the finished slices of one trace, as Perfetto's `slice` table has them: pairs, complete
 * events, and instants, which last 0 ns. One thread at a time may use a scan. */
#pragma once

#include "protocol/events/event.h"
#include "protocol/import/json/tokens.h"
#include "storage/read/plan.h"

struct scan;

struct slice_sink {
    int64_t min_duration; /* shorter slices are not even read; it may rise during a scan */
    /* `slice` is of type EVENT_COMPLETE, and lasts for the call. */
    void (*add)(struct slice_sink *sink, struct scan *scan, const struct event *slice);
};

struct scan_options {
    struct window window; /* in which the slices begin */
    bool names_threads;   /* also those that only the scheduler's events name */
    bool skips_markers;   /* may leave out atrace's slices, and all that ftrace says */
};

/* Takes the snapshot, and borrows the sink. */
struct scan *scan_new(struct snapshot *snapshot, struct scan_options options,
                      struct slice_sink *sink);
/* Does a few milliseconds of work. */
bool scan_step(struct scan *scan, bool *is_done, struct error *error);
const StoredTrace *scan_trace(const struct scan *scan);
/* From within add(): the arguments of the slice's begin and then its end, as one JSON object. */
const struct token *scan_arguments(struct scan *scan);
size_t scan_memory(const struct scan *scan);
void scan_free(struct scan *scan);
