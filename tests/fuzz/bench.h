/* What fuzz targets share: a store in memory, and traces to seed them with. */
#pragma once

#include "storage/ingest.h"
#include "tests/fuzz/fuzz.h"
#include "tests/storage/fake_disk.h"

struct bench {
    struct fake_disk fake;
    struct store_host host;
    struct store *store;
};

/* Files may be put on its disk between these two. Opening fails only for a later stored format. */
void bench_init(struct bench *bench);
bool bench_open(struct bench *bench, size_t block_bytes);
void bench_free(struct bench *bench);
/* An open one with no traces. Making a catalog costs more than most inputs do. */
struct bench *bench_reused(void);

/* Downloads a trace in every format: whole, as a window, filtered and as a merge. Then
 * searches it. */
void bench_read(struct bench *bench, struct trace_id id);
/* If this is not 0, it picks just one of those. A fuzzer learns more from many inputs than from
 * many reads of each. */
extern uint64_t bench_one_read;
/* Ends an upload, reads it, and deletes it. */
void bench_end(struct bench *bench, struct ingest *ingest, const struct error *cause,
               bool compacts);
/* All of an upload, whose size decides where it is split and whether it is checkpointed there. A
 * target for a format of trace needs nothing but this and its seeds. */
void bench_upload(struct bytes input);

/* Between them these have every kind of packet that the resolver interprets. */
void sample_traces(void (*add)(struct bytes trace));
