/* The catalog: an SQLite index of the packs' manifests, which can always be made again from them.
 * So that listings are current it also holds previews of traces that changed since their last
 * pack; those are dropped at the next start. Any thread may call. */
#pragma once

#include "storage/block/block.h"
#include "storage/selection.h"

struct catalog;

struct id_list {
    ARRAY(struct trace_id) ids;
};

/* A file that is not a catalog of this version is emptied. */
struct catalog *catalog_open(const char *path, struct error *error);
void catalog_close(struct catalog *catalog);
bool catalog_clear(struct catalog *catalog, struct error *error);
/* Reads all of the file, and fails with ERROR_DAMAGED if its structure is broken. */
bool catalog_verify(struct catalog *catalog, struct error *error);

/* Packs must be applied in order. `manifest` is NULL for a pack whose manifest is damaged. */
bool catalog_apply(struct catalog *catalog, uint64_t pack, uint64_t size, const Manifest *manifest,
                   struct error *error);
bool catalog_preview(struct catalog *catalog, const struct trace_list *changed,
                     const struct id_list *deleted, struct error *error);

/* A trace as its last pack has it. Any of the results may be NULL if it is not wanted. `*trace` is
 * NULL if no pack has the trace; blocks are appended in order. */
bool catalog_read(struct catalog *catalog, struct trace_id id, StoredTrace **trace,
                  struct buffer *progress, struct block_list *blocks, struct error *error);
/* Each of these appends the ids that it finds. */
bool catalog_find_key(struct catalog *catalog, struct bytes key, struct id_list *found,
                      struct error *error);
bool catalog_find_open(struct catalog *catalog, struct id_list *found, struct error *error);
bool catalog_is_deleted(struct catalog *catalog, struct trace_id id, bool *is_deleted,
                        struct error *error);

/* listing.c */
bool catalog_list(struct catalog *catalog, const struct selection *selection,
                  struct list_cursor from, size_t limit, struct trace_list *list,
                  struct error *error);

/* upkeep.c: what recovery, retention and compaction ask. */

struct pack_usage {
    uint64_t number;
    uint64_t size;
    uint64_t live_bytes;         /* roughly; 0 only if nothing in it is needed */
    uint64_t written_live_bytes; /* the same measure, when it was new */
    bool holds_deleted;          /* bytes of a trace that has been deleted */
    bool is_damaged;
};

struct pack_usages {
    ARRAY(struct pack_usage) packs; /* in order */
};

struct owned_block {
    struct trace_id trace;
    struct block block;
};

struct owned_blocks {
    ARRAY(struct owned_block) blocks;
};

bool catalog_pack_usage(struct catalog *catalog, struct pack_usages *usages, struct error *error);
/* Appends what is still needed of a pack: its blocks, and to `manifest` the rest. */
bool catalog_pack_contents(struct catalog *catalog, uint64_t pack, Manifest *manifest,
                           struct owned_blocks *blocks, struct error *error);
/* Only once the file is durably gone. */
bool catalog_forget_pack(struct catalog *catalog, uint64_t pack, struct error *error);
/* Traces that a pack has changed since catalog_mark_gathered() was last called for them, newest
 * first. */
bool catalog_find_ungathered(struct catalog *catalog, struct id_list *found, struct error *error);
bool catalog_mark_gathered(struct catalog *catalog, const struct id_list *traces,
                           struct error *error);
/* The traces received before `before_ns`, and the oldest beyond `max_bytes` in all, except those
 * that are open or kept. */
bool catalog_find_expired(struct catalog *catalog, int64_t before_ns, uint64_t max_bytes,
                          struct id_list *found, struct error *error);
