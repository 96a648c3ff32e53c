/* Chooses what to drop. debts.c makes up for it in what is kept. */
#include "protocol/upload/shedder.h"

#include "protocol/base/limits.h"
#include "protocol/input/framer.h"
#include "protocol/input/inflater.h"
#include "protocol/upload/debts.h"
#include "protocol/wire/encoder.h"

#define MAX_SLICE_DEPTH 512 /* Perfetto shows nothing deeper */

/* The open slices of a track, from its outermost dropped begin or its last lost end inwards. */
struct nesting {
    uint32_t depth;
    bool has_lost_end; /* so no slice outside these may end */
    uint8_t was_kept[MAX_SLICE_DEPTH / 8];
};

struct shedder {
    struct framer framer;
    bool is_helpless;
    bool drops_oversized;
    enum shed_level level;
    struct shed_totals totals;
    struct debts debts;
    MAP(struct nesting) nestings;
    struct buffer bundle;
};

struct shedder *shedder_new(void)
{
    return NEW(struct shedder);
}

void shedder_free(struct shedder *shedder)
{
    buffer_free(&shedder->framer.carry);
    debts_free(&shedder->debts);
    MAP_FREE(shedder->nestings);
    buffer_free(&shedder->bundle);
    free(shedder);
}

/* Only payloads that no later packet depends on, beyond their deltas. One that we do not know
 * counts as state. */
static bool is_event(const struct packet *packet)
{
    const struct bytes payload = packet->payload.bytes;
    if (packet->has_several_payloads)
        return false;
    switch (packet->payload.number) {
    case PACKET_FTRACE_EVENTS:
        return scan_find(payload, BUNDLE_GENERIC_DESCRIPTORS).number == 0;
    case PACKET_POWER_RAILS:
    case PACKET_GPU_COUNTER_EVENT:
        return scan_find(payload, 1).number == 0; /* their descriptors */
    case 7:                                       /* sys_stats */
    case 9:                                       /* process_stats */
    case 38:                                      /* battery */
    case 66:                                      /* perf_sample */
    case 135:                                     /* stack_sample */
    case PACKET_TRACK_EVENT:
    case PACKET_ANDROID_LOG:
    case PACKET_STREAMING_PROFILE:
    case PACKET_FRAME_TIMELINE:
    case PACKET_STATSD_ATOM:
    case PACKET_NETWORK_BUNDLE:
    case PACKET_ETW_EVENTS:
        return true;
    default:
        return false;
    }
}

static bool has_state_in_envelope(const struct packet *packet)
{
    return packet->flags & SEQUENCE_CLEARED || packet->dropped || packet->is_first ||
           packet->interned.data || packet->defaults.data;
}

/* A sequence that has never cleared has no state to lose, and no clear to wait for. */
static bool breaks_sequence(const struct sequence_debts *sequence, const struct packet *packet)
{
    return packet->flags & SEQUENCE_CLEARED || packet->dropped || packet->defaults.data ||
           (sequence->is_valid &&
            (packet->interned.data || packet->payload.number == PACKET_TRACK_DESCRIPTOR ||
             packet->payload.number == PACKET_THREAD_DESCRIPTOR));
}

/* Returns TYPE_BEGIN or TYPE_END with the stack that the event belongs to, or another type. */
static uint64_t find_edge(const struct sequence_debts *sequence, struct bytes event,
                          struct map_key *stack)
{
    const struct field track = scan_find(event, EVENT_TRACK_UUID);
    const uint64_t uuid = track.number != 0 ? track.value : sequence->default_track;
    const uint64_t machine = sequence->key >> 32 << 32;
    const struct bytes legacy = scan_find(event, EVENT_LEGACY).bytes;
    const uint64_t phase = scan_find(legacy, LEGACY_PHASE).value;
    if (phase == 'b' || phase == 'S' || phase == 'e' || phase == 'F') {
        *stack = KEY(machine | UINT32_MAX, scan_find(legacy, LEGACY_UNSCOPED_ID).value ^
                                               scan_find(legacy, LEGACY_LOCAL_ID).value ^
                                               scan_find(legacy, LEGACY_GLOBAL_ID).value);
        return phase == 'b' || phase == 'S' ? TYPE_BEGIN : TYPE_END;
    }
    *stack = uuid != 0 ? KEY(machine, uuid)
                       : KEY(sequence->key, scan_find(legacy, LEGACY_TID_OVERRIDE).value);
    if (phase == 0)
        return scan_find(event, EVENT_TYPE).value;
    return phase == 'B' ? TYPE_BEGIN : phase == 'E' ? TYPE_END : TYPE_INSTANT;
}

