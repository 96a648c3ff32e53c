#include "storage/block/pack.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"

#include <stdio.h>
#include <xxhash.h>

#define MAGIC BYTES("TWPK")
#define WRITE_BYTES MIB
#define LIKELY_MANIFEST_BYTES (16 * KIB)
#define MAX_MANIFEST_BYTES (2047 * MIB)

enum {
    SIZE_AT = 0,
    CHECKSUM_AT = 8,
    VERSION_AT = 16,
    MAGIC_AT = 20,
    TRAILER_BYTES = 24
};

void pack_writer_init(struct pack_writer *writer, struct disk *disk, uint64_t number)
{
    *writer = (struct pack_writer){
        .disk = disk, .number = number, .manifest = MESSAGE_NEW(Manifest, manifest)};
}

static bool flush(struct pack_writer *writer, struct error *error)
{
    struct disk *disk = writer->disk;
    if (!writer->file && disk->remove(disk, UNFINISHED_PACK, error))
        writer->file = disk->create(disk, UNFINISHED_PACK, error);
    if (!writer->file || !disk->append(disk, writer->file, buffer_bytes(&writer->unwritten), error))
        return false;
    writer->size += writer->unwritten.size;
    writer->unwritten.size = 0;
    return true;
}

bool pack_add_block(struct pack_writer *writer, struct branch_id branch, const struct block *block,
                    struct error *error)
{
    StoredBlock *stored = MESSAGE_NEW(StoredBlock, stored_block);
    message_set_bytes(&stored->trace_id, trace_id_bytes(&branch.trace));
    stored->branch = branch.number;
    stored->first_number = block->first_number;
    stored->last_number = block->last_number;
    stored->offset = writer->size + writer->unwritten.size;
    stored->size = block->size;
    stored->plain_size = block->plain_size;
    stored->header_size = block->header_size;
    stored->header_checksum = block->header_checksum;
    stored->is_compact = block->is_compact;
    MESSAGE_APPEND(writer->manifest, blocks, stored);
    return block_read(writer->disk, block, 0, block->size, &writer->unwritten, error) &&
           (writer->unwritten.size < WRITE_BYTES || flush(writer, error));
}

bool pack_publish(struct pack_writer *writer, struct error *error)
{
    struct disk *disk = writer->disk;
    struct buffer *out = &writer->unwritten;
    struct buffer plain = {0};
    const size_t start = out->size;
    message_pack(&writer->manifest->base, &plain);
    compress_frame(buffer_bytes(&plain), COMPRESS_FAST, out);
    buffer_free(&plain);
    const size_t size = out->size - start;
    encode_fixed(out, size, 8);
    encode_fixed(out, XXH3_64bits_withSeed(out->data + start, size, STORED_FORMAT_VERSION), 8);
    encode_fixed(out, STORED_FORMAT_VERSION, 4);
    buffer_append(out, MAGIC);
    if (!flush(writer, error) || !disk->sync(disk, writer->file, error) ||
        !disk->rename(disk, UNFINISHED_PACK, pack_name(writer->number).text, error))
        return false;
    disk->close(disk, writer->file);
    writer->file = NULL;
    return disk->sync_folder(disk, PACK_FOLDER, error);
}

void pack_writer_free(struct pack_writer *writer)
{
    if (writer->file) {
        struct error ignored;
        writer->disk->close(writer->disk, writer->file);
        writer->disk->remove(writer->disk, UNFINISHED_PACK, &ignored);
    }
    buffer_free(&writer->unwritten);
    MESSAGE_FREE(writer->manifest);
}

void manifest_add_trace(Manifest *manifest, StoredTrace *trace, struct bytes progress)
{
    ManifestTrace *entry = MESSAGE_NEW(ManifestTrace, manifest_trace);
    entry->trace = trace;
    message_set_bytes(&entry->progress, progress);
    MESSAGE_APPEND(manifest, traces, entry);
}

void manifest_add_tombstone(Manifest *manifest, struct bytes id)
{
    ProtobufCBinaryData copy = {0};
    message_set_bytes(&copy, id);
    MESSAGE_APPEND(manifest, deleted_ids, copy);
}

