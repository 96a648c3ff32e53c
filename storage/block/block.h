/* A block: an immutable run of one trace's records, in a pack or still in memory. */
#pragma once

#include "protocol/resolve/record.h"
#include "storage/disk/disk.h"
#include "storage/stored.pb-c.h"

#include <stdatomic.h>

/* The bytes of a block that no pack holds yet, shared between its trace and readers. */
struct block_bytes {
    atomic_uint references;
    struct buffer bytes;
};

struct block {
    uint64_t first_number; /* these are as in StoredBlock */
    uint64_t last_number;
    uint64_t offset;
    uint64_t size;
    uint64_t plain_size;
    uint64_t header_checksum;
    uint32_t header_size;
    bool is_compact;
    uint64_t pack;
    struct block_bytes *memory; /* one reference; if set, `pack` and `offset` are not */
};

struct block_list {
    ARRAY(struct block) blocks;
};

struct page {
    const struct block *block;
    uint64_t offset; /* in the block */
    uint64_t checksum;
    uint32_t size;
    uint32_t plain_size;
    uint32_t codec;
    uint32_t stream;
    bool has_carried;
    int64_t time;  /* of its first record */
    int64_t first; /* the times that its records cover */
    int64_t last;
};

/* Pages that are derived from a block's records, beside those of enum stream: see summary.h. */
enum {
    STREAM_SUMMARY = STREAM_COUNT,
    STREAM_EXTENTS,
    STREAM_CENSUS, /* see census.h */
    PAGE_STREAM_COUNT
};

/* Where the rows of those pages go. Each is borrowed for the call. */
struct page_sink {
    void (*add)(struct page_sink *sink, uint32_t stream, const struct record *record);
};

struct page_list {
    ARRAY(struct page) pages;
};

struct pack_name {
    char text[48];
};

struct pack_name pack_name(uint64_t pack);

/* A copy with its own reference to any memory. */
struct block block_share(const struct block *block);
void block_release(struct block *block);
void block_list_free(struct block_list *list);

/* These fail with ERROR_DAMAGED if what they read is not what was written, or with ERROR_DISK. */

/* Appends a part of the block as it is stored, unchecked. */
bool block_read(struct disk *disk, const struct block *block, uint64_t offset, size_t size,
                struct buffer *out, struct error *error);
/* Appends the block's pages, which point at `block`. The header is for MESSAGE_FREE. */
BlockHeader *block_read_header(struct disk *disk, const struct block *block, struct page_list *list,
                               struct error *error);
/* Replaces `rows` with the page's. */
bool page_read(struct disk *disk, const struct page *page, struct buffer *rows,
               struct error *error);

/* Gives `sink` the records of the streams in a mask of 1 << stream, page by page. */
bool block_replay(struct disk *disk, const struct block *block, unsigned streams,
                  struct record_sink *sink, struct error *error);
