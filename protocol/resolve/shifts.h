/* How each inner event of a bundle converts to trace time, as runs of (count, shift) in the order
 * of inner_walk(). With these a reader needs no clocks. Events past the last run have shift 0, so
 * the usual bundle has none. */
#pragma once

#include "protocol/wire/encoder.h"

/* The event's clock had no path, and Perfetto drops it. */
#define SHIFT_UNPLACED INT64_MIN

struct shift_writer {
    struct buffer *out;
    uint64_t count;
    int64_t shift;
};

struct shift_reader {
    struct bytes runs;
    uint64_t count;
    int64_t shift;
};

static inline void shifts_end_run(struct shift_writer *writer)
{
    if (writer->count > 0) {
        encode_varint(writer->out, writer->count);
        encode_varint(writer->out, zigzag_encode(writer->shift));
    }
    writer->count = 0;
}

static inline void shifts_add(struct shift_writer *writer, int64_t shift)
{
    if (shift != writer->shift)
        shifts_end_run(writer);
    writer->shift = shift;
    writer->count++;
}

static inline struct bytes shifts_finish(struct shift_writer *writer)
{
    if (writer->shift != 0)
        shifts_end_run(writer);
    return buffer_bytes(writer->out);
}

static inline int64_t shifts_next(struct shift_reader *reader)
{
    if (reader->count == 0) {
        uint64_t shift = 0;
        if (!scan_varint(&reader->runs, &reader->count) || !scan_varint(&reader->runs, &shift))
            reader->count = UINT64_MAX;
        reader->shift = zigzag_decode(shift);
    }
    reader->count--;
    return reader->shift;
}
