/* Writes the records of one trace as Perfetto packets, alone or as a part of a merge.
 *
 * A file is pftrace_begin_file(), and then for each trace, without another's packets among them:
 * pftrace_begin(), its first facts->clock_prologue clock records, and pftrace_end_prologue(). The
 * rest may interleave with other traces: context, pftrace_name_machines(), and events. Before a
 * record whose notes ask for more clock records, the caller writes those. */
#pragma once

#include "protocol/events/interval.h"
#include "protocol/resolve/facts.pb-c.h"

/* What the writers of one merge share. Zeroed but for `epoch_ns`, it is ready. */
struct pftrace_merge {
    int64_t epoch_ns; /* any time near the merge's start */
    uint32_t last_machine_id;
    MAP(bool) heap_sequences; /* by machine id and sequence id */
};

struct pftrace_options {
    bool inline_names;
    struct pftrace_merge *merge; /* or NULL, and then the next two are not used */
    int64_t shift_ns;            /* from the trace's time to the merge's */
    const char *name;
};

struct pftrace;

/* `merge` is NULL for a single trace. */
void pftrace_begin_file(const struct pftrace_merge *merge, struct buffer *out);
void pftrace_merge_free(struct pftrace_merge *merge);

/* Everything is borrowed for the writer's life. */
struct pftrace *pftrace_begin(const TraceFacts *facts, const struct pftrace_options *options,
                              struct buffer *out);
void pftrace_end_prologue(struct pftrace *writer, struct buffer *out);
void pftrace_name_machines(struct pftrace *writer, struct buffer *out);
void pftrace_free(struct pftrace *writer);

/* `interval` is the record's, or NULL if it has none. */
void pftrace_write(struct pftrace *writer, const struct record *record,
                   const struct interval *interval, struct buffer *out);
/* The interval has no more records. */
void pftrace_end_interval(struct pftrace *writer, uint32_t interval);
