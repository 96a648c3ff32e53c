/* Cuts a Perfetto stream, split anywhere, into its top-level fields. A zeroed framer is ready. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "protocol/base/limits.h"
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

struct framer {
    uint64_t offset;     /* in the stream, of the first byte not yet returned */
    uint64_t oversized;  /* bytes still to come of a packet that is too large to hold */
    struct buffer carry; /* the start of a field that the input cut short */
    bool carry_returned;
};

enum frame_kind {
    FRAME_NONE, /* the input is used up */
    FRAME_PACKET,
    FRAME_STRAY,          /* a field other than a packet */
    FRAME_OVERSIZED,      /* the first part of a packet over MAX_PACKET_BYTES */
    FRAME_OVERSIZED_REST, /* each further part of it */
    FRAME_BROKEN,
};

struct frame {
    uint64_t offset;
    struct bytes whole; /* with its tag and length */
    struct bytes body;
};

enum frame_kind framer_next_of_any(struct framer *framer, struct bytes *input, struct frame *frame,
                                   struct error *error);

/* Consumes `input` up to the end of the next frame, which lasts until the next call. Nearly all are
 * packets that are whole in the input, and only the others are copied. */
ALWAYS_INLINE enum frame_kind framer_next(struct framer *framer, struct bytes *input,
                                          struct frame *frame, struct error *error)
{
    if (framer->carry_returned) {
        buffer_free(&framer->carry);
        framer->carry_returned = false;
    }
    const bool is_at_packet = input->size > 0 && input->data[0] == TRACE_PACKET_TAG &&
                              framer->carry.size == 0 && framer->oversized == 0;
    const uint8_t *const end =
        is_at_packet ? scan_sized_at(input->data + 1, input->data + input->size, &frame->body)
                     : NULL;
    if (!LIKELY(end && frame->body.size <= MAX_PACKET_BYTES))
        return framer_next_of_any(framer, input, frame, error);
    frame->offset = framer->offset;
    frame->whole = bytes_between(input->data, end);
    framer->offset += frame->whole.size;
    *input = (struct bytes){end, input->size - frame->whole.size};
    return FRAME_PACKET;
}

/* The bytes held of an unfinished field. */
struct bytes framer_pending(const struct framer *framer);
