/* How a page's rows are compressed. Each page names its codec. */
#pragma once

#include "protocol/base/buffer.h"

/* The numbers are stored. */
enum codec {
    CODEC_ZSTD = 0
};

/* Appends the page to `out` and returns the codec that it chose. */
enum codec codec_encode(struct bytes rows, struct buffer *out);
/* Replaces `rows`. Fails unless the page decodes to exactly `plain_size` bytes. */
bool codec_decode(uint32_t codec, struct bytes page, size_t plain_size, struct buffer *rows);
