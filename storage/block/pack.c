#include "storage/block/pack.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "storage/format.h"

#include <stdio.h>
#include <xxhash.h>

#define MAGIC BYTES("TWPK")
#define TEMPORARY_SUFFIX ".new"
#define WRITE_BYTES MIB
#define MAX_MANIFEST_BYTES (2047 * MIB)

enum {
    SIZE_AT = 0,
    CHECKSUM_AT = 8,
    VERSION_AT = 16,
    MAGIC_AT = 20,
    TRAILER_BYTES = 24
};

static struct disk_entry temporary_name(const struct pack_writer *writer)
{
    struct disk_entry file = {0};
    (void)snprintf(file.name, sizeof file.name, "%s" TEMPORARY_SUFFIX,
                   pack_name(writer->number).text);
    return file;
}

void pack_writer_init(struct pack_writer *writer, struct disk *disk, uint64_t number)
{
    *writer = (struct pack_writer){
        .disk = disk, .number = number, .manifest = MESSAGE_NEW(Manifest, manifest)};
}

static bool flush(struct pack_writer *writer, struct error *error)
{
    struct disk *disk = writer->disk;
    if (!writer->file)
        writer->file = disk->create(disk, temporary_name(writer).name, error);
    if (!writer->file || !disk->append(disk, writer->file, buffer_bytes(&writer->unwritten), error))
        return false;
    writer->size += writer->unwritten.size;
    writer->unwritten.size = 0;
    return true;
}

bool pack_add_block(struct pack_writer *writer, struct trace_id trace, const struct block *block,
                    struct error *error)
{
    StoredBlock *stored = MESSAGE_NEW(StoredBlock, stored_block);
    message_set_bytes(&stored->trace_id, trace_id_bytes(&trace));
    stored->first_number = block->first_number;
    stored->last_number = block->last_number;
    stored->offset = writer->size + writer->unwritten.size;
    stored->size = block->size;
    stored->plain_size = block->plain_size;
    stored->header_size = block->header_size;
    stored->header_checksum = block->header_checksum;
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
        !disk->rename(disk, temporary_name(writer).name, pack_name(writer->number).text, error))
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
        writer->disk->remove(writer->disk, temporary_name(writer).name, &ignored);
    }
    buffer_free(&writer->unwritten);
    MESSAGE_FREE(writer->manifest);
}

bool pack_parse_name(const char *name, uint64_t *number)
{
    *number = strtoull(name + sizeof PACK_FOLDER, NULL, 10);
    return strcmp(name, pack_name(*number).text) == 0;
}

bool pack_is_temporary(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, TEMPORARY_SUFFIX) == 0;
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

Manifest *pack_read_manifest(struct disk *disk, const struct disk_entry *file, struct error *error)
{
    struct buffer frame = {0};
    struct buffer plain = {0};
    Manifest *manifest = NULL;
    if (read_frame(disk, file, &frame, error)) {
        if (decompress_frame(buffer_bytes(&frame), MAX_MANIFEST_BYTES, &plain))
            manifest = manifest__unpack(NULL, plain.size, plain.data);
        if (!manifest)
            damaged(file, error);
    }
    buffer_free(&frame);
    buffer_free(&plain);
    return manifest;
}
