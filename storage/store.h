/* The store: every trace on one disk. ingest.h writes to it, read/download.h reads from it, and
 * tail/tail.h watches it.
 *
 * Any thread may call. Functions marked "quick" only read atomics and suit an event loop; the rest
 * may wait for locks, the catalog or the disk. */
#pragma once

#include "protocol/base/limits.h"
#include "storage/disk/disk.h"
#include "storage/selection.h"

struct store;

/* What the store needs from the program around it. Called on any thread. */
struct store_host {
    int64_t (*now_ns)(struct store_host *host); /* Unix time */
    /* store_durable() rose or store_pressure() may have changed. */
    void (*progressed)(struct store_host *host);
    /* A fault that no caller is waiting to hear of. */
    void (*report)(struct store_host *host, const struct error *error);
};

struct store_options {
    struct disk *disk; /* both are borrowed until store_close() */
    struct store_host *host;
    const char *catalog_path; /* an SQLite file, made again if it is missing; or ":memory:" */
    size_t memory_bytes;      /* the store's share of the memory budget */
    size_t block_bytes;       /* a trace's buffers become a block at this size */
    int64_t checkpoint_ns;    /* the longest that the journal waits to be cut */
    int64_t compact_ns;       /* how often compaction and retention run */
    uint64_t reserve_bytes;   /* uploads pause when less than this is free on the disk */
    int64_t retain_ns;        /* 0 for no limit, as for the next */
    uint64_t retain_bytes;
};

#define STORE_DEFAULTS                                                                             \
    ((struct store_options){.memory_bytes = 512 * MIB,                                             \
                            .block_bytes = 8 * MIB,                                                \
                            .checkpoint_ns = 30 * NS_PER_S,                                        \
                            .compact_ns = 60 * NS_PER_S,                                           \
                            .reserve_bytes = 128 * MIB})

/* Recovers whatever a crash left. Traces that were open become partial. */
struct store *store_open(const struct store_options *options, struct error *error);
/* Starts the threads that commit, checkpoint and compact. A test calls the steps below instead. */
void store_start(struct store *store);
/* Stops them, checkpoints and frees the store, after every ingest, download and tail has ended. It
 * fails only if the journal cannot be synced either; what was acknowledged is safe even then. */
bool store_close(struct store *store, struct error *error);

/* Writes and syncs the journal. */
bool store_commit(struct store *store, struct error *error);
/* Moves everything into a pack and cuts the journal. */
bool store_checkpoint(struct store *store, struct error *error);
/* Applies retention, gathers small blocks and frees dead bytes, in a round of bounded length.
 * `is_done` says that another would find nothing to do. One thread at a time may call. */
bool store_compact(struct store *store, bool *is_done, struct error *error);

/* Each change gets a rising ticket, and may be acknowledged once this has reached it. Quick. */
uint64_t store_durable(const struct store *store);

enum store_pressure {
    PRESSURE_NONE,
    PRESSURE_MEMORY,
    PRESSURE_DISK, /* it is full */
    PRESSURE_FAULT /* it has room, and writing fails for a cause that was reported */
};

/* Uploads should start no further ingest_feed() under pressure. Quick. */
enum store_pressure store_pressure(const struct store *store);

bool store_list(struct store *store, const struct selection *selection, struct list_cursor from,
                size_t limit, struct trace_list *list, struct error *error);

/* The caller frees the result with MESSAGE_FREE. An unknown id gives ERROR_NOT_FOUND. */
StoredTrace *store_describe(struct store *store, struct trace_id id, struct error *error);

enum edit_choice {
    EDIT_LEAVE,
    EDIT_SET,
    EDIT_UNSET
};

struct trace_edit {
    const struct label *labels; /* the others stay */
    size_t label_count;
    enum edit_choice wall_offset;
    int64_t wall_offset_ns;
    enum edit_choice keep;
};

bool store_edit(struct store *store, struct trace_id id, const struct trace_edit *edit,
                uint64_t *ticket, struct error *error);
/* An upload that is still writing to the trace fails at its next step. */
bool store_delete(struct store *store, struct trace_id id, uint64_t *ticket, struct error *error);