bool pack_parse_name(const char *name, uint64_t *number)
{
    const char *slash = strchr(name, '/');
    *number = slash ? strtoull(slash + 1, NULL, 10) : 0;
    return strcmp(name, pack_name(*number).text) == 0;
}

struct pack_file pack_file_of(uint64_t number, uint64_t size)
{
    struct pack_file file = {number, {.size = size}};
    (void)snprintf(file.entry.name, sizeof file.entry.name, "%s", pack_name(number).text);
    return file;
}

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(((const struct pack_file *)a)->number, ((const struct pack_file *)b)->number);
}

void pack_files_sort(struct pack_files *packs)
{
    ARRAY_SORT(packs->files, compare_numbers);
}

bool pack_list(struct disk *disk, struct pack_files *packs, struct error *error)
{
    struct disk_listing listing = {0};
    const bool ok = disk->list(disk, PACK_FOLDER, &listing, error);
    ARRAY_EACH (entry, listing.entries) {
        uint64_t number = 0;
        if (pack_parse_name(entry->name, &number))
            ARRAY_PUSH(packs->files, (struct pack_file){number, *entry});
    }
    ARRAY_FREE(listing.entries);
    pack_files_sort(packs);
    return ok;
}

static bool damaged(const struct disk_entry *file, struct error *error)
{
    return FAIL(error, ERROR_DAMAGED, "the manifest of %s is damaged", file->name);
}

static bool read_frame(struct disk *disk, const struct disk_entry *file, struct buffer *frame,
                       struct error *error)
{
    if (file->size < TRAILER_BYTES)
        return damaged(file, error);
    const uint64_t end = file->size - TRAILER_BYTES;
    const uint64_t likely = MIN(file->size, LIKELY_MANIFEST_BYTES);
    if (disk->prefetch)
        disk->prefetch(disk, file->name, file->size - likely, likely);
    if (!disk->read(disk, file->name, end, TRAILER_BYTES, frame, error))
        return false;
    const uint64_t size = scan_fixed(frame->data + SIZE_AT, 8);
    const uint64_t checksum = scan_fixed(frame->data + CHECKSUM_AT, 8);
    const uint64_t version = scan_fixed(frame->data + VERSION_AT, 4);
    if (!bytes_equal((struct bytes){frame->data + MAGIC_AT, 4}, MAGIC) || size > end)
        return damaged(file, error);
    frame->size = 0;
    if (!disk->read(disk, file->name, end - size, size, frame, error))
        return false;
    return XXH3_64bits_withSeed(frame->data, size, version) == checksum
               ? format_is_known(version, file->name, error)
               : damaged(file, error);
}

static bool is_whole(const Manifest *manifest, uint64_t file_size)
{
    for (size_t i = 0; i < manifest->n_traces; i++)
        if (!stored_trace_is_whole(manifest->traces[i]->trace))
            return false;
    for (size_t i = 0; i < manifest->n_edits; i++)
        if (manifest->edits[i]->trace_id.len != TRACE_ID_BYTES || !manifest->edits[i]->settings)
            return false;
    for (size_t i = 0; i < manifest->n_blocks; i++) {
        const StoredBlock *block = manifest->blocks[i];
        if (block->trace_id.len != TRACE_ID_BYTES || block->offset > file_size ||
            block->size > file_size - block->offset || block->header_size > block->size)
            return false;
    }
    return true;
}

Manifest *pack_read_manifest(struct disk *disk, const struct disk_entry *file, struct error *error)
{
    struct buffer frame = {0};
    struct buffer plain = {0};
    Manifest *manifest = NULL;
    if (read_frame(disk, file, &frame, error)) {
        if (decompress_frame(buffer_bytes(&frame), MAX_MANIFEST_BYTES, &plain))
            manifest = manifest__unpack(NULL, plain.size, plain.data);
        if (!manifest || !is_whole(manifest, file->size)) {
            MESSAGE_FREE(manifest);
            manifest = NULL;
            damaged(file, error);
        }
    }
    buffer_free(&frame);
    buffer_free(&plain);
    return manifest;
}
