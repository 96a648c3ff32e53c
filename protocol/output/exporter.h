/* Writes events as one file of Chrome JSON, CSV or systrace text. docs/formats.md describes each.
 *
 * A file is made of parts, one for each trace. After `begin`, each part gives its context, with no
 * other part's in between, then its events, and then `end_part`. Each part's events come in
 * order of time, paired, and what is written for them is merged by those times. If any part is then
 * wanted again, the caller gives `begin_again` and those parts once more. `finish` comes last. One
 * thread at a time may call. */
#pragma once

#include "protocol/output/open_slices.h"
#include "protocol/resolve/facts.pb-c.h"

struct export_options {
    bool is_merge;
    bool is_compact;  /* of JSON */
    int64_t start_ns; /* no event is earlier, once shifted */
    int64_t end_ns;
    int64_t base_offset_ns; /* for JSON's base time: what it would be if the file counted from 0 */
    bool was_shifted;       /* a base time among the trace's own keys no longer holds */
};

/* The caller fills in all but the last two, which start zeroed, and frees `slices`. */
struct export_part {
    struct exporter *exporter;
    uint32_t index;   /* from 0 */
    const char *name; /* of its source, and unique in a merge */
    int64_t shift_ns; /* from its time to the file's */
    bool may_have_kernel_events;
    const TraceFacts *facts;
    const struct directory *directory;
    struct open_slices slices;
    bool is_wanted_again;
};

struct exporter {
    const struct export_format *format;
    struct export_options options;
};

/* `note_context`, `end_part`, `begin_again` and `finish` may be NULL. */
struct export_format {
    bool needs_lockstep; /* the events of all parts must come in one order of time */
    bool is_brief;       /* it has no use for an event's `process` and `thread` */
    void (*begin)(struct exporter *exporter, struct buffer *out);
    void (*note_context)(struct exporter *exporter, struct export_part *part,
                         const struct record *record, struct buffer *out);
    void (*write_event)(struct exporter *exporter, struct export_part *part,
                        const struct event *event, struct buffer *out);
    void (*end_part)(struct exporter *exporter, struct export_part *part, struct buffer *out);
    void (*begin_again)(struct exporter *exporter, struct buffer *out);
    void (*finish)(struct exporter *exporter, struct buffer *out);
    size_t (*memory)(const struct exporter *exporter);
    void (*free)(struct exporter *exporter);
};

struct exporter *json_exporter_new(const struct export_options *options);
struct exporter *csv_exporter_new(const struct export_options *options);
struct exporter *systrace_exporter_new(const struct export_options *options);
