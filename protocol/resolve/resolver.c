/* The order of work for one packet, which is Perfetto's whatever the order of its fields:
 * machine, sequence state, clock payloads, the check for lost state, time, payload. */
#include "protocol/base/message.h"
#include "protocol/resolve/context.h"

#include <inttypes.h>

/* With the allocator's overhead and the entry in its map. */
#define SEQUENCE_MEMORY_BYTES 384
#define TRACK_MEMORY_BYTES 128
#define TOTAL_MEMORY_BYTES 64

static void index_state(struct resolver *resolver)
{
    const ResolverState *state = resolver->state;
    for (uint32_t i = 1; i < resolver->facts->n_machine_ids; i++)
        *MAP_AT(resolver->machines, KEY(0, resolver->facts->machine_ids[i])) = i;
    for (uint32_t i = 0; i < state->n_tracks; i++)
        *MAP_AT(resolver->tracks, KEY(state->tracks[i]->machine, state->tracks[i]->uuid)) = i;
    for (uint32_t position = 0; position < state->n_sequences; position++) {
        const SequenceState *sequence = state->sequences[position];
        *MAP_AT(resolver->sequences, KEY(sequence->machine, sequence->id)) = position;
        for (uint32_t i = 0; i < sequence->n_counter_tracks; i++)
            *MAP_AT(resolver->totals, KEY(position, sequence->counter_tracks[i])) = i;
    }
}

struct resolver *resolver_new(ResolverState *state, TraceFacts *facts, struct record_sink *sink)
{
    if (!state) {
        state = MESSAGE_NEW(ResolverState, resolver_state);
        state->clocks = MESSAGE_NEW(ClockState, clock_state);
        state->trace_clock_id = BUILTIN_TRACE_FILE;
        MESSAGE_APPEND(state, machines, MESSAGE_NEW(MachineState, machine_state));
        MESSAGE_APPEND(facts, machine_ids, 0);
        facts->clock_id = BUILTIN_BOOTTIME;
    }
    struct resolver *resolver = NEW(struct resolver);
    resolver->state = state;
    resolver->facts = facts;
    resolver->sink = sink;
    clocks_init(&resolver->clocks, state->clocks);
    index_state(resolver);
    return resolver;
}

void resolver_free(struct resolver *resolver)
{
    clocks_free(&resolver->clocks);
    MAP_FREE(resolver->machines);
    MAP_FREE(resolver->sequences);
    MAP_FREE(resolver->tracks);
    MAP_FREE(resolver->totals);
    buffer_free(&resolver->body);
    buffer_free(&resolver->notes);
    buffer_free(&resolver->shifts);
    MESSAGE_FREE(resolver->state);
    free(resolver);
}

ResolverState *resolver_state(const struct resolver *resolver)
{
    return resolver->state;
}

size_t resolver_memory(const struct resolver *resolver)
{
    return MAP_COUNT(resolver->sequences) * SEQUENCE_MEMORY_BYTES +
           MAP_COUNT(resolver->tracks) * TRACK_MEMORY_BYTES +
           MAP_COUNT(resolver->totals) * TOTAL_MEMORY_BYTES + clocks_memory(&resolver->clocks) +
           resolver->body.capacity;
}

void resolver_set_aside(struct resolver *resolver, struct bytes bytes)
{
    const struct record record = record_at(RECORD_REJECTED, 0, bytes);
    resolver->sink->add(resolver->sink, &record);
}

void resolver_reject(struct resolver *resolver, const struct packet *packet, enum problem_kind kind,
                     const char *cause)
{
    facts_add_problem(resolver->facts, kind, 1, "at byte %" PRIu64 ": %s", packet->offset, cause);
    resolver_set_aside(resolver, packet->framed);
}

static void wait_for_clock(struct resolver *resolver)
{
    struct record record =
        record_at(RECORD_WAITING, (int64_t)resolver->packet->offset, resolver->packet->framed);
    resolver->facts->waiting_packets++;
    emit(resolver, &record, NULL);
}

static uint32_t packet_clock(const struct resolver *resolver)
{
    if (resolver->packet->clock_id != 0)
        return resolver->packet->clock_id;
    if (resolver->sequence->default_clock != 0)
        return resolver->sequence->default_clock;
    return resolver->state->machines[resolver->machine]->default_clock;
}

/* Sets resolver->time, or disposes of the packet and returns false. */
ALWAYS_INLINE bool resolve_time(struct resolver *resolver)
{
    const struct packet *packet = resolver->packet;
    MachineState *machine = resolver->state->machines[resolver->machine];
    const uint32_t clock = packet_clock(resolver);
    const int64_t raw = (int64_t)packet->timestamp;
    resolver->time = raw;
    if (!packet->has_timestamp) {
        resolver->time = MAX(machine->latest_ns, resolver->state->latest_ns);
    } else if ((packet->payload.number == PACKET_CHROME_EVENTS ||
                packet->payload.number == PACKET_CHROME_METADATA) &&
               (clock == 0 || clock == BUILTIN_MONOTONIC)) {
        timeline_convert(resolver, BUILTIN_MONOTONIC, raw, &resolver->time);
    } else if (is_sequence_clock(clock) && packet->sequence_id == 0) {
        return reject(resolver, PROBLEM_NO_SEQUENCE, "a sequence's clock is used outside one");
    } else if (clock != 0 && !timeline_convert(resolver, clock, raw, &resolver->time)) {
        wait_for_clock(resolver);
        return false;
    }
    machine->latest_ns = MAX(machine->latest_ns, resolver->time);
    return true;
}

