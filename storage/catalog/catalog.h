/* The catalog: an SQLite index of the packs' manifests, which can always be made again from them.
 * So that listings are current it also holds previews of traces that changed since their last
 * pack; those are dropped at the next start. Any thread may call. */
#pragma once

#include "storage/block/pack.h"
#include "storage/selection.h"

struct catalog;

struct id_list {
    ARRAY(struct trace_id) ids;
};

struct branch_list {
    ARRAY(struct branch_id) ids;
};

/* `node` is 0 for a lone server. A file that is not a catalog of this version is emptied. */
struct catalog *catalog_open(const char *path, uint32_t node, struct error *error);
void catalog_close(struct catalog *catalog);
bool catalog_clear(struct catalog *catalog, struct error *error);
/* Reads all of the file, and fails with ERROR_DAMAGED if its structure is broken. */
bool catalog_verify(struct catalog *catalog, struct error *error);

/* apply.c. A lone server must apply its packs in order. `manifest` is NULL for a pack whose
 * manifest is damaged. */
bool catalog_apply(struct catalog *catalog, uint64_t pack, uint64_t size, const Manifest *manifest,
                   struct error *error);
bool catalog_preview(struct catalog *catalog, const struct trace_list *changed,
                     const struct id_list *deleted, struct error *error);

/* A branch as its last pack has it. Any of the results may be NULL if it is not wanted. `*trace` is
 * NULL if no pack has it; blocks are appended in order, its ancestors' first. */
bool catalog_read(struct catalog *catalog, struct branch_id id, StoredTrace **trace,
                  struct buffer *progress, struct block_list *blocks, struct error *error);
/* Each of these appends the ids that it finds. */
bool catalog_find_key(struct catalog *catalog, struct bytes key, struct id_list *found,
                      struct error *error);
bool catalog_find_open(struct catalog *catalog, uint32_t node, struct branch_list *found,
                       struct error *error);
bool catalog_is_deleted(struct catalog *catalog, struct trace_id id, bool *is_deleted,
                        struct error *error);

struct branch_info {
    struct branch_id id;
    uint32_t node; /* these are as in StoredTrace */
    uint32_t parent;
    uint64_t first_block;
    uint64_t epoch;
    uint64_t bytes;
    uint64_t block_count; /* in `pack`, its last */
    uint64_t pack;
    bool can_resume;
    bool is_used;    /* it is more than a fork that no upload has come to yet */
    bool is_current; /* it is the one that readers see */
    bool is_void;    /* it has ended for good with no packet, and is current only if all have */
};

struct branch_infos {
    ARRAY(struct branch_info) branches;
};

bool catalog_list_branches(struct catalog *catalog, struct trace_id id, struct branch_infos *all,
                           struct error *error);

/* listing.c */
bool catalog_list(struct catalog *catalog, const struct selection *selection,
                  struct list_cursor from, size_t limit, struct trace_list *list,
                  struct error *error);

/* digests.c. Loading fails for a digest that is missing, damaged or of another `version`. */
bool catalog_save_digest(struct catalog *catalog, struct trace_id id, uint64_t version,
                         struct bytes digest, struct error *error);
bool catalog_load_digest(struct catalog *catalog, struct trace_id id, uint64_t version,
                         struct buffer *digest);

/* upkeep.c: what recovery, retention and compaction ask. */

struct pack_usage {
    uint64_t number;
    uint64_t size;
    uint64_t live_bytes;         /* roughly; 0 only if nothing in it is needed */
    uint64_t written_live_bytes; /* the same measure, when it was new */
    bool holds_deleted;          /* bytes of a trace that has been deleted */
    bool is_damaged;
    bool is_stranded; /* for the caller to set: it should be copied even if it is all needed */
};

struct pack_usages {
    ARRAY(struct pack_usage) packs; /* in order */
};

struct owned_block {
    struct branch_id branch;
    struct block block;
};

struct owned_blocks {
    ARRAY(struct owned_block) blocks;
};

struct pack_numbers {
    ARRAY(uint64_t) numbers; /* in order */
};

bool catalog_list_packs(struct catalog *catalog, struct pack_numbers *packs, struct error *error);
bool catalog_has_pack(struct catalog *catalog, uint64_t pack, bool *is_known, struct error *error);
/* Appends the packs of one node, or with 0 those of a lone server. */
bool catalog_pack_usage(struct catalog *catalog, uint32_t node, struct pack_usages *usages,
                        struct error *error);
/* Appends what is still needed of a pack: its blocks, and to `manifest` the rest. */
bool catalog_pack_contents(struct catalog *catalog, uint64_t pack, Manifest *manifest,
                           struct owned_blocks *blocks, struct error *error);
/* Only once the file is durably gone. Anything that still rests on it goes too. */
bool catalog_forget_pack(struct catalog *catalog, uint64_t pack, struct error *error);
/* Traces that a pack has changed since catalog_mark_gathered() was last called for them, newest
 * first. */
bool catalog_find_ungathered(struct catalog *catalog, struct branch_list *found,
                             struct error *error);
bool catalog_mark_gathered(struct catalog *catalog, const struct branch_list *traces,
                           struct error *error);
/* The traces received before `before_ns`, and the oldest beyond `max_bytes` in all, except those
 * that are open or kept. */
bool catalog_find_expired(struct catalog *catalog, int64_t before_ns, uint64_t max_bytes,
                          struct id_list *found, struct error *error);
