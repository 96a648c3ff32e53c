#include "protocol/upload/debts.h"

#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"

#include <math.h>

enum {
    SNAPSHOT_CLOCKS = 1,
    SNAPSHOT_CLOCK_ID = 1,
    SNAPSHOT_CLOCK_IS_INCREMENTAL = 3
};

void debts_free(struct debts *debts)
{
    MAP_FREE(debts->sequences);
    MAP_FREE(debts->incremental_tracks);
    MAP_FREE(debts->clocks);
    MAP_FREE(debts->counters);
}

static uint64_t clock_bit(uint64_t clock)
{
    const bool is_own = clock >= SEQUENCE_CLOCK_FIRST && clock <= SEQUENCE_CLOCK_LAST;
    return is_own ? UINT64_C(1) << (clock - SEQUENCE_CLOCK_FIRST) : 0;
}

/* The clock on which the packet's timestamp is converted, or 0 if it is not. */
static uint32_t clock_of(const struct sequence_debts *sequence, const struct packet *packet)
{
    switch (packet->payload.number) {
    case PACKET_CLOCK_SNAPSHOT:
    case PACKET_REMOTE_CLOCK_SYNC:
    case PACKET_SERVICE_EVENT:
    case PACKET_EXTENSION_DESCRIPTOR:
        return 0;
    default:
        if (!packet->has_timestamp)
            return 0;
        return packet->clock_id != 0 ? packet->clock_id : sequence->default_clock;
    }
}

bool debts_lack_clock(const struct sequence_debts *sequence, const struct packet *packet)
{
    return sequence->unknown_clocks & clock_bit(clock_of(sequence, packet));
}

/* Readers skip such a packet, deltas and all. */
static bool is_skipped(const struct sequence_debts *sequence, const struct packet *packet)
{
    return packet->flags & SEQUENCE_NEEDS_STATE && !sequence->is_valid;
}

static void read_tracks(struct bytes message, struct counter_tracks *tracks)
{
    for (struct field field; scan_field(&message, &field);) {
        struct counter_tracks *kind = &tracks[field.number == EVENT_EXTRA_DOUBLE_TRACKS];
        if ((field.number == EVENT_EXTRA_TRACKS || field.number == EVENT_EXTRA_DOUBLE_TRACKS) &&
            kind->count < EVENT_MAX_EXTRA_COUNTERS)
            kind->uuids[kind->count++] = field.value;
    }
}

static void set_defaults(struct sequence_debts *sequence, struct bytes defaults)
{
    const struct bytes event = scan_find(defaults, DEFAULTS_TRACK_EVENT).bytes;
    sequence->default_clock = (uint32_t)scan_find(defaults, DEFAULTS_CLOCK_ID).value;
    sequence->default_track = scan_find(event, EVENT_TRACK_UUID).value;
    sequence->default_extras[0].count = sequence->default_extras[1].count = 0;
    read_tracks(event, sequence->default_extras);
}

struct sequence_debts *debts_open(struct debts *debts, const struct packet *packet)
{
    const uint64_t key = (uint64_t)packet->machine_id << 32 | packet->sequence_id;
    if (!debts->latest || debts->latest->key != key) {
        debts->latest = MAP_COUNT(debts->sequences) < MAX_SEQUENCES
                            ? MAP_AT(debts->sequences, KEY(0, key))
                            : MAP_FIND(debts->sequences, KEY(0, key));
        if (!debts->latest)
            debts->latest = &debts->unlisted;
        debts->latest->key = key;
    }
    struct sequence_debts *sequence = debts->latest;
    const bool is_cleared = packet->flags & SEQUENCE_CLEARED;
    if (is_cleared || packet->dropped) {
        sequence->is_valid = is_cleared;
        sequence->owes_events = false;
        sequence->generation++;
        memset(sequence->legacy, 0, sizeof sequence->legacy);
    }
    if (is_cleared || packet->defaults.data)
        set_defaults(sequence, packet->defaults);
    return sequence;
}

