#include "protocol/input/framer.h"

#include "protocol/base/limit_hits.h"
#include <inttypes.h>

/* Perfetto's writers cannot express a longer one, so such a length is damage, not a packet. */
#define LONGEST_FIELD_BYTES ((UINT64_C(1) << 28) - 1)

struct header {
    uint64_t tag;
    size_t size;
    uint64_t body_size;
};

enum header_state {
    HEADER_SHORT,
    HEADER_WHOLE,
    HEADER_BAD
};

static enum header_state read_header(struct bytes input, struct header *header)
{
    struct bytes rest = input;
    header->body_size = 0;
    if (!scan_varint(&rest, &header->tag))
        return rest.size < VARINT_MAX_BYTES ? HEADER_SHORT : HEADER_BAD;
    const uint64_t type = header->tag & 7;
    if (header->tag < 8 || header->tag > UINT32_MAX)
        return HEADER_BAD;
    if (type == WIRE_BYTES || type == WIRE_VARINT) {
        uint64_t value = 0;
        if (!scan_varint(&rest, &value))
            return rest.size < VARINT_MAX_BYTES ? HEADER_SHORT : HEADER_BAD;
        header->body_size = type == WIRE_BYTES ? value : 0;
    } else if (type == WIRE_FIXED64 || type == WIRE_FIXED32) {
        header->body_size = type == WIRE_FIXED64 ? 8 : 4;
    } else {
        return HEADER_BAD;
    }
    header->size = input.size - rest.size;
    return HEADER_WHOLE;
}

static enum frame_kind give(struct framer *framer, enum frame_kind kind, struct bytes whole,
                            size_t header_size, struct frame *frame)
{
    *frame = (struct frame){framer->offset, whole, whole};
    bytes_take(&frame->body, header_size);
    framer->offset += whole.size;
    return kind;
}

static enum frame_kind kind_of(const struct header *header)
{
    return header->tag == TRACE_PACKET_TAG ? FRAME_PACKET : FRAME_STRAY;
}

static enum frame_kind gather(struct framer *framer, struct bytes *input, struct frame *frame,
                              struct error *error)
{
    struct header header;
    enum header_state state = HEADER_SHORT;
    while ((state = read_header(buffer_bytes(&framer->carry), &header)) == HEADER_SHORT) {
        if (input->size == 0)
            return FRAME_NONE;
        buffer_append(&framer->carry, bytes_take(input, 1));
    }
    if (state == HEADER_BAD) {
        error_set(error, ERROR_BROKEN_STREAM,
                  "broken framing at byte %" PRIu64 ": 0x%02x does not begin a packet",
                  framer->offset, framer->carry.data[0]);
        return FRAME_BROKEN;
    }
    if (header.body_size > LONGEST_FIELD_BYTES) {
        limit_hit(LIMIT_PACKET_BYTES);
        error_set(error, ERROR_BROKEN_STREAM,
                  "broken framing at byte %" PRIu64 ": a length of %" PRIu64
                  " is far over max_packet_bytes (%zu)",
                  framer->offset, header.body_size, MAX_PACKET_BYTES);
        return FRAME_BROKEN;
    }
    enum frame_kind kind = kind_of(&header);
    if (header.body_size > MAX_PACKET_BYTES) {
        framer->oversized = header.body_size;
        kind = FRAME_OVERSIZED;
    } else {
        const size_t size = header.size + header.body_size;
        buffer_append(&framer->carry, bytes_take(input, size - framer->carry.size));
        if (framer->carry.size < size)
            return FRAME_NONE;
    }
    framer->carry_returned = true;
    return give(framer, kind, buffer_bytes(&framer->carry), header.size, frame);
}

enum frame_kind framer_next_of_any(struct framer *framer, struct bytes *input, struct frame *frame,
                                   struct error *error)
{
    if (input->size == 0)
        return FRAME_NONE;
    if (framer->oversized > 0) {
        const struct bytes part = bytes_take(input, framer->oversized);
        framer->oversized -= part.size;
        return give(framer, FRAME_OVERSIZED_REST, part, 0, frame);
    }
    return gather(framer, input, frame, error);
}

struct bytes framer_pending(const struct framer *framer)
{
    return (struct bytes){framer->carry.data, framer->carry_returned ? 0 : framer->carry.size};
}
