/* A node's disk: the local one, on which every pack in the bucket can also be read by its name.
 *
 * A read is served by packs/ until the pack has been uploaded, then by cache/, and otherwise by a
 * ranged GET whose reply goes to cache/. The least recently used files there make room for new
 * ones. Any thread may call. */
#pragma once

#include "storage/bucket/s3.h"

#define NODES_FOLDER "nodes"

struct cache;

struct pack_key {
    char text[48];
};

/* Of the folder that holds a node's packs, and of a pack. */
struct pack_key node_key(uint32_t node);
struct pack_key pack_key(uint64_t pack);

/* Borrows both. The cache also shrinks to leave `free_bytes` of the disk free. */
struct cache *cache_open(struct disk *local, struct s3 *s3, uint64_t limit_bytes,
                         uint64_t free_bytes, struct error *error);
void cache_close(struct cache *cache);
/* It lasts as long as the cache, and has no `destroy`. */
struct disk *cache_disk(struct cache *cache);

uint64_t cache_bytes(struct cache *cache);

/* Moves a pack that has been uploaded out of packs/. */
bool cache_adopt(struct cache *cache, uint64_t pack, uint64_t size, struct error *error);
/* Drops all that it has of a pack. */
void cache_forget(struct cache *cache, uint64_t pack);
/* Makes room, if others have used up the disk. */
void cache_trim(struct cache *cache);
