/* Where one trace's part of a download goes: a writer of one format. */
#pragma once

#include "protocol/events/event.h"
#include "protocol/output/exporter.h"
#include "protocol/output/pftrace.h"
#include "storage/read/cursor.h"

/* A format takes either records or events, and leaves the other functions NULL. */
struct output {
    struct buffer *out; /* set before each call */

    void (*write_record)(struct output *output, const struct record *record,
                         const struct interval *interval);
    void (*end_context)(struct output *output);
    void (*end_interval)(struct output *output, uint32_t interval);

    void (*write_event)(struct output *output, const struct event *event);
    bool needs_pairs; /* in the events that it takes */
    bool is_brief;    /* it has no use for their `process` and `thread` */
    /* Optional, for a format that takes events: it sees the records of STREAM_CONTEXT. */
    void (*note_context)(struct output *output, const struct record *record);

    /* A search takes these two instead: each begin inside the window once it has ended, and every
     * moment there that is neither begin nor end. `end` is NULL if its parent's end cut it. */
    void (*write_pair)(struct output *output, const struct record *begin, const struct moment *end,
                       int64_t end_time);
    void (*write_single)(struct output *output, const struct moment *moment);
    bool skips_bundles; /* a search that has no use for them */

    /* Writes whatever comes last unless `out` is NULL, and frees the output. */
    void (*close)(struct output *output);
};

/* The snapshot, workspace and directory are borrowed. If `directory` is not NULL, the descriptors
 * that it keeps are sent when an event first uses them. It writes its opening to `out`. */
struct output *pftrace_output_new(struct snapshot *snapshot, struct workspace *workspace,
                                  const struct pftrace_options *options,
                                  struct directory *directory, struct buffer *out);
struct output *ndjson_output_new(const StoredTrace *trace, int64_t wall_offset_ns);
/* The part is borrowed. */
struct output *export_output_new(struct export_part *part);
