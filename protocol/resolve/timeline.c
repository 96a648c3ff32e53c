/* Machines, and how their clocks come to be trace time.
 *
 * Perfetto decides this from the order of three things: a machine's first packet, its snapshots,
 * and its first conversion of a time. Each becomes a RECORD_CLOCKS, so that a download that replays
 * them leads Perfetto to the same decisions. */
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/resolve/context.h"
#include "protocol/resolve/tally.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.pb-c.h"

/* Sync entries closer together than this belong to one exchange. */
#define SYNC_ROUND_NS (30 * NS_PER_S)

static void emit_clocks(struct resolver *resolver, struct bytes body, bool is_decisive)
{
    ResolverState *state = resolver->state;
    struct record record = record_at(RECORD_CLOCKS, 0, body);
    emit(resolver, &record,
         &(struct notes){.default_clock = current_machine(resolver)->default_clock});
    state->clock_records++;
    if (is_decisive)
        resolver->facts->clock_prologue = state->clock_records;

    /* A file's own clock has no portable id, but Perfetto equates BOOTTIME with it. */
    const bool is_nameless =
        state->trace_clock_id == BUILTIN_TRACE_FILE && !state->lists_file_clock;
    resolver->facts->clock_machine = state->trace_clock_machine;
    resolver->facts->clock_id = is_nameless ? BUILTIN_BOOTTIME : state->trace_clock_id;
}

static bool add_machine(struct resolver *resolver, uint32_t id)
{
    ResolverState *state = resolver->state;
    if (state->n_machines == MAX_MACHINES)
        return reject(resolver, tally_over(LIMIT_MACHINES),
                      "max_machines: the trace has too many machines");
    MachineState *machine = MESSAGE_NEW(MachineState, machine_state);
    machine->default_clock = state->machines[0]->default_clock;
    resolver->machine = (uint32_t)state->n_machines;
    *MAP_AT(resolver->machines, KEY(0, id)) = resolver->machine;
    MESSAGE_APPEND(state, machines, machine);
    MESSAGE_APPEND(resolver->facts, machine_ids, id);
    emit_clocks(resolver, (struct bytes){0}, true);
    return true;
}

bool timeline_select_machine(struct resolver *resolver)
{
    const uint32_t id = resolver->packet->machine_id;
    if (!resolver->state->host_is_settled && (id != 0 || !resolver->packet->is_marker)) {
        resolver->state->host_is_settled = true;
        resolver->facts->machine_ids[0] = id; /* whoever speaks first is the host */
    }
    resolver->machine = 0;
    if (id == 0 || id == resolver->facts->machine_ids[0])
        return true;
    const uint32_t *known = MAP_FIND(resolver->machines, KEY(0, id));
    if (!known)
        return add_machine(resolver, id);
    resolver->machine = *known;
    return true;
}

void timeline_link(struct resolver *resolver, struct clock_name a, int64_t a_ns,
                   struct clock_name b, int64_t b_ns)
{
    const struct clock_reading pair[] = {{a, a_ns, 1, false}, {b, b_ns, 1, false}};
    struct error ignored;
    clocks_add_snapshot(&resolver->clocks, pair, COUNT_OF(pair), trace_clock(resolver), &ignored);
}

/* What Perfetto assumes about a machine whose BOOTTIME is not tied to trace time. */
static void assume_link(struct resolver *resolver)
{
    struct clocks *clocks = &resolver->clocks;
    const struct clock_name target = trace_clock(resolver);
    const struct clock_name boot = timeline_clock(resolver, BUILTIN_BOOTTIME);
    const struct clock_name real = timeline_clock(resolver, BUILTIN_REALTIME);
    const struct clock_name target_real = {target.machine, 0, BUILTIN_REALTIME};
    if (clocks_have_path(clocks, boot, target))
        return;
    if (target.machine != resolver->machine && clocks_have_path(clocks, boot, real) &&
        clocks_have_path(clocks, target_real, target)) {
        if (!clocks_have_path(clocks, real, target_real))
            timeline_link(resolver, real, 0, target_real, 0);
    } else if (target.id == BUILTIN_TRACE_FILE || target.id == BUILTIN_BOOTTIME) {
        timeline_link(resolver, boot, 0, target, 0);
    }
}

void timeline_begin_converting(struct resolver *resolver)
{
    current_machine(resolver)->has_converted = true;
    assume_link(resolver);
    emit_clocks(resolver, CLOCK_PIN, true);
}

