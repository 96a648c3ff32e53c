/* The store: every trace on one disk, or in a bucket that several nodes share. ingest.h writes to
 * it, read/download.h reads from it, and tail/tail.h watches it.
 *
 * Any thread may call. Functions marked "quick" only read atomics and suit an event loop; the rest
 * may wait for locks, the catalog or the disk. */
#pragma once

#include "protocol/base/limits.h"
#include "storage/disk/disk.h"
#include "storage/selection.h"

struct s3;
struct store;

/* What the store needs from the program around it. Called on any thread. */
struct store_host {
    int64_t (*now_ns)(struct store_host *host); /* Unix time */
    /* store_durable() rose or store_pressure() may have changed. */
    void (*progressed)(struct store_host *host);
    /* A fault that no caller is waiting to hear of. */
    void (*report)(struct store_host *host, const struct error *error);
};

/* For a store that is one node of several: see node/node.h. */
struct node_options {
    struct s3 *s3;        /* borrowed; NULL for a lone server */
    bool is_keeper;       /* it looks after the packs of nodes that have left */
    int64_t follow_ns;    /* the longest between two looks at the other nodes' logs */
    int64_t grace_ns;     /* how long replaced packs stay, and a node may be silent */
    uint64_t cache_bytes; /* on the disk, of what is also in the bucket */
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
    struct node_options node;
};

#define STORE_DEFAULTS                                                                             \
    ((struct store_options){.memory_bytes = 512 * MIB,                                             \
                            .block_bytes = 8 * MIB,                                                \
                            .checkpoint_ns = 30 * NS_PER_S,                                        \
                            .compact_ns = 60 * NS_PER_S,                                           \
                            .reserve_bytes = 128 * MIB,                                            \
                            .node = {.follow_ns = 5 * NS_PER_S,                                    \
                                     .grace_ns = 600 * NS_PER_S,                                   \
                                     .cache_bytes = 1024 * MIB}})

/* Recovers whatever a crash left. Traces that were open become partial. */
struct store *store_open(const struct store_options *options, struct error *error);
/* Starts the threads that commit, checkpoint and compact. A test calls the steps below instead. */
void store_start(struct store *store);
/* Stops them, checkpoints and frees the store, after every ingest, download and tail has ended. It
 * fails only if the journal cannot be synced either, or a node cannot upload its packs; what was
 * acknowledged is safe even then. */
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

/* These are for a node, and quick. Nobody should wait on its bucket for longer than this. */
#define STORE_BUCKET_WAIT_NS (5 * NS_PER_S)

/* As store_durable(), for what is in the bucket too. On a lone server the two are the same. */
uint64_t store_shared(const struct store *store);
/* Has what is durable now go to the bucket without waiting for the next usual checkpoint. */
void store_hurry(struct store *store);
/* Once store_rounds() reaches the result, the store knows all that is in the bucket now, and is
 * ready for an upload with this key, which may be empty. A lone server returns 0. */
uint64_t store_request_round(struct store *store, struct bytes upload_key);
uint64_t store_rounds(const struct store *store);
/* The bucket is failing, so there is no use in waiting for it. */
bool store_is_cut_off(const struct store *store);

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
