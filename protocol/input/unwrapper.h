/* Turns a stream that may be gzip or zstd into plain bytes. A zeroed unwrapper is ready. */
#pragma once

#include "protocol/input/inflater.h"

struct unwrapper {
    uint8_t head[4]; /* held back until they tell the compression */
    uint8_t head_size;
    uint8_t head_used;
    bool decided;
    struct inflater *inflater; /* NULL for a plain stream */
};

/* As inflater_run(). If exactly `room` bytes were added there may be more, input or not. */
bool unwrapper_run(struct unwrapper *unwrapper, struct bytes *input, size_t room,
                   struct buffer *out, struct error *error);
/* At the end of the input: adds any bytes held back, and fails if compressed data is cut off. */
bool unwrapper_finish(struct unwrapper *unwrapper, struct buffer *out, struct error *error);
void unwrapper_free(struct unwrapper *unwrapper);

/* Whether the rest of the stream passes through unchanged. */
static inline bool unwrapper_is_plain(const struct unwrapper *unwrapper)
{
    return unwrapper->decided && !unwrapper->inflater &&
           unwrapper->head_used == unwrapper->head_size;
}
