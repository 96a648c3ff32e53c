/* What the resolver's parts share. Nothing outside this folder includes it. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/resolve/clocks.h"
#include "protocol/resolve/resolver.h"

struct resolver {
    ResolverState *state;
    TraceFacts *facts;
    struct record_sink *sink;
    struct clocks clocks;

    /* Positions in the state's lists, which are rebuilt when it is loaded. */
    MAP(uint32_t) machines;  /* by id */
    MAP(uint32_t) sequences; /* by machine and id */
    MAP(uint32_t) tracks;    /* by machine and uuid */
    MAP(uint32_t)
    totals; /* by sequence position and uuid; stale after a clear, so check what is there */

    /* The packet being resolved, and where it belongs. */
    const struct packet *packet;
    uint32_t machine;
    uint32_t sequence_position;
    SequenceState *sequence;
    int64_t time;                     /* its timestamp in trace time, or the one it inherits */
    const TrackState *recent_counter; /* or NULL */

    struct buffer body; /* scratch for the record being built */
    struct buffer notes;
    struct buffer shifts;
};

/* Sets the current packet aside. Returns false, for `return reject(...)`. */
static inline bool reject(struct resolver *resolver, enum problem_kind kind, const char *cause)
{
    resolver_reject(resolver, resolver->packet, kind, cause);
    return false;
}

/* Hands over a record of the current machine, with `notes` unless that is NULL. */
static inline void emit(struct resolver *resolver, struct record *record, const struct notes *notes)
{
    record->machine = resolver->machine;
    if (notes)
        record->notes = notes_write(notes, &resolver->notes);
    resolver->sink->add(resolver->sink, record);
}

/* A packet with no timestamp inherits the latest time that Perfetto's sorter has seen. */
static inline void saw_time(struct resolver *resolver, int64_t time)
{
    resolver->state->latest_ns = MAX(resolver->state->latest_ns, time);
}

/* sequence.c: incremental state. */
bool sequence_select(struct resolver *resolver, bool *is_new);
void sequence_apply_envelope(struct resolver *resolver, bool is_new);
uint32_t sequence_start_interval(struct resolver *resolver);
void sequence_keep_id(struct resolver *resolver);
void sequence_set_thread(struct resolver *resolver, struct bytes thread, bool is_sandboxed);
double *sequence_find_total(struct resolver *resolver, uint64_t uuid);

static inline double sequence_add_to_total(struct resolver *resolver, uint64_t uuid, double value)
{
    const SequenceState *sequence = resolver->sequence;
    const bool is_first = sequence->n_counter_tracks > 0 && sequence->counter_tracks[0] == uuid;
    return *(is_first ? sequence->counter_totals : sequence_find_total(resolver, uuid)) += value;
}

static inline uint32_t sequence_interval(struct resolver *resolver)
{
    const uint32_t interval = resolver->sequence->interval;
    return interval != 0 ? interval : sequence_start_interval(resolver);
}

/* timeline.c: machines, and which clock is trace time. */
bool timeline_select_machine(struct resolver *resolver);
void timeline_add_snapshot(struct resolver *resolver);
void timeline_add_remote_sync(struct resolver *resolver);
void timeline_link(struct resolver *resolver, struct clock_name a, int64_t a_ns,
                   struct clock_name b, int64_t b_ns);
void timeline_begin_converting(struct resolver *resolver);

static inline MachineState *current_machine(const struct resolver *resolver)
{
    return resolver->state->machines[resolver->machine];
}

static inline struct clock_name trace_clock(const struct resolver *resolver)
{
    return (struct clock_name){resolver->state->trace_clock_machine, 0,
                               resolver->state->trace_clock_id};
}

static inline struct clock_name timeline_clock(const struct resolver *resolver, uint32_t clock_id)
{
    return (struct clock_name){resolver->machine,
                               is_sequence_clock(clock_id) ? resolver->packet->sequence_id : 0,
                               clock_id};
}

static inline bool timeline_convert(struct resolver *resolver, uint32_t clock_id, int64_t value,
                                    int64_t *time)
{
    if (!current_machine(resolver)->has_converted)
        timeline_begin_converting(resolver);
    return clocks_convert(&resolver->clocks, timeline_clock(resolver, clock_id), value,
                          trace_clock(resolver), time);
}

/* One file for each family of payloads. */
void resolve_track_event(struct resolver *resolver, struct bytes bytes);
void resolve_descriptor(struct resolver *resolver);
void resolve_payload(struct resolver *resolver);
void resolve_bundle(struct resolver *resolver, struct record *record, struct notes *notes);
