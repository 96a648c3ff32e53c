/* A sequence's incremental state: clears, losses, defaults and interned data. */
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/resolve/context.h"
#include "protocol/resolve/tally.h"
#include "protocol/wire/encoder.h"

#include <inttypes.h>
#include <xxhash.h>

bool sequence_select(struct resolver *resolver, bool *is_new)
{
    const uint32_t id = resolver->packet->sequence_id;
    ResolverState *state = resolver->state;
    const uint32_t *position = MAP_FIND(resolver->sequences, KEY(resolver->machine, id));
    *is_new = !position;
    if (*is_new && state->n_sequences == MAX_SEQUENCES)
        return reject(resolver, tally_over(LIMIT_SEQUENCES),
                      "max_sequences: the trace has too many sequences");
    resolver->sequence_position = position ? *position : (uint32_t)state->n_sequences;
    if (*is_new) {
        SequenceState *sequence = MESSAGE_NEW(SequenceState, sequence_state);
        sequence->machine = resolver->machine;
        sequence->id = id;
        MESSAGE_APPEND(state, sequences, sequence);
        *MAP_AT(resolver->sequences, KEY(resolver->machine, id)) = resolver->sequence_position;
        resolver->facts->max_sequence_id = MAX(resolver->facts->max_sequence_id, id);
    }
    resolver->sequence = state->sequences[resolver->sequence_position];
    return true;
}

static void define(struct resolver *resolver, enum record_kind kind, uint32_t interval,
                   struct bytes body)
{
    struct record record = record_at(kind, interval, body);
    record.interval = interval;
    emit(resolver, &record, NULL);
}

/* Does nothing until the interval is needed, when its header is written as it then stands. */
static void update_header(struct resolver *resolver)
{
    const SequenceState *sequence = resolver->sequence;
    if (sequence->interval == 0)
        return;
    const struct interval_header header = {
        .sequence_id = sequence->id,
        .is_first = sequence->is_first,
        .keeps_id = sequence->keeps_id,
        .has_thread = sequence->has_thread,
        .pid = sequence->pid,
        .tid = sequence->tid,
        .thread_time = sequence->thread_described_ns,
    };
    define(resolver, RECORD_INTERVAL, sequence->interval,
           interval_header_write(&header, &resolver->notes));
}

uint32_t sequence_start_interval(struct resolver *resolver)
{
    resolver->sequence->interval = ++resolver->state->last_interval;
    update_header(resolver);
    return resolver->sequence->interval;
}

void sequence_keep_id(struct resolver *resolver)
{
    if (!resolver->sequence->keeps_id) {
        resolver->sequence->keeps_id = true;
        update_header(resolver);
    }
}

void sequence_set_thread(struct resolver *resolver, struct bytes thread, bool is_sandboxed)
{
    SequenceState *sequence = resolver->sequence;
    sequence->has_bases = true;
    sequence->time_us = (int64_t)scan_find(thread, THREAD_REFERENCE_TIME_US).value;
    sequence->thread_time_us = (int64_t)scan_find(thread, THREAD_REFERENCE_THREAD_TIME_US).value;
    sequence->instructions = (int64_t)scan_find(thread, THREAD_REFERENCE_INSTRUCTIONS).value;

    const int32_t pid = (int32_t)scan_find(thread, THREAD_PID).value;
    const int64_t tid = perfetto_tid(scan_find(thread, THREAD_TID).value, pid, is_sandboxed);
    if (sequence->has_thread && sequence->pid == pid && sequence->tid == tid)
        return;
    sequence->has_thread = true;
    sequence->pid = pid;
    sequence->tid = tid;
    sequence->thread_described_ns = MAX(resolver->time, 0);
    update_header(resolver);
}

double *sequence_find_total(struct resolver *resolver, uint64_t uuid)
{
    SequenceState *sequence = resolver->sequence;
    uint32_t *at = MAP_AT(resolver->totals, KEY(resolver->sequence_position, uuid));
    if (*at >= sequence->n_counter_tracks || sequence->counter_tracks[*at] != uuid) {
        *at = (uint32_t)sequence->n_counter_tracks;
        MESSAGE_APPEND(sequence, counter_tracks, uuid);
        MESSAGE_APPEND(sequence, counter_totals, 0);
    }
    return &sequence->counter_totals[*at];
}

static void forget_deltas(SequenceState *sequence)
{
    sequence->has_bases = false;
    sequence->time_us = sequence->thread_time_us = sequence->instructions = 0;
    sequence->n_counter_tracks = sequence->n_counter_totals = 0;
}

static void forget_inline_defaults(SequenceState *sequence)
{
    sequence->default_clock = 0;
    sequence->has_default_track = false;
    sequence->default_track = 0;
    sequence->n_default_extra_tracks = sequence->n_default_extra_double_tracks = 0;
}

