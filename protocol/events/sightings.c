#include "protocol/events/sightings.h"

#include "protocol/base/limits.h"
#include "protocol/events/atrace.h"
#include "protocol/events/bundles.h"
#include "protocol/events/ftrace.h"
#include "protocol/wire/perfetto.h"

#define BUNDLED_FRAMING_BYTES 2
#define COMPACT_EVENT_BYTES 9

struct unbundler {
    struct inner_visitor visitor;
    const struct record *record;
    struct sighting_sink *sink;
};

/* An event in another clock than the trace's is placed in the middle of its bundle. */
static void visit_bundled(struct inner_visitor *visitor, const struct inner_event *inner)
{
    const struct unbundler *unbundler = CONTAINER_OF(visitor, struct unbundler, visitor);
    const struct record *record = unbundler->record;
    const bool is_inside = record->first <= inner->time && inner->time <= record->last;
    const bool is_compact = inner->kind == INNER_SWITCH || inner->kind == INNER_WAKING;
    const struct sighting sighting = {
        record, inner, is_inside ? inner->time : record->first / 2 + record->last / 2,
        is_compact ? COMPACT_EVENT_BYTES : inner->bytes.size + BUNDLED_FRAMING_BYTES};
    unbundler->sink->add(unbundler->sink, &sighting);
}

void sightings_walk(const struct record *record, struct sighting_sink *sink)
{
    if (record->kind == RECORD_BUNDLE && bundle_can_be_cut(record)) {
        const struct field payload = record_payload(record);
        struct unbundler unbundler = {{visit_bundled}, record, sink};
        inner_walk(&payload, record->time, &unbundler.visitor);
    } else if (record->kind != RECORD_REPEAT) {
        const struct sighting sighting = sighting_of(record);
        sink->add(sink, &sighting);
    }
}

/* Task 0 is a CPU's idle thread, or the want of a task. */
static struct map_key task_key(uint32_t machine, enum owner_kind kind, int64_t id)
{
    return id > 0 ? owner_key(machine, kind, (uint64_t)id) : owner_key(0, OWNER_NONE, 0);
}

static struct map_key bundled_owner(uint32_t machine, const struct inner_event *inner)
{
    if (inner->kind == INNER_LOG)
        return task_key(machine, OWNER_PROCESS, (int32_t)scan_find(inner->bytes, LOG_PID).value);
    if (inner->kind != INNER_FTRACE)
        return task_key(machine, OWNER_THREAD, (int32_t)inner->columns[COLUMN_PID]);
    const struct ftrace_event event = ftrace_read(inner->bytes);
    struct atrace marker;
    if (event.kind == FTRACE_PRINT &&
        atrace_parse(scan_find(event.fields, PRINT_TEXT).bytes, &marker) && marker.has_pid)
        return task_key(machine, OWNER_PROCESS, marker.pid);
    return task_key(machine, OWNER_THREAD, event.tid);
}

struct map_key sighting_owner(const struct sighting *sighting)
{
    const struct record *record = sighting->record;
    if (sighting->inner)
        return bundled_owner(record->machine, sighting->inner);
    if (record->kind != RECORD_TRACK_EVENT)
        return owner_key(0, OWNER_NONE, 0);
    const struct bytes event = record_payload(record).bytes;
    const uint64_t uuid = scan_find(event, EVENT_TRACK_UUID).value;
    if (uuid != 0)
        return owner_key(record->machine, OWNER_TRACK, uuid);
    const struct field pid = scan_find(scan_find(event, EVENT_LEGACY).bytes, LEGACY_PID_OVERRIDE);
    return pid.number != 0
               ? task_key(record->machine, OWNER_PROCESS, (int32_t)pid.value)
               : task_key(record->machine, OWNER_THREAD, notes_read(record->notes).scope);
}

struct map_key owner_resolve(const struct directory *directory, struct map_key owner)
{
    const uint32_t machine = owner_machine(owner);
    if (owner_kind(owner) == OWNER_THREAD) {
        const struct task *thread = MAP_FIND(directory->threads, KEY(machine, owner.low));
        return thread && thread->has_pid ? owner_key(machine, OWNER_PROCESS, (uint64_t)thread->pid)
                                         : owner;
    }
    for (int depth = 0; owner_kind(owner) == OWNER_TRACK && depth < MAX_NESTING; depth++) {
        const struct track *track = MAP_FIND(directory->tracks, KEY(machine, owner.low));
        if (!track)
            break;
        owner = track->pid != 0 || track->tid != 0
                    ? owner_key(machine, OWNER_PROCESS, (uint64_t)track->pid)
                : track->parent != 0 ? owner_key(machine, OWNER_TRACK, track->parent)
                                     : owner_key(0, OWNER_NONE, 0);
    }
    return owner;
}
