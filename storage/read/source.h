/* One trace's part of a download: first its head, then its events one step at a time. */
#pragma once

#include "storage/read/output.h"
#include "storage/read/placement.h"

struct source;

/* Takes the snapshot, and borrows the rest. `merge` is NULL unless this is a merge. `part`
 * counts if it has an exporter, and is given its directory. */
struct source *source_new(struct snapshot *snapshot, const struct placement *placement,
                          const struct download_options *options, struct pftrace_merge *merge,
                          struct export_part *part, struct workspace *workspace,
                          struct buffer *out);
/* Writes a little of the head. Returns false once it is all written. */
bool source_prepare(struct source *source, struct buffer *out);
/* The time of the next step, on the trace's own timeline; false at the end. */
bool source_peek(struct source *source, int64_t *time);
void source_step(struct source *source, struct buffer *out);
/* NULL unless reading has failed. */
const struct error *source_failure(const struct source *source);
size_t source_memory(const struct source *source);
/* Writes whatever comes last unless `out` is NULL, and frees the source. Fails if reading has. */
bool source_close(struct source *source, struct buffer *out, struct error *error);
