#include "storage/block/block.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "storage/block/codec.h"
#include "storage/block/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#define MAX_HEADER_BYTES (256 * MIB)
#define PREFETCH_BYTES (64 * KIB)

struct pack_name pack_name(uint64_t pack)
{
    struct pack_name name;
    (void)snprintf(name.text, sizeof name.text, PACK_FOLDER "/%016" PRIu64 ".pack", pack);
    return name;
}

struct block block_share(const struct block *block)
{
    if (block->memory)
        block->memory->references++;
    return *block;
}

void block_release(struct block *block)
{
    if (block->memory && --block->memory->references == 0) {
        buffer_free(&block->memory->bytes);
        free(block->memory);
    }
    block->memory = NULL;
}

void block_list_free(struct block_list *list)
{
    ARRAY_EACH (block, list->blocks)
        block_release(block);
    ARRAY_FREE(list->blocks);
}

bool block_read(struct disk *disk, const struct block *block, uint64_t offset, size_t size,
                struct buffer *out, struct error *error)
{
    if (!block->memory)
        return disk->read(disk, pack_name(block->pack).text, block->offset + offset, size, out,
                          error);
    buffer_append(out, (struct bytes){block->memory->bytes.data + offset, size});
    return true;
}

static bool damaged(const struct block *block, uint64_t offset, const char *what,
                    struct error *error)
{
    return FAIL(error, ERROR_DAMAGED, "the %s at byte %" PRIu64 " of %s is damaged", what,
                block->offset + offset, pack_name(block->pack).text);
}

static void list_pages(const struct block *block, const BlockHeader *header, struct page_list *list)
{
    uint64_t offset = block->header_size;
    for (size_t i = 0; i < header->n_pages; i++) {
        const PageHeader *stored = header->pages[i];
        const struct page page = {
            .block = block,
            .offset = offset,
            .checksum = stored->checksum,
            .size = stored->size,
            .plain_size = stored->plain_size,
            .codec = stored->codec,
            .stream = stored->stream,
            .has_carried = stored->has_carried,
            .time = stored->time_ns,
            .first = wrapping_add(stored->time_ns, stored->first_ns),
            .last = wrapping_add(stored->time_ns, stored->last_ns),
        };
        ARRAY_PUSH(list->pages, page);
        offset += page.size;
    }
}

static void prefetch(struct disk *disk, const struct block *block, uint64_t from, uint64_t to)
{
    if (!block->memory && disk->prefetch && from < to && to - from <= PREFETCH_BYTES)
        disk->prefetch(disk, pack_name(block->pack).text, block->offset + from, to - from);
}

/* Every window reads these pages of every block, and they lie together near its end. */
static void prefetch_state(struct disk *disk, const struct block *block, const BlockHeader *header)
{
    uint64_t from = block->header_size;
    uint64_t to = from;
    for (size_t i = 0; i < header->n_pages && header->pages[i]->stream != STREAM_CENSUS; i++) {
        to += header->pages[i]->size;
        if (header->pages[i]->stream <= STREAM_DEFINITIONS)
            from = to;
    }
    prefetch(disk, block, from, to);
}

BlockHeader *block_read_header(struct disk *disk, const struct block *block, struct page_list *list,
                               struct error *error)
{
    struct buffer stored = {0};
    struct buffer plain = {0};
    BlockHeader *header = NULL;
    if (block->plain_size <= PREFETCH_BYTES)
        prefetch(disk, block, 0, block->size);
    if (block_read(disk, block, 0, block->header_size, &stored, error)) {
        if (XXH3_64bits(stored.data, stored.size) == block->header_checksum &&
            decompress_frame(buffer_bytes(&stored), MAX_HEADER_BYTES, &plain))
            header = block_header__unpack(NULL, plain.size, plain.data);
        if (header) {
            list_pages(block, header, list);
            prefetch_state(disk, block, header);
        } else {
            damaged(block, 0, "block header", error);
        }
    }
    buffer_free(&stored);
    buffer_free(&plain);
    return header;
}

bool page_read(struct disk *disk, const struct page *page, struct buffer *rows, struct error *error)
{
    struct buffer stored = {0};
    bool ok = block_read(disk, page->block, page->offset, page->size, &stored, error);
    if (ok && (XXH3_64bits(stored.data, stored.size) != page->checksum ||
               !codec_decode(page->codec, buffer_bytes(&stored), page->plain_size, rows)))
        ok = damaged(page->block, page->offset, "page", error);
    buffer_free(&stored);
    return ok;
}

bool block_replay(struct disk *disk, const struct block *block, unsigned streams,
                  struct record_sink *sink, struct error *error)
{
    struct page_list list = {0};
    struct buffer plain = {0};
    BlockHeader *header = block_read_header(disk, block, &list, error);
    bool ok = header != NULL;
    ARRAY_EACH (page, list.pages) {
        if (!ok || page->stream >= STREAM_COUNT || !(streams & 1U << page->stream))
            continue;
        ok = page_read(disk, page, &plain, error);
        struct bytes rows = buffer_bytes(&plain);
        for (struct record record = {0}; ok && row_read(&rows, &record);)
            sink->add(sink, &record);
    }
    MESSAGE_FREE(header);
    buffer_free(&plain);
    ARRAY_FREE(list.pages);
    return ok;
}
