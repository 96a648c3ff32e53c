#include "storage/block/codec.h"

#include "protocol/base/compress.h"
#include "storage/codec/columnar.h"

#define TINY_BYTES 256 /* no effort saves anything on less */

/* The stronger level manages only a few MB/s, so it is kept for small pages. */
#define STRONG_LEVEL 9
#define STRONGEST_LEVEL 19
#define STRONGEST_BYTES MIB

/* Leaves `page` empty unless it is proven to decode, since it may become the only copy. */
static void try_columnar(struct bytes rows, struct buffer *page)
{
    if (rows.size > COLUMNAR_MAX_BYTES)
        return;
    struct buffer decoded = {0};
    columnar_encode(rows, page);
    if (!columnar_decode(buffer_bytes(page), rows.size, &decoded) ||
        !bytes_equal(buffer_bytes(&decoded), rows))
        page->size = 0;
    buffer_free(&decoded);
}

enum codec codec_encode(struct bytes rows, enum effort effort, struct buffer *out)
{
    if (effort == EFFORT_QUICK || rows.size < TINY_BYTES) {
        compress_frame(rows, COMPRESS_FAST, out);
        return CODEC_ZSTD;
    }
    struct buffer columnar = {0};
    struct buffer plain = {0};
    try_columnar(rows, &columnar);
    /* A strong level seldom saves a third, so it is tried only where that would win. */
    compress_frame(rows, COMPRESS_NORMAL, &plain);
    if (columnar.size == 0 || plain.size / 3 * 2 < columnar.size) {
        plain.size = 0;
        compress_frame(rows, rows.size <= STRONGEST_BYTES ? STRONGEST_LEVEL : STRONG_LEVEL, &plain);
    }
    const bool is_columnar = columnar.size > 0 && columnar.size < plain.size;
    buffer_append(out, buffer_bytes(is_columnar ? &columnar : &plain));
    buffer_free(&columnar);
    buffer_free(&plain);
    return is_columnar ? CODEC_COLUMNAR : CODEC_ZSTD;
}

bool codec_decode(uint32_t codec, struct bytes page, size_t plain_size, struct buffer *rows)
{
    if (codec == CODEC_COLUMNAR)
        return columnar_decode(page, plain_size, rows);
    rows->size = 0;
    return codec == CODEC_ZSTD && decompress_frame(page, plain_size, rows) &&
           rows->size == plain_size;
}
