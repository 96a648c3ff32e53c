/* Writes a tail as a Perfetto merge that is whole after every write. A trace joins the merge with
 * its first event; until then its clocks and descriptors wait, and later ones go before the next.
 */
#pragma once

#include "protocol/events/moment.h"
#include "protocol/output/pftrace.h"
#include "storage/stored.pb-c.h"

/* What the recorders of one tail share. */
struct recording {
    struct pftrace_merge merge;
    MAP(uint64_t) sources; /* how many traces have had each, by hash */
    bool has_gap_track;
};

void recording_begin(struct recording *recording, int64_t now_ns, struct buffer *out);
/* A gap is an instant on a track of its own. */
void recording_write_gap(struct recording *recording, int64_t wall_ns, uint64_t missed,
                         struct buffer *out);
void recording_free(struct recording *recording);

struct recorder;

struct recorder *recorder_new(struct recording *recording);
/* Accepts NULL. */
void recorder_free(struct recorder *recorder);
size_t recorder_memory(const struct recorder *recorder);

/* The trace is borrowed until the next call. The offset is fixed once something is written. */
void recorder_describe(struct recorder *recorder, const StoredTrace *trace, int64_t wall_offset_ns);
/* Takes what later records may need: context, clock records, and bundles from the past. */
void recorder_learn(struct recorder *recorder, const struct record *record);
void recorder_end_interval(struct recorder *recorder, uint32_t interval);

/* Takes every moment, wanted or not: a bundle is written at its last, with those that were. */
void recorder_write(struct recorder *recorder, const struct moment *moment,
                    const struct interval *interval, bool is_wanted, struct buffer *out);
/* Writes the context that has come since, which may name what was written before. */
void recorder_catch_up(struct recorder *recorder, struct buffer *out);