static struct nesting *find_nesting(struct shedder *shedder, struct map_key stack, bool makes)
{
    return makes && MAP_COUNT(shedder->nestings) < MAX_TRACKS ? MAP_AT(shedder->nestings, stack)
                                                              : MAP_FIND(shedder->nestings, stack);
}

static void begin_slice(struct shedder *shedder, struct map_key stack, bool is_kept)
{
    struct nesting *nesting = find_nesting(shedder, stack, !is_kept);
    if (!nesting)
        return;
    const uint32_t at = nesting->depth++;
    if (at < MAX_SLICE_DEPTH)
        nesting->was_kept[at / 8] =
            (uint8_t)((nesting->was_kept[at / 8] & ~(1U << at % 8)) | (unsigned)is_kept << at % 8);
}

/* Returns whether the end should be kept. If it cannot be, its slice stays open, and would take the
 * end of the one around it. So those stay open too. */
static bool end_slice(struct shedder *shedder, struct map_key stack, bool is_lost)
{
    struct nesting *nesting = find_nesting(shedder, stack, is_lost);
    if (!nesting)
        return true;
    bool was_kept = !nesting->has_lost_end;
    if (nesting->depth > 0) {
        const uint32_t at = --nesting->depth;
        was_kept = at < MAX_SLICE_DEPTH && nesting->was_kept[at / 8] >> at % 8 & 1;
    }
    if (was_kept && is_lost)
        *nesting = (struct nesting){.has_lost_end = true};
    if (nesting->depth == 0 && !nesting->has_lost_end)
        MAP_REMOVE(shedder->nestings, stack);
    return was_kept;
}

/* An end shares the fate of its begin, or it would leave that open or close another slice. */
static bool pair_up(struct shedder *shedder, struct bytes event, bool is_kept, bool is_lost)
{
    if (!event.data || (is_kept && MAP_COUNT(shedder->nestings) == 0))
        return is_kept;
    struct map_key stack;
    const uint64_t edge = find_edge(shedder->debts.latest, event, &stack);
    if (edge == TYPE_BEGIN)
        begin_slice(shedder, stack, is_kept);
    return edge == TYPE_END ? end_slice(shedder, stack, is_lost) : is_kept;
}

static void write_envelope(const struct packet *packet, struct buffer *out)
{
    const uint32_t left_out[] = {PACKET_TIMESTAMP, PACKET_CLOCK_ID, packet->payload.number, 0};
    const size_t mark = encode_begin(out, TRACE_PACKET);
    encode_without(out, packet->body, left_out);
    encode_end(out, mark);
}

static void count_loss(struct shedder *shedder, struct bytes lost)
{
    shedder->totals.packets++;
    shedder->totals.bytes += lost.size;
}

static void shed_packet(struct shedder *shedder, const struct packet *packet, struct buffer *out)
{
    struct sequence_debts *sequence = debts_open(&shedder->debts, packet);
    if (packet->flags & SEQUENCE_CLEARED)
        sequence->is_broken = false;
    const struct bytes event =
        packet->has_several_payloads ? scan_find(packet->body, PACKET_TRACK_EVENT).bytes
        : packet->payload.number == PACKET_TRACK_EVENT ? packet->payload.bytes
                                                       : (struct bytes){0};
    const bool is_lost = shedder->level == SHED_EVERYTHING || sequence->is_broken ||
                         debts_lack_clock(sequence, packet);
    const bool is_wanted = !is_lost && (shedder->level == SHED_NOTHING || !is_event(packet));
    const bool is_paired = pair_up(shedder, event, is_wanted, is_lost);
    if (!is_lost && (is_paired || !is_event(packet))) {
        debts_keep(&shedder->debts, packet, event, out);
        return;
    }
    count_loss(shedder, packet->framed);
    debts_drop(&shedder->debts, packet, event);
    if (is_lost)
        sequence->is_broken |= breaks_sequence(sequence, packet);
    else if (has_state_in_envelope(packet))
        write_envelope(packet, out);
}

