/* Choosing traces, and the lists that result. */
#pragma once

#include "storage/stored.pb-c.h"
#include "storage/trace_id.h"

/* Borrowed for the call. */
struct label {
    const char *key;
    const char *value; /* in an edit, NULL removes the label */
};

/* Within a list any may match, as may any value of one label key. Everything else must all hold.
 * A zeroed selection matches every trace. The strings are borrowed for the call. */
struct selection {
    ARRAY(struct trace_id) ids;
    ARRAY(const char *) sources; /* globs */
    const char *only_sources;    /* a glob that must match as well, or NULL */
    ARRAY(struct label) labels;
    unsigned states; /* a mask of 1 << TraceState, or 0 for any */
    bool has_since;
    bool has_until;
    int64_t since_ns; /* the trace's events overlap [since, until) in wall time */
    int64_t until_ns;
};

/* A place in the order of listing, which is last received first. Zeroed is the start. */
struct list_cursor {
    int64_t received_ns;
    struct trace_id id;
};

struct trace_list {
    ARRAY(StoredTrace *) traces;
    bool has_more;
    struct list_cursor next;
};

void trace_list_free(struct trace_list *list);
