#include "protocol/resolve/packet.h"

#include "protocol/base/memory.h"
#include "protocol/wire/encoder.h"

/* A packet should have one payload. Given more, Perfetto acts on the first of the highest. */
static inline int precedence(const struct field *payload)
{
    if (payload->type != WIRE_BYTES)
        return 0;
    switch (payload->number) {
    case PACKET_DEFLATE_BUNDLE:
    case PACKET_ZSTD_BUNDLE:
        return 5;
    case PACKET_CLOCK_SNAPSHOT:
        return 4;
    case PACKET_REMOTE_CLOCK_SYNC:
    case PACKET_SERVICE_EVENT:
    case PACKET_EXTENSION_DESCRIPTOR:
        return 3;
    case PACKET_TRACK_EVENT:
    case PACKET_TRACK_DESCRIPTOR:
    case PACKET_THREAD_DESCRIPTOR:
    case PACKET_FTRACE_EVENTS:
        return 2;
    default:
        return 1;
    }
}

ALWAYS_INLINE void add_payload(struct packet *packet, const struct field *field)
{
    packet->has_several_payloads = packet->payload.number != 0;
    if (!packet->has_several_payloads || field->number == packet->payload.number ||
        precedence(field) > precedence(&packet->payload))
        packet->payload = *field;
}

ALWAYS_INLINE void read_field(struct packet *packet, const struct field *field)
{
    switch (field->number) {
    case PACKET_TIMESTAMP:
        packet->timestamp = field->value;
        packet->has_timestamp = true;
        break;
    case PACKET_SEQUENCE_ID:
        packet->sequence_id = (uint32_t)field->value;
        packet->has_sequence_id = true;
        break;
    case PACKET_SEQUENCE_FLAGS:
        packet->flags = (uint32_t)field->value;
        break;
    case PACKET_TRUSTED_UID:
        packet->trusted_uid = field->whole;
        break;
    case PACKET_TRUSTED_PID:
        packet->trusted_pid = field->whole;
        break;
    case PACKET_INTERNED_DATA:
        packet->interned = field->bytes;
        break;
    case PACKET_DEFAULTS:
        packet->defaults = field->bytes;
        break;
    case PACKET_CLOCK_ID:
        packet->clock_id = (uint32_t)field->value;
        break;
    case PACKET_MACHINE_ID:
        packet->machine_id = (uint32_t)field->value;
        break;
    case PACKET_STATE_CLEARED:
        packet->has_old_clear = field->value;
        break;
    case PACKET_PREVIOUS_DROPPED:
        packet->dropped = (uint32_t)field->value;
        break;
    case PACKET_FIRST_ON_SEQUENCE:
        packet->is_first = field->value;
        break;
    case PACKET_SYNC_MARKER:
        packet->is_marker = true;
        break;
    default:
        add_payload(packet, field);
    }
}

void packet_read(struct packet *packet, struct bytes framed, struct bytes body, uint64_t offset)
{
    static const struct usual_field usual_fields[] = {
        {PACKET_TIMESTAMP, WIRE_VARINT},      {PACKET_CLOCK_ID, WIRE_VARINT},
        {PACKET_SEQUENCE_FLAGS, WIRE_VARINT}, {PACKET_TRACK_EVENT, WIRE_BYTES},
        {PACKET_TRUSTED_UID, WIRE_VARINT},    {PACKET_SEQUENCE_ID, WIRE_VARINT},
        {PACKET_TRUSTED_PID, WIRE_VARINT},
    };
    memory_clear(packet, sizeof *packet);
    packet->framed = framed;
    packet->body = body;
    packet->offset = offset;
    for (struct field field;; read_field(packet, &field)) {
        EACH_USUAL (usual, usual_fields)
            if (scan_usual(&body, *usual, &field))
                read_field(packet, &field);
        if (!scan_field(&body, &field))
            break;
    }
    packet->flags |= packet->has_old_clear ? SEQUENCE_CLEARED : 0;
    packet->is_malformed = body.size > 0;
    if (packet->is_malformed)
        packet->payload = (struct field){0};
}

void packet_append_among_payloads(const struct packet *packet, struct buffer *out)
{
    const uint32_t left_out[] = {
        PACKET_TIMESTAMP,
        PACKET_SEQUENCE_ID,
        PACKET_SEQUENCE_FLAGS,
        PACKET_INTERNED_DATA,
        PACKET_DEFAULTS,
        PACKET_CLOCK_ID,
        PACKET_MACHINE_ID,
        PACKET_SYNC_MARKER,
        PACKET_STATE_CLEARED,
        PACKET_FIRST_ON_SEQUENCE,
        PACKET_PREVIOUS_DROPPED,
        packet->payload.number,
        0,
    };
    encode_without(out, packet->body, left_out);
}
