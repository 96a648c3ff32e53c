/* How a page's rows are compressed. Each page names its codec. Any thread may call. */
#pragma once

#include "protocol/base/buffer.h"

/* The numbers are stored. */
enum codec {
    CODEC_ZSTD = 0,
    CODEC_COLUMNAR = 1
};

enum effort {
    EFFORT_QUICKEST, /* for a sealer, which must keep up with its upload */
    EFFORT_QUICK,    /* for other uploads */
    EFFORT_SMALL     /* for compaction: far smaller and far slower to make */
};

/* Appends the page to `out` and returns the codec that it chose. `rows` is not empty. */
enum codec codec_encode(struct bytes rows, enum effort effort, struct buffer *out);
/* Replaces `rows`. Fails unless the page decodes to exactly `plain_size` bytes. */
bool codec_decode(uint32_t codec, struct bytes page, size_t plain_size, struct buffer *rows);