static void note_snapshot(struct sequence_debts *sequence, struct bytes snapshot, bool is_kept)
{
    for (struct field clock; scan_next(&snapshot, SNAPSHOT_CLOCKS, &clock);) {
        const uint64_t bit = clock_bit(scan_find(clock.bytes, SNAPSHOT_CLOCK_ID).value);
        if (scan_find(clock.bytes, SNAPSHOT_CLOCK_IS_INCREMENTAL).value)
            sequence->incremental_clocks |= bit;
        sequence->owed_clocks &= ~bit;
        sequence->unknown_clocks = (sequence->unknown_clocks & ~bit) | (is_kept ? 0 : bit);
    }
}

static void note_descriptor(struct debts *debts, const struct packet *packet)
{
    const struct bytes descriptor = packet->payload.bytes;
    const bool is_track = packet->payload.number == PACKET_TRACK_DESCRIPTOR;
    if (debts->latest->is_valid && (!is_track || scan_find(descriptor, TRACK_THREAD).number != 0))
        memset(debts->latest->legacy, 0, sizeof debts->latest->legacy); /* it has new bases */
    if (is_track && MAP_COUNT(debts->incremental_tracks) < MAX_TRACKS &&
        scan_find(scan_find(descriptor, TRACK_COUNTER).bytes, COUNTER_IS_INCREMENTAL).value)
        *MAP_AT(debts->incremental_tracks,
                KEY(packet->machine_id, scan_find(descriptor, TRACK_UUID).value)) = true;
}

static void note_payload(struct debts *debts, const struct packet *packet, bool is_kept)
{
    const uint32_t number = packet->payload.number;
    if (number == PACKET_CLOCK_SNAPSHOT)
        note_snapshot(debts->latest, packet->payload.bytes, is_kept);
    else if ((number == PACKET_TRACK_DESCRIPTOR || number == PACKET_THREAD_DESCRIPTOR) &&
             !is_skipped(debts->latest, packet))
        note_descriptor(debts, packet);
}

/* What is owed on a counter, or NULL if its values are not deltas. */
static double *counter_debt(struct debts *debts, uint64_t uuid)
{
    const struct sequence_debts *sequence = debts->latest;
    if (!MAP_FIND(debts->incremental_tracks, KEY(sequence->key >> 32, uuid)))
        return NULL;
    struct counter_debt *debt = MAP_AT(debts->counters, KEY(sequence->key, uuid));
    if (debt->generation != sequence->generation)
        *debt = (struct counter_debt){.generation = sequence->generation};
    return &debt->amount;
}

/* The next two add a field to a debt if `out` is NULL, and otherwise write it with the debt paid.
 */
static void carry_delta(int64_t *debt, const struct field *field, struct buffer *out)
{
    *debt = wrapping_add(*debt, (int64_t)field->value);
    if (out) {
        encode_int(out, field->number, *debt);
        *debt = 0;
    }
}

static void carry_value(double *debt, const struct field *field, struct buffer *out)
{
    const bool is_double = field->type == WIRE_FIXED64;
    if (!out) {
        if (debt)
            *debt += is_double ? field_double(field) : (double)(int64_t)field->value;
    } else if (!debt || *debt == 0) {
        buffer_append(out, field->whole);
    } else if (is_double) {
        encode_double(out, field->number, field_double(field) + *debt);
        *debt = 0;
    } else {
        const int64_t paid = fabs(*debt) < 0x1p63 ? (int64_t)*debt : 0;
        encode_int(out, field->number, wrapping_add((int64_t)field->value, paid));
        *debt -= (double)paid;
    }
}

static void carry_event(struct debts *debts, struct bytes event, struct buffer *out)
{
    struct sequence_debts *sequence = debts->latest;
    const struct field own_track = scan_find(event, EVENT_TRACK_UUID);
    const uint64_t track = own_track.number != 0 ? own_track.value : sequence->default_track;
    const bool is_counter = scan_find(event, EVENT_TYPE).value == TYPE_COUNTER;
    struct counter_tracks own_extras[2] = {0};
    read_tracks(event, own_extras);
    size_t extras_seen[2] = {0};

    for (struct field field; scan_field(&event, &field);) {
        const uint32_t number = field.number;
        if (number == EVENT_TIME_DELTA_US) {
            carry_delta(&sequence->legacy[DELTA_TIME], &field, out);
        } else if (number == EVENT_THREAD_TIME_DELTA_US) {
            carry_delta(&sequence->legacy[DELTA_THREAD_TIME], &field, out);
        } else if (number == EVENT_INSTRUCTIONS_DELTA) {
            carry_delta(&sequence->legacy[DELTA_INSTRUCTIONS], &field, out);
        } else if (is_counter && (number == EVENT_COUNTER_VALUE || number == EVENT_DOUBLE_VALUE)) {
            carry_value(counter_debt(debts, track), &field, out);
        } else if (number == EVENT_EXTRA_VALUES || number == EVENT_EXTRA_DOUBLE_VALUES) {
            const size_t kind = number == EVENT_EXTRA_DOUBLE_VALUES;
            const struct counter_tracks *tracks =
                own_extras[kind].count > 0 ? &own_extras[kind] : &sequence->default_extras[kind];
            const size_t at = extras_seen[kind]++;
            carry_value(at < tracks->count ? counter_debt(debts, tracks->uuids[at]) : NULL, &field,
                        out);
        } else if (out) {
            buffer_append(out, field.whole);
        }
    }
    if (out)
        buffer_append(out, event); /* what is malformed stays so */
}

