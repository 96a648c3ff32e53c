/* Whole zstd frames, with one reused context for each thread. */
#pragma once

#include "protocol/base/buffer.h"

enum {
    COMPRESS_FASTEST = -1,
    COMPRESS_FAST = 1,
    COMPRESS_NORMAL = 3
};

/* Appends one frame that records its inflated size. */
void compress_frame(struct bytes plain, int level, struct buffer *out);
/* Appends the contents of exactly one frame. Fails if it is broken or holds more than `limit`. */
bool decompress_frame(struct bytes frame, size_t limit, struct buffer *out);