/* The last reading of a clock in a snapshot that may be NULL; 0 if there is none. */
static int64_t reading_of(const ClockSnapshot *snapshot, uint32_t id)
{
    int64_t value = 0;
    for (size_t i = 0; snapshot && i < snapshot->n_clocks; i++)
        if (snapshot->clocks[i]->clock_id == id)
            value = (int64_t)snapshot->clocks[i]->timestamp;
    return value;
}

static bool lists(const ClockSnapshot *snapshot, uint32_t id)
{
    for (size_t i = 0; i < snapshot->n_clocks; i++)
        if (snapshot->clocks[i]->clock_id == id)
            return true;
    return false;
}

/* Returns whether the default clock or the trace clock changed. */
static bool adopt_primary_clock(struct resolver *resolver, const ClockSnapshot *snapshot)
{
    ResolverState *state = resolver->state;
    MachineState *machine = current_machine(resolver);
    uint32_t primary = snapshot->primary_trace_clock;
    state->lists_file_clock |= lists(snapshot, BUILTIN_TRACE_FILE) || primary == BUILTIN_TRACE_FILE;
    if (primary == 0 && lists(snapshot, BUILTIN_BOOTTIME) && !lists(snapshot, BUILTIN_TRACE_FILE))
        primary = BUILTIN_BOOTTIME;
    if (primary == 0 || is_sequence_clock(primary))
        return false;
    const bool changes_default = machine->default_clock != primary;
    machine->default_clock = primary;
    if (machine->has_converted ||
        clock_name_equal(timeline_clock(resolver, primary), trace_clock(resolver)))
        return changes_default;
    state->trace_clock_machine = resolver->machine;
    state->trace_clock_id = primary;
    MESSAGE_FREE(resolver->facts->realtime);
    resolver->facts->realtime = MESSAGE_NEW(OffsetSeries, offset_series);
    return true;
}

static bool add_readings(struct resolver *resolver, const ClockSnapshot *snapshot,
                         struct error *error)
{
    struct clock_reading readings[MAX_SNAPSHOT_CLOCKS + 1];
    const size_t count = MIN(snapshot->n_clocks, COUNT_OF(readings));
    for (size_t i = 0; i < count; i++) {
        const ClockReading *clock = snapshot->clocks[i];
        readings[i] = (struct clock_reading){
            .clock = timeline_clock(resolver, clock->clock_id),
            .value = (int64_t)clock->timestamp,
            .unit_ns = clock->unit_multiplier_ns != 0 ? (int64_t)clock->unit_multiplier_ns : 1,
            .is_incremental = clock->is_incremental,
        };
    }
    resolver->state->clocks_changed = true;
    return clocks_add_snapshot(&resolver->clocks, readings, count, trace_clock(resolver), error);
}

static void note_realtime(struct resolver *resolver, const ClockSnapshot *snapshot)
{
    const struct clock_name target = trace_clock(resolver);
    const int64_t real = reading_of(snapshot, BUILTIN_REALTIME);
    const int64_t boot = reading_of(snapshot, BUILTIN_BOOTTIME);
    OffsetPoint point = OFFSET_POINT__INIT;
    point.time_ns = reading_of(snapshot, target.id);
    if (real == 0 || resolver->machine != target.machine)
        return;
    const uint32_t source = boot != 0 ? BUILTIN_BOOTTIME : BUILTIN_REALTIME;
    if (!lists(snapshot, target.id) &&
        !clocks_convert(&resolver->clocks, timeline_clock(resolver, source),
                        reading_of(snapshot, source), target, &point.time_ns))
        return;
    point.offset_ns = wrapping_sub(real, point.time_ns);
    point.boot_ns = boot != 0 ? wrapping_sub(real, boot) : 0;
    series_add(resolver->facts->realtime, &point);
}

/* Events leave with absolute times, so a snapshot that only anchors a sequence's own clocks has no
 * further use, unless ftrace may be using one of them. */
static bool outlives_resolving(const ClockSnapshot *snapshot)
{
    size_t lasting = 0;
    for (size_t i = 0; i < snapshot->n_clocks; i++) {
        const ClockReading *clock = snapshot->clocks[i];
        lasting += !is_sequence_clock(clock->clock_id) ||
                   (clock->clock_id == SEQUENCE_CLOCK_FIRST && !clock->is_incremental);
    }
    return lasting > 1 || lasting == snapshot->n_clocks;
}