/* A streaming profile's samples advance the same time as legacy events. */
static void carry_profile(struct debts *debts, struct bytes profile, struct buffer *out)
{
    for (struct field field; scan_field(&profile, &field);) {
        if (field.number == PROFILE_DELTAS_US && field.type == WIRE_VARINT)
            carry_delta(&debts->latest->legacy[DELTA_TIME], &field, out);
        else if (out)
            buffer_append(out, field.whole);
    }
}

void debts_drop(struct debts *debts, const struct packet *packet, struct bytes event)
{
    struct sequence_debts *sequence = debts->latest;
    note_payload(debts, packet, false);
    if (is_skipped(sequence, packet))
        return;
    const uint32_t clock = clock_of(sequence, packet);
    if (sequence->incremental_clocks & clock_bit(clock)) {
        uint64_t *debt = MAP_AT(debts->clocks, KEY(sequence->key, clock));
        *debt = (sequence->owed_clocks & clock_bit(clock) ? *debt : 0) + packet->timestamp;
        sequence->owed_clocks |= clock_bit(clock);
    }
    if (event.data)
        carry_event(debts, event, NULL);
    else if (packet->payload.number == PACKET_STREAMING_PROFILE)
        carry_profile(debts, packet->payload.bytes, NULL);
    sequence->owes_events = true;
}

/* A packet with nothing but a timestamp advances an incremental clock, and shows nowhere. */
static void pay_clocks(struct debts *debts, const struct packet *packet, struct buffer *out)
{
    struct sequence_debts *sequence = debts->latest;
    for (uint64_t owed = sequence->owed_clocks & ~sequence->unknown_clocks; owed;
         owed &= owed - 1) {
        const uint32_t clock = SEQUENCE_CLOCK_FIRST + (uint32_t)__builtin_ctzll(owed);
        const size_t mark = encode_begin(out, TRACE_PACKET);
        encode_uint(out, PACKET_TIMESTAMP, *MAP_AT(debts->clocks, KEY(sequence->key, clock)));
        encode_uint(out, PACKET_CLOCK_ID, clock);
        encode_uint(out, PACKET_SEQUENCE_ID, packet->sequence_id);
        if (packet->machine_id != 0)
            encode_uint(out, PACKET_MACHINE_ID, packet->machine_id);
        encode_end(out, mark);
    }
    sequence->owed_clocks = 0;
}

void debts_keep(struct debts *debts, const struct packet *packet, struct bytes event,
                struct buffer *out)
{
    const struct sequence_debts *sequence = debts->latest;
    note_payload(debts, packet, true);
    pay_clocks(debts, packet, out);
    const bool is_profile = packet->payload.number == PACKET_STREAMING_PROFILE;
    if (!sequence->owes_events || !(event.data || is_profile) || is_skipped(sequence, packet)) {
        buffer_append(out, packet->framed);
        return;
    }
    const uint32_t rewritten[] = {event.data ? PACKET_TRACK_EVENT : PACKET_STREAMING_PROFILE, 0};
    const size_t outer = encode_begin(out, TRACE_PACKET);
    encode_without(out, packet->body, rewritten);
    const size_t inner = encode_begin(out, rewritten[0]);
    if (event.data)
        carry_event(debts, event, out);
    else
        carry_profile(debts, packet->payload.bytes, out);
    encode_end(out, inner);
    encode_end(out, outer);
}
