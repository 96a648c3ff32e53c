/* The inside of the store, shared by the files that implement it.
 *
 * Locks are taken in this order: upkeep, listing, the store's, a trace's, then the journal's, the
 * catalog's, the pins' or the observer's. */
#pragma once

#include "protocol/base/list.h"
#include "storage/block/pack.h"
#include "storage/catalog/catalog.h"
#include "storage/journal/journal.h"
#include "storage/store.h"

#include <pthread.h>
#include <time.h>

struct node;
struct digests;
struct trace;

/* A thread that sleeps until it is woken or its time is up. */
struct background {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool is_woken;
};

/* Keeps the packs that are in the catalog now on the disk, even if compaction replaces them. */
struct reader_pin {
    struct list link;
    uint64_t view;
};

/* How the live tail sees uploads. Each is called with the trace's lock, or as its only user. */
struct trace_observer {
    /* May set or unset the trace's `copier`. The other two are called only while it is set. */
    void (*before_data)(struct trace *trace);
    void (*after_change)(struct trace *trace);
    void (*before_free)(struct trace *trace);
};

struct store {
    struct store_options options;
    struct trace_observer *observer;
    struct journal *journal;
    struct catalog *catalog;
    struct node *node; /* NULL on a lone server, */
    uint32_t node_id;  /* and then this is 0 */
    struct digests *digests;

    pthread_mutex_t lock;
    MAP(struct trace *) live;   /* by branch: ours in use, or changed since their last pack */
    MAP(struct trace *) by_key; /* the same, by upload key */

    pthread_mutex_t pin_lock;
    struct list pins; /* oldest first */
    /* What a new reader knows: the catalog's newest pack, or on a node the time when it last looked
     * at the bucket. */
    uint64_t view;

    pthread_mutex_t listing; /* orders previews and packs in the catalog */

    pthread_mutex_t upkeep;   /* held for a checkpoint or a step of compaction; guards these: */
    uint64_t next_pack;       /* on a node, 0 unless a pack with this number has failed */
    MAP(uint64_t) dead_since; /* by pack: the newest one when it was first seen unneeded */
    bool has_ballast;

    struct branch_list ungathered; /* compaction's own: the traces that it has yet to look at */

    atomic_size_t unsaved_bytes;       /* memory that a checkpoint frees */
    atomic_size_t unsaved_ends;        /* changed traces that are not open */
    atomic_size_t state_bytes;         /* memory of parsers and inflaters */
    atomic_size_t read_bytes;          /* memory of downloads */
    atomic_uint_fast64_t journal_room; /* how large it may grow on this disk */
    atomic_uint_fast64_t pack_bytes;
    atomic_bool is_recovered; /* what the journal held at the start is in a pack */
    atomic_bool is_hurried;
    atomic_bool is_commit_failing;
    atomic_bool is_checkpoint_failing;

    bool is_started;
    atomic_bool is_stopping;
    struct background committer;
    struct background checkpointer;
    struct background compactor;
    struct background courier; /* only a node's runs */
};

/* The shares of options.memory_bytes. The first also keeps packs within the 5 GiB of one PUT. */
#define CHECKPOINT_SHARE(store) MIN((store)->options.memory_bytes / 16 * 3, 1024 * MIB)
#define STATE_SHARE(store) ((store)->options.memory_bytes / 8 * 3)
#define READ_SHARE(store) ((store)->options.memory_bytes / 2)
#define DIGEST_SHARE(store) ((store)->options.memory_bytes / 4)

static inline int64_t store_now(const struct store *store)
{
    return store->options.host->now_ns(store->options.host);
}

static inline int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Whether this is a branch that we may add to. */
static inline bool store_owns(const struct store *store, const StoredTrace *trace)
{
    return trace->node == 0 || trace->node == store->node_id;
}

static inline void store_report(const struct store *store, const struct error *error)
{
    store->options.host->report(store->options.host, error);
}

/* registry.c: the live traces. Each one that is returned holds a reference. */
struct trace_set {
    ARRAY(struct trace *) traces;
};

/* Fails with ERROR_NOT_FOUND for an unknown id. The trace may be marked as deleted. Another
 * node's branch is the caller's own copy of what the catalog has. */
struct trace *registry_acquire(struct store *store, struct branch_id id, struct error *error);
/* The trace with the key of `fresh`, or else a new one made from it, which is returned locked. On a
 * node it is always new: node_begin() looks for the key. */
struct trace *registry_begin(struct store *store, const StoredTrace *fresh, bool *is_new,
                             struct error *error);
void registry_release(struct store *store, struct trace *trace);
struct trace_set registry_acquire_all(struct store *store);
void registry_release_all(struct store *store, struct trace_set *set);
/* Brings the catalog's previews up to date. */
void registry_preview(struct store *store);

/* store.c: a trace that is not deleted, with a reference and its lock. */
struct trace *store_lock_trace(struct store *store, struct trace_id id, struct error *error);
void store_unlock_trace(struct store *store, struct trace *trace);
bool settings_change(TraceSettings *settings, const struct trace_edit *edit, struct error *error);
/* What replay found may never have been synced, so nothing that builds on it can be acknowledged
 * until a pack has it. A delete builds on nothing. */
bool store_is_writable(const struct store *store, struct error *error);

/* pins.c */
void pin_packs(struct store *store, struct reader_pin *pin);
void unpin_packs(struct store *store, struct reader_pin *pin);
void pins_note_view(struct store *store, uint64_t view);
/* No reader can know of a block that had been replaced in this view. */
uint64_t pins_oldest_view(struct store *store);

/* checkpoint.c. The first gives any pack to the catalog, and the next two need the upkeep lock. */
bool store_apply_pack(struct store *store, uint64_t pack, uint64_t size, const Manifest *manifest,
                      struct error *error);
void store_start_pack(struct store *store, struct pack_writer *writer);
bool store_publish_pack(struct store *store, struct pack_writer *writer, struct error *error);
/* A checkpoint of tombstones alone, for a disk with no room for more. It takes the lock itself. */
bool store_save_deletes(struct store *store, struct error *error);

/* compact.c: moves what is needed of a pack into a new one. */
bool store_rewrite_pack(struct store *store, uint64_t pack, struct error *error);

/* gather.c. One step for the traces at the end of `ungathered`, which it takes off. */
bool store_gather(struct store *store, struct error *error);

/* recovery.c */
bool store_recover(struct store *store, struct error *error);
/* These apply one pack, or those that the catalog lacks, and report a damaged manifest. */
bool catalog_apply_file(struct catalog *catalog, const struct store_options *options,
                        const struct pack_file *file, struct error *error);
bool catalog_catch_up(struct catalog *catalog, const struct store_options *options,
                      const struct pack_files *packs, struct error *error);

/* background.c */
void monotonic_condition_init(pthread_cond_t *condition);
void background_init(struct store *store);
void background_stop(struct store *store);
void background_free(struct store *store);
void background_wake(struct background *background);
/* While `is_deaf`, only the time or a stop ends the sleep. */
void background_sleep(struct store *store, struct background *background, int64_t ns, bool is_deaf);
/* Tells the threads that the journal has grown. */
void background_notify(struct store *store);
bool checkpoint_is_urgent(const struct store *store);
/* So much waits for it that uploads must pause. */
bool checkpoint_is_overdue(const struct store *store);

/* space.c. The first needs the upkeep lock. */
void space_keep_ballast(struct store *store, bool is_wanted);
void space_measure(struct store *store);