static void emit_payload(struct resolver *resolver, bool is_decisive)
{
    const struct packet *packet = resolver->packet;
    buffer_assign(&resolver->body, packet->payload.whole);
    if (packet->has_sequence_id)
        encode_uint(&resolver->body, PACKET_SEQUENCE_ID, packet->sequence_id);
    emit_clocks(resolver, buffer_bytes(&resolver->body), is_decisive);
}

static void add_snapshot(struct resolver *resolver, const ClockSnapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->n_clocks; i++) {
        if (is_sequence_clock(snapshot->clocks[i]->clock_id) &&
            resolver->packet->sequence_id == 0) {
            reject(resolver, PROBLEM_NO_SEQUENCE,
                   "a snapshot lists a sequence's clock outside one");
            return;
        }
    }
    const bool changed = adopt_primary_clock(resolver, snapshot);
    struct error error;
    const bool is_valid = add_readings(resolver, snapshot, &error);
    if (is_valid)
        note_realtime(resolver, snapshot);
    else
        reject(resolver, error.code == ERROR_LIMIT ? PROBLEM_LIMIT : PROBLEM_BAD_SNAPSHOT,
               error.message);
    if (changed || (is_valid && outlives_resolving(snapshot)))
        emit_payload(resolver, changed && !current_machine(resolver)->has_converted);
}

void timeline_add_snapshot(struct resolver *resolver)
{
    const struct bytes bytes = resolver->packet->payload.bytes;
    ClockSnapshot *snapshot = clock_snapshot__unpack(NULL, bytes.size, bytes.data);
    if (snapshot)
        add_snapshot(resolver, snapshot);
    else
        reject(resolver, PROBLEM_MALFORMED, "a clock snapshot does not decode");
    MESSAGE_FREE(snapshot);
}

/* Each exchange of four readings gives two estimates of a clock's offset; the link is their mean.
 */
static void link_remote_clock(struct resolver *resolver, const RemoteClockSync *sync, uint32_t id)
{
    int64_t sum = 0;
    int64_t estimates = 0;
    int64_t anchor = 0;
    for (size_t i = 0; i < sync->n_synced_clocks; i++) {
        const SyncedClocks *pong = sync->synced_clocks[i];
        const int64_t host2 = reading_of(pong->host_clocks, id);
        anchor = host2 != 0 ? host2 : anchor;
        if (i == 0)
            continue;
        const SyncedClocks *ping = sync->synced_clocks[i - 1];
        const int64_t host1 = reading_of(ping->host_clocks, id);
        const int64_t client1 = reading_of(ping->client_clocks, id);
        const int64_t client2 = reading_of(pong->client_clocks, id);
        const int64_t apart = wrapping_sub(reading_of(pong->client_clocks, BUILTIN_BOOTTIME),
                                           reading_of(ping->client_clocks, BUILTIN_BOOTTIME));
        if (apart < 0 || apart >= SYNC_ROUND_NS || !host1 || !host2 || !client1 || !client2)
            continue;
        sum = wrapping_add(sum, wrapping_sub(wrapping_add(client1, client2) / 2, host1));
        sum = wrapping_add(sum, wrapping_sub(client2, wrapping_add(host1, host2) / 2));
        estimates += 2;
    }
    if (estimates > 0)
        timeline_link(resolver, (struct clock_name){trace_clock(resolver).machine, 0, id}, anchor,
                      (struct clock_name){resolver->machine, 0, id},
                      wrapping_add(anchor, sum / estimates));
}

void timeline_add_remote_sync(struct resolver *resolver)
{
    const struct bytes bytes = resolver->packet->payload.bytes;
    RemoteClockSync *sync = remote_clock_sync__unpack(NULL, bytes.size, bytes.data);
    if (!sync) {
        reject(resolver, PROBLEM_MALFORMED, "a remote clock sync does not decode");
        return;
    }
    MAP(bool) ids = {0};
    for (size_t i = 0; i < sync->n_synced_clocks; i++) {
        const ClockSnapshot *client = sync->synced_clocks[i]->client_clocks;
        struct error ignored;
        if (!client || !add_readings(resolver, client, &ignored))
            continue;
        for (size_t j = 0; j < client->n_clocks && MAP_COUNT(ids) < MAX_SNAPSHOT_CLOCKS; j++)
            *MAP_AT(ids, KEY(0, client->clocks[j]->clock_id)) = true;
    }
    MAP_EACH (id, ids)
        link_remote_clock(resolver, sync, (uint32_t)MAP_KEY_OF(ids, id).low);
    emit_payload(resolver, true);
    MAP_FREE(ids);
    MESSAGE_FREE(sync);
}
