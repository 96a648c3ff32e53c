/* Cuts a Perfetto stream, split anywhere, into its top-level fields. A zeroed framer is ready. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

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

/* Consumes `input` up to the end of the next frame, which lasts until the next call. */
enum frame_kind framer_next(struct framer *framer, struct bytes *input, struct frame *frame,
                            struct error *error);
/* The bytes held of an unfinished field. */
struct bytes framer_pending(const struct framer *framer);