ALWAYS_INLINE void resolve_time_and_payload(struct resolver *resolver)
{
    if (!resolve_time(resolver))
        return;
    switch (resolver->packet->payload.number) {
    case PACKET_TRACK_EVENT:
        resolve_track_event(resolver, resolver->packet->payload.bytes);
        break;
    case PACKET_TRACK_DESCRIPTOR:
    case PACKET_THREAD_DESCRIPTOR:
    case PACKET_PROCESS_DESCRIPTOR:
        resolve_descriptor(resolver);
        break;
    case 0:
        saw_time(resolver, resolver->time);
        break;
    default:
        resolve_payload(resolver);
    }
}

/* These ignore lost state, and their timestamps do not advance an incremental clock. */
static bool resolve_service_payload(struct resolver *resolver)
{
    const struct packet *packet = resolver->packet;
    switch (packet->payload.number) {
    case PACKET_CLOCK_SNAPSHOT:
        timeline_add_snapshot(resolver);
        return true;
    case PACKET_REMOTE_CLOCK_SYNC:
        timeline_add_remote_sync(resolver);
        return true;
    case PACKET_SERVICE_EVENT:
        resolver->time = (int64_t)packet->timestamp;
        if (!is_sequence_clock(packet->clock_id))
            timeline_convert(resolver, packet->clock_id ? packet->clock_id : BUILTIN_BOOTTIME,
                             resolver->time, &resolver->time);
        resolve_payload(resolver);
        return true;
    case PACKET_EXTENSION_DESCRIPTOR:
        resolver->time = 0;
        resolve_payload(resolver);
        return true;
    default:
        return false;
    }
}

/* Packets come in runs from one sequence, and seldom name a machine. */
static inline bool select_sequence(struct resolver *resolver, bool *is_new)
{
    const SequenceState *last = resolver->sequence;
    const bool stays_on_host = resolver->packet->machine_id == 0 && resolver->machine == 0 &&
                               resolver->state->host_is_settled;
    if (!stays_on_host && !timeline_select_machine(resolver))
        return false;
    return (last && last->id == resolver->packet->sequence_id &&
            last->machine == resolver->machine) ||
           sequence_select(resolver, is_new);
}

void resolver_add(struct resolver *resolver, const struct packet *packet)
{
    if (packet->body.size == 0)
        return;
    resolver->packet = packet;
    if (packet->is_malformed) {
        reject(resolver, PROBLEM_MALFORMED, "the packet's fields do not decode");
        return;
    }
    resolver->facts->packets++;
    bool is_new = false;
    if (!select_sequence(resolver, &is_new))
        return;
    if (packet_changes_state(packet))
        sequence_apply_envelope(resolver, is_new);
    if (resolve_service_payload(resolver))
        return;
    if (packet->flags & SEQUENCE_NEEDS_STATE && packet->sequence_id == 0)
        reject(resolver, PROBLEM_NO_SEQUENCE, "the packet needs the state of a sequence");
    else if (packet->flags & SEQUENCE_NEEDS_STATE && !resolver->sequence->is_valid)
        reject(resolver, PROBLEM_MISSING_STATE,
               "the packet needs sequence state that was lost, or overwritten in a ring buffer");
    else
        resolve_time_and_payload(resolver);
}

void resolver_add_record(struct resolver *resolver, uint32_t sequence_id, struct record *record)
{
    struct packet packet;
    memory_clear(&packet, sizeof packet);
    packet.sequence_id = sequence_id;
    packet.has_sequence_id = true;
    bool is_new = false;
    resolver->packet = &packet;
    resolver->facts->packets++;
    if (select_sequence(resolver, &is_new)) {
        if (record->kind == RECORD_TRACK_EVENT) {
            record->interval = sequence_interval(resolver);
            facts_make_room(resolver->facts, record->first);
            facts_add_event(resolver->facts, record->first, record->last);
        }
        struct notes unstamped = {.unstamped = true};
        emit(resolver, record, record->kind == RECORD_METADATA ? &unstamped : NULL);
    }
    resolver->packet = NULL;
}

bool resolver_should_retry(const struct resolver *resolver, bool is_final)
{
    return resolver->facts->waiting_packets > 0 && (is_final || resolver->state->clocks_changed);
}

void resolver_begin_retry(struct resolver *resolver)
{
    resolver->state->clocks_changed = false;
    resolver->facts->waiting_packets = 0;
}

void resolver_retry(struct resolver *resolver, const struct record *waiting, bool is_final)
{
    struct packet packet;
    packet_read(&packet, waiting->body, scan_find(waiting->body, TRACE_PACKET).bytes,
                (uint64_t)waiting->time);
    resolver->packet = &packet;
    bool is_new = false;
    if (select_sequence(resolver, &is_new)) {
        const struct clock_name clock = timeline_clock(resolver, packet_clock(resolver));
        if (!is_final && clocks_is_incremental(&resolver->clocks, clock))
            wait_for_clock(resolver);
        else
            resolve_time_and_payload(resolver);
    }
    resolver->packet = NULL;
}
