/* Payloads with inner times, and those that build on their predecessors.
 *
 * What Perfetto makes of these depends on their order in the file: which snapshots came before,
 * which bundle is a CPU's first, which CPU wins a tie. So they keep their order among themselves.
 * Each is placed at its first inner time, or at the place of the one before if that is later. */
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/resolve/context.h"
#include "protocol/resolve/shifts.h"
#include "protocol/wire/inner.h"

#include <inttypes.h>

struct survey {
    struct inner_visitor visitor;
    struct resolver *resolver;
    struct shift_writer shifts;
    uint64_t unplaced;
    int64_t first;
    int64_t last;
};

static void survey_event(struct inner_visitor *visitor, const struct inner_event *event)
{
    struct survey *survey = CONTAINER_OF(visitor, struct survey, visitor);
    int64_t time = event->time;
    if ((event->clock_id != 0 &&
         !timeline_convert(survey->resolver, event->clock_id, time, &time)) ||
        time < 0) {
        survey->unplaced++;
        shifts_add(&survey->shifts, SHIFT_UNPLACED);
        return;
    }
    shifts_add(&survey->shifts, wrapping_sub(time, event->time));
    survey->first = MIN(survey->first, time);
    survey->last = MAX(survey->last, time);
}

static bool is_new_cpu(MachineState *machine, uint32_t cpu)
{
    for (size_t i = 0; i < machine->n_ftrace_cpus; i++)
        if (machine->ftrace_cpus[i] == cpu)
            return false;
    MESSAGE_APPEND(machine, ftrace_cpus, cpu);
    return true;
}

/* Returns false if the packet is rejected. */
static bool prepare_ftrace(struct resolver *resolver, struct bytes bundle, struct record *record)
{
    struct field fields[BUNDLE_GENERIC_DESCRIPTORS + 1];
    scan_fields(bundle, fields, COUNT_OF(fields));
    const uint32_t cpu = (uint32_t)fields[BUNDLE_CPU].value;
    const uint32_t clock_id = inner_ftrace_clock(fields[BUNDLE_CLOCK].whole);
    if (fields[BUNDLE_CPU].number == 0)
        return reject(resolver, PROBLEM_MALFORMED, "an ftrace bundle names no CPU");
    if (cpu >= FTRACE_MAX_CPUS || clock_id == 0)
        return reject(resolver, PROBLEM_UNLOADABLE, "an ftrace bundle's CPU or clock is unknown");
    if (is_sequence_clock(clock_id))
        sequence_keep_id(resolver);

    MachineState *machine = resolver->state->machines[resolver->machine];
    const int64_t ftrace_ns = (int64_t)fields[BUNDLE_FTRACE_TIMESTAMP].value;
    if (clock_id != BUILTIN_BOOTTIME && fields[BUNDLE_BOOT_TIMESTAMP].number != 0 &&
        fields[BUNDLE_FTRACE_TIMESTAMP].number != 0 && ftrace_ns != machine->ftrace_snapshot_ns) {
        machine->ftrace_snapshot_ns = ftrace_ns;
        timeline_link(resolver, timeline_clock(resolver, clock_id), ftrace_ns,
                      timeline_clock(resolver, BUILTIN_BOOTTIME),
                      (int64_t)fields[BUNDLE_BOOT_TIMESTAMP].value);
    }
    int64_t ignored = 0;
    if ((fields[BUNDLE_LAST_READ_TIMESTAMP].number != 0 ||
         fields[BUNDLE_PREVIOUS_END_TIMESTAMP].number != 0) &&
        !timeline_convert(resolver, clock_id, 0, &ignored))
        return reject(resolver, PROBLEM_UNLOADABLE, "an ftrace bundle's clock has no snapshot");

    /* The first bundle of each CPU tells Perfetto from when its data is complete. */
    record->carried = is_new_cpu(machine, cpu) || fields[BUNDLE_GENERIC_DESCRIPTORS].number != 0;
    return true;
}

/* Samples count from the sequence's legacy time, and advance it. Returns their base. */
static int64_t prepare_profile(struct resolver *resolver, struct bytes profile, struct notes *notes)
{
    SequenceState *sequence = resolver->sequence;
    int64_t base = saturating_mul(sequence->time_us, NS_PER_US);
    notes->has_profile_base = true;
    notes->profile_base_us = sequence->time_us;
    timeline_convert(resolver, BUILTIN_MONOTONIC, base, &base);
    for (struct field delta; scan_next(&profile, PROFILE_DELTAS_US, &delta);)
        sequence->time_us = saturating_add(sequence->time_us, (int64_t)delta.value);
    return base;
}

void resolve_bundle(struct resolver *resolver, struct record *record, struct notes *notes)
{
    const struct packet *packet = resolver->packet;
    const struct field *payload = &packet->payload;
    ResolverState *state = resolver->state;
    if (payload->number == PACKET_FTRACE_EVENTS &&
        !prepare_ftrace(resolver, payload->bytes, record))
        return;
    const int64_t base = payload->number == PACKET_STREAMING_PROFILE
                             ? prepare_profile(resolver, payload->bytes, notes)
                             : resolver->time;
    resolver->shifts.size = 0;
    struct survey survey = {
        .visitor = {survey_event},
        .resolver = resolver,
        .shifts = {.out = &resolver->shifts},
        .first = INT64_MAX,
        .last = INT64_MIN,
    };
    inner_walk(payload, base, &survey.visitor);
    if (survey.unplaced > 0)
        facts_add_problem(resolver->facts, PROBLEM_BAD_TIME, survey.unplaced,
                          "at byte %" PRIu64 ": a bundled event's time is not on the timeline",
                          packet->offset);

    const bool ignores_stamp =
        payload->number == PACKET_FTRACE_EVENTS || payload->number == PACKET_STREAMING_PROFILE;
    if (survey.first > survey.last && packet->has_timestamp && !ignores_stamp)
        survey.first = survey.last = resolver->time;
    if (survey.first <= survey.last) {
        saw_time(resolver, survey.last);
        facts_add_event(resolver->facts, survey.first, survey.last);
        state->bundle_place_ns = MAX(state->bundle_place_ns, survey.first);
    } else {
        survey.first = survey.last = state->bundle_place_ns;
    }
    record->kind = RECORD_BUNDLE;
    record->time = state->bundle_place_ns;
    record->first = survey.first;
    record->last = survey.last;
    notes->unstamped =
        !packet->has_timestamp && (ignores_stamp || payload->number == PACKET_GPU_COUNTER_EVENT);
    notes->stamp_offset = notes->unstamped ? 0 : wrapping_sub(resolver->time, record->time);
    notes->clock_records = state->clock_records;
    notes->shifts = shifts_finish(&survey.shifts);
    emit(resolver, record, notes);
}
