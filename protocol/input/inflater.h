/* Streaming gzip, zlib and zstd decoding behind one interface. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_DEFLATE,
    COMPRESSION_ZSTD
};

struct inflater;

struct inflater *inflater_new(enum compression compression);
void inflater_free(struct inflater *inflater);

/* Consumes `input` and appends to `out` until the input is used up or `room` bytes were added.
 * Concatenated members or frames are one stream. What preceded a failure stays in `out`. */
bool inflater_run(struct inflater *inflater, struct bytes *input, size_t room, struct buffer *out,
                  struct error *error);
/* Whether the input so far ends where a member or frame does. */
bool inflater_is_whole(const struct inflater *inflater);
size_t inflater_memory(const struct inflater *inflater);

/* Replaces `out` with all of `input`. Fails with ERROR_LIMIT as soon as that passes `limit`. */
bool inflate_whole(enum compression compression, struct bytes input, size_t limit,
                   struct buffer *out, struct error *error);
