#include "storage/block/codec.h"

#include "protocol/base/compress.h"
#include "storage/codec/columnar.h"

#define TINY_BYTES 256 /* no effort saves anything on less */

/* The strongest level and the other styles are slow, so they are kept for small pages. */
#define STRONG_LEVEL 9
#define STRONGEST_LEVEL 19
#define SMALL_PAGE_BYTES MIB
#define LEAST_STYLED_BYTES (4 * KIB)

/* Replaces `best` if the page is smaller and is proven to decode, since it may be the only copy. */
static void try_columnar(struct bytes rows, enum columnar_style style, struct buffer *best)
{
    if (rows.size > COLUMNAR_MAX_BYTES)
        return;
    struct buffer page = {0};
    struct buffer decoded = {0};
    columnar_encode(rows, style, &page);
    if ((best->size == 0 || page.size < best->size) &&
        columnar_decode(buffer_bytes(&page), rows.size, &decoded) &&
        bytes_equal(buffer_bytes(&decoded), rows))
        buffer_swap(best, &page);
    buffer_free(&page);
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
    try_columnar(rows, STYLE_EVENTS, &columnar);
    /* More effort seldom saves a third, so it is spent only where columns have saved less. */
    compress_frame(rows, COMPRESS_NORMAL, &plain);
    if (columnar.size == 0 || plain.size / 3 * 2 < columnar.size) {
        const bool is_small = rows.size <= SMALL_PAGE_BYTES;
        plain.size = 0;
        compress_frame(rows, is_small ? STRONGEST_LEVEL : STRONG_LEVEL, &plain);
        if (is_small && rows.size >= LEAST_STYLED_BYTES) {
            try_columnar(rows, STYLE_TABLES, &columnar);
            try_columnar(rows, STYLE_SNAPSHOTS, &columnar);
        }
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
