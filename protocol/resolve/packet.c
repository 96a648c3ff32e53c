#include "protocol/resolve/packet.h"

#include "protocol/wire/encoder.h"

/* A packet should have one payload. Given more, Perfetto acts on the first of the highest. */
static int precedence(const struct field *payload)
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

static void add_payload(struct packet *packet, const struct field *field)
{
    packet->has_several_payloads = packet->payload.number != 0;
    if (!packet->has_several_payloads || field->number == packet->payload.number ||
        precedence(field) > precedence(&packet->payload))
        packet->payload = *field;
}

void packet_read(struct packet *packet, struct bytes framed, struct bytes body, uint64_t offset)
{
    *packet = (struct packet){.framed = framed, .body = body, .offset = offset};
    bool cleared = false;
    for (struct field field; scan_field(&body, &field);) {
        switch (field.number) {
        case PACKET_TIMESTAMP:
            packet->timestamp = field.value;
            packet->has_timestamp = true;
            break;
        case PACKET_SEQUENCE_ID:
            packet->sequence_id = (uint32_t)field.value;
            packet->has_sequence_id = true;
            break;
        case PACKET_SEQUENCE_FLAGS:
            packet->flags = (uint32_t)field.value;
            break;
        case PACKET_TRUSTED_UID:
            packet->trusted_uid = field.whole;
            break;
        case PACKET_TRUSTED_PID:
            packet->trusted_pid = field.whole;
            break;
        case PACKET_INTERNED_DATA:
            packet->interned = field.bytes;
            break;
        case PACKET_DEFAULTS:
            packet->defaults = field.bytes;
            break;
        case PACKET_CLOCK_ID:
            packet->clock_id = (uint32_t)field.value;
            break;
        case PACKET_MACHINE_ID:
            packet->machine_id = (uint32_t)field.value;
            break;
        case PACKET_STATE_CLEARED:
            cleared = field.value;
            break;
        case PACKET_PREVIOUS_DROPPED:
            packet->dropped = (uint32_t)field.value;
            break;
        case PACKET_FIRST_ON_SEQUENCE:
            packet->is_first = field.value;
            break;
        case PACKET_SYNC_MARKER:
            packet->is_marker = true;
            break;
        default:
            add_payload(packet, &field);
        }
    }
    packet->flags |= cleared ? SEQUENCE_CLEARED : 0;
    packet->is_malformed = body.size > 0;
    if (packet->is_malformed)
        packet->payload = (struct field){0};
}

void packet_append_others(const struct packet *packet, struct buffer *out)
{
    if (!packet->has_several_payloads) {
        buffer_append(out, packet->trusted_uid);
        buffer_append(out, packet->trusted_pid);
        return;
    }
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