static void clear(SequenceState *sequence)
{
    forget_deltas(sequence);
    forget_inline_defaults(sequence);
    sequence->defaults = sequence->defaults_count = 0;
    sequence->is_valid = true;
    sequence->interval = 0;
    sequence->interned_bytes = 0;
}

static void read_event_defaults(SequenceState *sequence, struct bytes defaults)
{
    for (struct field field; scan_field(&defaults, &field);) {
        if (field.number == EVENT_TRACK_UUID) {
            sequence->has_default_track = true;
            sequence->default_track = field.value;
        } else if (field.number == EVENT_EXTRA_TRACKS &&
                   sequence->n_default_extra_tracks < EVENT_MAX_EXTRA_COUNTERS) {
            MESSAGE_APPEND(sequence, default_extra_tracks, field.value);
        } else if (field.number == EVENT_EXTRA_DOUBLE_TRACKS &&
                   sequence->n_default_extra_double_tracks < EVENT_MAX_EXTRA_COUNTERS) {
            MESSAGE_APPEND(sequence, default_extra_double_tracks, field.value);
        }
    }
}

/* Definitions are held in memory by every reader of the interval, so they have a limit. */
static bool admit_definitions(struct resolver *resolver, size_t size)
{
    if (resolver->sequence->interned_bytes + size > MAX_INTERNED_BYTES)
        return reject(resolver, tally_over(LIMIT_INTERNED_BYTES),
                      "max_interned_bytes: the sequence interned too much since its last clear");
    resolver->sequence->interned_bytes += size;
    return true;
}

static void set_defaults(struct resolver *resolver, struct bytes defaults)
{
    static const uint32_t inlined[] = {DEFAULTS_CLOCK_ID, DEFAULTS_TRACK_EVENT, 0};
    SequenceState *sequence = resolver->sequence;
    forget_inline_defaults(sequence);
    sequence->default_clock = (uint32_t)scan_find(defaults, DEFAULTS_CLOCK_ID).value;
    read_event_defaults(sequence, scan_find(defaults, DEFAULTS_TRACK_EVENT).bytes);

    struct buffer *rest = &resolver->body;
    rest->size = 0;
    encode_without(rest, defaults, inlined);
    const uint64_t hash = XXH3_64bits(rest->data, rest->size);
    const bool is_new = sequence->defaults_count == 0 || hash != sequence->defaults_hash;
    if (rest->size > 0 && is_new && admit_definitions(resolver, rest->size)) {
        sequence->defaults_count++;
        sequence->defaults_hash = hash;
        define(resolver, RECORD_DEFAULTS, sequence_interval(resolver), buffer_bytes(rest));
    }
    sequence->defaults = rest->size > 0 ? sequence->defaults_count : 0;
}

/* Perfetto reports losses, so downloads repeat them among the metadata, where they invalidate
 * nothing. It does not count one on a sequence's first packet, hence the empty packet before. */
static void report_loss(struct resolver *resolver)
{
    const struct packet *packet = resolver->packet;
    facts_add_problem(resolver->facts, PROBLEM_PACKET_LOSS, 1,
                      "at byte %" PRIu64 ": the recorder lost packets of sequence %" PRIu32,
                      packet->offset, packet->sequence_id);
    resolver->body.size = 0;
    encode_uint(&resolver->body, PACKET_SEQUENCE_ID, packet->sequence_id);
    struct record record = record_at(RECORD_METADATA, 0, buffer_bytes(&resolver->body));
    emit(resolver, &record, &(struct notes){.unstamped = true});
    encode_uint(&resolver->body, PACKET_PREVIOUS_DROPPED, packet->dropped);
    record.body = buffer_bytes(&resolver->body);
    emit(resolver, &record, NULL);
}

void sequence_apply_envelope(struct resolver *resolver, bool is_new)
{
    const struct packet *packet = resolver->packet;
    SequenceState *sequence = resolver->sequence;
    if (!packet->has_sequence_id)
        return;
    if (packet->dropped && !is_new)
        report_loss(resolver);
    if (packet->flags & SEQUENCE_CLEARED) {
        clear(sequence);
    } else if (packet->dropped) {
        sequence->is_valid = false;
        forget_deltas(sequence);
    }
    if (packet->is_first && !sequence->is_first) {
        sequence->is_first = true;
        update_header(resolver);
    }
    if (packet->defaults.data)
        set_defaults(resolver, packet->defaults);
    if (packet->interned.size > 0 && sequence->is_valid &&
        admit_definitions(resolver, packet->interned.size))
        define(resolver, RECORD_INTERNED, sequence_interval(resolver), packet->interned);
}