/* For what cannot be read, which is the server's to report. */
static void shed_unreadable(struct shedder *shedder, struct bytes whole, struct buffer *out)
{
    if (shedder->level == SHED_EVERYTHING)
        count_loss(shedder, whole);
    else
        buffer_append(out, whole);
}

/* A bundle goes out as it came, unless something in it has to change. */
static void shed_bundle(struct shedder *shedder, const struct packet *outer, struct buffer *out)
{
    struct error ignored;
    const bool is_zstd = outer->payload.number == PACKET_ZSTD_BUNDLE;
    if (!inflate_whole(is_zstd ? COMPRESSION_ZSTD : COMPRESSION_DEFLATE, outer->payload.bytes,
                       MAX_PACKET_BYTES, &shedder->bundle, &ignored) ||
        !scan_is_well_formed(buffer_bytes(&shedder->bundle))) {
        shed_unreadable(shedder, outer->framed, out);
        return;
    }
    const size_t start = out->size;
    struct bytes rest = buffer_bytes(&shedder->bundle);
    for (struct field field; scan_field(&rest, &field);) {
        struct packet packet;
        packet_read(&packet, field.whole, field.bytes, outer->offset);
        if (field.whole.data[0] != TRACE_PACKET_TAG || packet.is_malformed ||
            packet_is_bundle(&packet))
            shed_unreadable(shedder, field.whole, out);
        else
            shed_packet(shedder, &packet, out);
    }
    struct bytes kept = buffer_bytes(out);
    bytes_take(&kept, start);
    if (bytes_equal(kept, buffer_bytes(&shedder->bundle))) {
        out->size = start;
        buffer_append(out, outer->framed);
    }
}

static void shed_frame(struct shedder *shedder, enum frame_kind kind, const struct frame *frame,
                       struct buffer *out)
{
    if (kind == FRAME_OVERSIZED) {
        shedder->drops_oversized = shedder->level != SHED_NOTHING;
        shedder->totals.packets += shedder->drops_oversized;
    }
    if (kind == FRAME_OVERSIZED || kind == FRAME_OVERSIZED_REST) {
        if (shedder->drops_oversized)
            shedder->totals.bytes += frame->whole.size;
        else
            buffer_append(out, frame->whole);
        return;
    }
    struct packet packet;
    packet_read(&packet, frame->whole, frame->body, frame->offset);
    if (kind == FRAME_STRAY || packet.is_malformed)
        shed_unreadable(shedder, frame->whole, out);
    else if (packet_is_bundle(&packet))
        shed_bundle(shedder, &packet, out);
    else
        shed_packet(shedder, &packet, out);
}

void shedder_finish(struct shedder *shedder, struct buffer *out)
{
    if (!shedder->is_helpless)
        buffer_append(out, framer_pending(&shedder->framer));
    shedder->is_helpless = true;
}

void shedder_run(struct shedder *shedder, struct bytes input, enum shed_level level,
                 struct buffer *out)
{
    shedder->level = level;
    if (input.size > 0 && input.data[0] != TRACE_PACKET_TAG && shedder->framer.offset == 0 &&
        framer_pending(&shedder->framer).size == 0)
        shedder->is_helpless = true;
    while (!shedder->is_helpless) {
        struct frame frame;
        struct error ignored;
        const enum frame_kind kind = framer_next(&shedder->framer, &input, &frame, &ignored);
        if (kind == FRAME_NONE)
            return;
        if (kind == FRAME_BROKEN)
            shedder_finish(shedder, out);
        else
            shed_frame(shedder, kind, &frame, out);
    }
    buffer_append(out, input);
}

struct shed_totals shedder_totals(const struct shedder *shedder)
{
    return shedder->totals;
}

bool shedder_is_helpless(const struct shedder *shedder)
{
    return shedder->is_helpless;
}
