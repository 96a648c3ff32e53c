/* How much memory and disk the store is using. Any thread may call; it may wait for the disk. */
#pragma once

#include "storage/bucket/s3.h"
#include "storage/store.h"

struct store_usage {
    uint64_t unsaved_bytes; /* these three are memory */
    uint64_t state_bytes;
    uint64_t read_bytes;
    uint64_t unsynced_bytes; /* of the journal */
    uint64_t journal_bytes;
    uint64_t pack_bytes;
    uint64_t free_bytes;
    bool is_failing; /* to sync the journal or to checkpoint */

    bool is_node;            /* and so has these: */
    uint64_t unshared_bytes; /* of packs that have yet to be uploaded */
    uint64_t cache_bytes;
    struct s3_totals bucket;
};

struct store_usage store_usage(const struct store *store);
