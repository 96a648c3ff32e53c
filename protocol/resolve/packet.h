/* One TracePacket as it arrived, with its envelope read. Everything points into its bytes. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

struct packet {
    struct bytes framed; /* with its tag and length */
    struct bytes body;
    uint64_t offset; /* in the upload, of the packet or its bundle */
    uint64_t timestamp;
    uint32_t sequence_id;
    uint32_t machine_id;
    uint32_t clock_id;
    uint32_t flags;   /* SEQUENCE_*, with the old spelling of a clear folded in */
    uint32_t dropped; /* why packets were lost before it, or 0 */
    bool is_malformed;
    bool has_timestamp;
    bool has_sequence_id;
    bool is_first;
    bool is_marker;
    bool has_old_clear;
    bool has_several_payloads;
    struct bytes interned; /* these have no data if absent */
    struct bytes defaults;
    struct bytes trusted_uid; /* whole fields */
    struct bytes trusted_pid;
    struct field payload; /* the one that Perfetto acts on; its number is 0 if there is none */
};

void packet_read(struct packet *packet, struct bytes framed, struct bytes body, uint64_t offset);

void packet_append_among_payloads(const struct packet *packet, struct buffer *out);

/* Appends the fields that pass through as they are: all but the envelope and `payload`. */
static inline void packet_append_others(const struct packet *packet, struct buffer *out)
{
    if (packet->has_several_payloads) {
        packet_append_among_payloads(packet, out);
    } else {
        buffer_append_short(out, packet->trusted_uid);
        buffer_append_short(out, packet->trusted_pid);
    }
}

/* Whether its envelope does anything to its sequence's state. */
static inline bool packet_changes_state(const struct packet *packet)
{
    return packet->flags & SEQUENCE_CLEARED || packet->dropped || packet->is_first ||
           packet->defaults.data || packet->interned.size > 0;
}

static inline bool packet_is_bundle(const struct packet *packet)
{
    return packet->payload.number == PACKET_DEFLATE_BUNDLE ||
           packet->payload.number == PACKET_ZSTD_BUNDLE;
}
