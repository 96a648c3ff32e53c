#include "storage/block/codec.h"

#include "protocol/base/compress.h"

enum codec codec_encode(struct bytes rows, struct buffer *out)
{
    compress_frame(rows, COMPRESS_NORMAL, out);
    return CODEC_ZSTD;
}

bool codec_decode(uint32_t codec, struct bytes page, size_t plain_size, struct buffer *rows)
{
    rows->size = 0;
    return codec == CODEC_ZSTD && decompress_frame(page, plain_size, rows) &&
           rows->size == plain_size;
}
