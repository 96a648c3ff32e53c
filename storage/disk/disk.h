/* All of the store's file access, so that a test can fail any call or forget unsynced writes.
 * Files are written once, front to back, and named "FOLDER/NAME". Any thread may call. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "protocol/base/memory.h"

#define JOURNAL_FOLDER "journal"
#define PACK_FOLDER "packs"
#define CACHE_FOLDER "cache"

struct disk_file;

struct disk_entry {
    char name[64]; /* with its folder */
    uint64_t size;
};

struct disk_listing {
    ARRAY(struct disk_entry) entries;
};

/* Failures have ERROR_DISK. */
struct disk {
    /* Returns NULL on failure, also if the name exists. */
    struct disk_file *(*create)(struct disk *disk, const char *name, struct error *error);
    bool (*append)(struct disk *disk, struct disk_file *file, struct bytes bytes,
                   struct error *error);
    /* Makes the contents durable, but not the name. After a failure their state is unknown. */
    bool (*sync)(struct disk *disk, struct disk_file *file, struct error *error);
    void (*close)(struct disk *disk, struct disk_file *file);
    /* Appends exactly `size` bytes to `out`. */
    bool (*read)(struct disk *disk, const char *name, uint64_t offset, size_t size,
                 struct buffer *out, struct error *error);
    /* Says that several reads within this range are coming. NULL where reads are cheap. */
    void (*prefetch)(struct disk *disk, const char *name, uint64_t offset, uint64_t size);
    bool (*rename)(struct disk *disk, const char *from, const char *to, struct error *error);
    /* Succeeds if there is no such file. */
    bool (*remove)(struct disk *disk, const char *name, struct error *error);
    /* Makes the folder's creations, renames and removals durable. */
    bool (*sync_folder)(struct disk *disk, const char *folder, struct error *error);
    /* Appends the folder's files in any order. */
    bool (*list)(struct disk *disk, const char *folder, struct disk_listing *listing,
                 struct error *error);
    uint64_t (*free_bytes)(struct disk *disk);
    void (*destroy)(struct disk *disk);
};

/* Opens a data directory, creating it for its owner alone if need be, and locks it: a second
 * opener gets ERROR_CONFLICT. */
struct disk *local_disk_open(const char *directory, struct error *error);
/* The same without the lock, for one folder that several processes write to. */
struct disk *local_disk_share(const char *directory, const char *folder, struct error *error);
