/* A pack: a file of blocks, ended by the manifest that says whose they are.
 *
 *     blocks   Manifest, as a zstd frame   its size (8)   checksum (8)   version (4)   "TWPK"
 *
 * The checksum is XXH3 of the frame, seeded with the version. A pack is written under a temporary
 * name, so a file with a pack's name is whole. */
#pragma once

#include "storage/block/block.h"
#include "storage/format.h"

#define UNFINISHED_PACK PACK_FOLDER "/unfinished"

struct pack_file {
    uint64_t number;
    struct disk_entry entry;
};

struct pack_files {
    ARRAY(struct pack_file) files; /* in order */
};

/* One at a time may write. */
struct pack_writer {
    struct disk *disk;
    uint64_t number;
    uint64_t size;
    Manifest *manifest; /* the caller adds traces and tombstones */
    struct disk_file *file;
    struct buffer unwritten;
};

void pack_writer_init(struct pack_writer *writer, struct disk *disk, uint64_t number);
/* Copies a block from memory or from another pack. */
bool pack_add_block(struct pack_writer *writer, struct branch_id branch, const struct block *block,
                    struct error *error);
/* Makes the pack durable under its name. After a failure it may exist all the same. */
bool pack_publish(struct pack_writer *writer, struct error *error);
void pack_writer_free(struct pack_writer *writer);

/* The first takes `trace`. */
void manifest_add_trace(Manifest *manifest, StoredTrace *trace, struct bytes progress);
void manifest_add_tombstone(Manifest *manifest, struct bytes id);

/* The reverse of pack_name(). */
bool pack_parse_name(const char *name, uint64_t *number);
struct pack_file pack_file_of(uint64_t number, uint64_t size);
void pack_files_sort(struct pack_files *packs);
bool pack_list(struct disk *disk, struct pack_files *packs, struct error *error);
/* For MESSAGE_FREE. Fails with ERROR_DAMAGED, ERROR_DISK, or ERROR_CONFLICT for a newer format. */
Manifest *pack_read_manifest(struct disk *disk, const struct disk_entry *file, struct error *error);
