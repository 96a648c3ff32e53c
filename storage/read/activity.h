/* How busy each process of a trace is over time, and how large a download of that time would be.
 * It reads and decodes, so it belongs on a worker. */
#pragma once

#include "storage/read/download.h"

#define MAX_ACTIVITY_BUCKETS 1000
#define MAX_ACTIVITY_PROCESSES 64

struct process_activity {
    uint32_t machine;
    int64_t pid;
    char *name; /* empty if it has none */
    double total;
    double *events; /* in each bucket */
};

struct activity {
    int64_t from_ns; /* the window in trace time, which the buckets divide equally */
    int64_t to_ns;
    size_t bucket_count;
    bool is_exact; /* every event was counted, and none taken from a block's census */
    double *bytes; /* in each bucket */
    ARRAY(struct process_activity) processes; /* busiest first */
    double *others;                           /* the events of the rest, and of no process */
};

/* Of the options, only the window counts. It defaults to the time of the trace's events. Free the
 * activity either way. */
bool activity_read(struct activity *activity, struct store *store, struct trace_id id,
                   const struct download_options *options, size_t bucket_count,
                   struct error *error);
void activity_free(struct activity *activity);
