/* A live trace. Every change to one is a journal entry, applied by the same code when it is made
 * and when it is replayed. These functions need the trace's lock. */
#pragma once

#include "protocol/input/parser.h"
#include "protocol/upload/prefix_hash.h"
#include "storage/write/core.h"
#include "storage/write/sealer.h"

struct trace {
    struct store *store;
    struct trace_id id;
    unsigned references;     /* guarded by the store's lock */
    atomic_bool is_dirty;    /* changed since its last pack */
    atomic_bool is_unlisted; /* changed since its last preview */
    atomic_bool is_deleted;

    pthread_mutex_t lock;
    StoredTrace *stored;
    uint64_t changes;      /* tells a checkpoint whether the trace moved on while it wrote */
    struct parser *parser; /* with `hash`; NULL while it is paged out, and once it is not needed */
    struct prefix_hash hash;
    uint64_t shut_out_epoch;    /* another node has taken over from the upload with this one */
    enum error_code break_code; /* if stored->is_broken was set since it was loaded */
    struct record_sink sink;
    struct record_sink *copier;   /* also gets every record, or NULL; the observer's own */
    uint64_t observed_generation; /* its own too; 0 makes it look at the trace again */
    struct buffers buffers;
    struct sealer sealers[2];  /* take turns, since sealing may cost more than resolving */
    size_t next_sealer;        /* idle, or else busy with the older block */
    struct block_list pending; /* sealed, and in no pack yet */
    size_t pending_bytes;
    struct block_list held; /* for a retry: the waiting records of blocks before `held_until` */
    uint64_t held_until;
    size_t unsaved_bytes; /* as last added to the store's totals */
    size_t state_bytes;
    size_t unsaved_ends;
};

/* Takes `stored`. */
struct trace *trace_new(struct store *store, StoredTrace *stored);
void trace_free(struct trace *trace);

/* Journals and applies a change, filling in its id, revision and time. `plain` is the inflated form
 * of any data. It fails only if the trace's progress cannot be loaded, and then changes nothing.
 * Another node's branch stays as it is. */
bool trace_change(struct trace *trace, JournalEntry *entry, struct bytes plain, uint64_t *ticket,
                  struct error *error);
bool trace_replay(struct trace *trace, const JournalEntry *entry, struct error *error);

/* Ends the upload: cleanly if `cause` is NULL. A trace that holds nothing is deleted, or void. */
bool trace_end(struct trace *trace, const char *cause, uint64_t *ticket, struct error *error);
/* A node's branch that has ended for good with no packet. It counts as no trace, but is not
 * deleted, since other nodes may have branches that we do not know of. */
bool trace_is_void(const struct trace *trace);
bool trace_delete(struct trace *trace, uint64_t *ticket, struct error *error);

/* Puts all that can be read into blocks, and appends every block of the trace. */
bool trace_list_blocks(struct trace *trace, struct block_list *list, struct error *error);

/* For a checkpoint: seals the buffers and gives the manifest's entry. */
ManifestTrace *trace_save(struct trace *trace, struct error *error);
/* The first `blocks` pending blocks are in a pack now, with the trace as it was at `changes`. */
void trace_saved(struct trace *trace, size_t blocks, uint64_t changes);
/* Frees the parser of a trace that has not changed since its last pack. */
void trace_page_out(struct trace *trace);
/* Compaction made its blocks this much smaller. */
void trace_note_saving(struct trace *trace, int64_t bytes);
