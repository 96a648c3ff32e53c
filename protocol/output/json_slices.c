/* The elements of traceEvents that stand for events.
 *
 * A thread's slice becomes one complete event, written when it ends. Readers nest slices of equal
 * start and length in file order, so one that starts with its parent is held until that is written.
 * A slice on any other track is a pair of asynchronous events. */
#include "protocol/base/limits.h"
#include "protocol/events/marks.h"
#include "protocol/import/json/form.h"
#include "protocol/output/json_trace.h"
#include "protocol/wire/encoder.h"

#include <inttypes.h>
#include <xxhash.h>

#define MAX_HELD_BYTES (256 * KIB)

enum {
    LEGACY_INSTANT_SCOPE = 14,
    LEGACY_SCOPE_GLOBAL = 1,
    LEGACY_SCOPE_PROCESS = 2
};

/* One event, on its way to `out`. */
struct job {
    struct json_trace *trace;
    struct export_part *part;
    const struct event *event;
    struct json_place place;
    const struct json_task *task;
    struct buffer *out;
};

static uint64_t device_of(const struct job *job)
{
    return device_key(job->part->index, job->event->machine);
}

/* `duration` is for a complete event or a thread's state. */
static void write_element(struct json_trace *self, char phase, int64_t time, int64_t duration,
                          struct bytes head, struct bytes args, struct buffer *out)
{
    const size_t room =
        sizeof "\"ts\":\"dur\":\"args\":{}}" + 2 * JSON_NUMBER_ROOM + head.size + args.size;
    uint8_t *at =
        json_put_microseconds(json_trace_open(self, phase, room, out), MEMBER("ts"), time);
    if (phase == 'X' || phase == 'T')
        at = json_put_microseconds(at, MEMBER("dur"), duration);
    at = bytes_copy(at, head); /* which ends in a comma */
    if (args.size > 0) {
        args.size -= args.data[args.size - 1] == ',';
        at = bytes_copy(bytes_copy(bytes_copy(at, BYTES("\"args\":{")), args), BYTES("}}"));
    } else {
        at = self->exporter.options.is_compact ? bytes_copy(at - 1, BYTES("}"))
                                               : bytes_copy(at, BYTES("\"args\":{}}"));
    }
    buffer_commit(out, at);
}

static void write_slice(struct json_trace *self, char phase, const struct open_slice *slice,
                        int64_t duration, struct buffer *out)
{
    write_element(self, phase, slice->time, duration, buffer_bytes(&slice->head),
                  buffer_bytes(&slice->args), out);
}

/* Starts a slice with the members that any event has, but for its category and arguments. */
static struct open_slice *start(const struct job *job, struct open_slice *slice, struct bytes name)
{
    slice->head.size = slice->args.size = 0;
    slice->time = job->place.time;
    memcpy(buffer_reserve(&slice->head, sizeof job->task->opening), job->task->opening,
           sizeof job->task->opening);
    slice->head.size = job->task->opening_size;
    text_append_json(&slice->head, name);
    buffer_append_byte(&slice->head, ',');
    return slice;
}

static void add_category(const struct job *job, struct open_slice *slice, bool is_needed)
{
    if (is_needed || !job->trace->exporter.options.is_compact)
        json_write_text(&slice->head, MEMBER("cat"),
                        event_category(job->event, &job->trace->scratch));
}

static void add_args(const struct job *job, struct open_slice *slice)
{
    if (event_may_have_args(job->event))
        json_write_args_apart(job->event, OTHER_KEYS,
                              job->part->facts->is_json ? &slice->head : NULL, &slice->args);
}

static inline void add_flows(const struct job *job, struct open_slice *slice, bool can_bind)
{
    if (!job->event->has_flows && !legacy_has(job->event->legacy, LEGACY_FLOW_DIRECTION))
        return;
    const struct json_flow flow = {.place = {slice->time, job->place.pid, job->place.tid},
                                   .is_on_thread = event_is_on_thread(job->event)};
    json_flows_link(job->trace, job->part, job->event, flow, can_bind ? &slice->head : NULL,
                    job->out);
}

static struct open_slice *start_on_thread(const struct job *job, struct open_slice *slice)
{
    start(job, slice, job->event->name);
    add_category(job, slice, false);
    slice->has_thread_time = job->event->has_thread_time;
    slice->thread_time = job->event->thread_time;
    if (slice->has_thread_time)
        json_write_microseconds(&slice->head, MEMBER("tts"), slice->thread_time);
    add_args(job, slice);
    return slice;
}

/* `held` is a run of slices that start at `time`, each as its duration, head and arguments. Under
 * an unfinished parent they must be B and E, or Perfetto would make the parent their child. */
static void write_held(struct json_trace *self, int64_t time, struct bytes held, bool is_unfinished,
                       struct buffer *out)
{
    for (struct field length, head, args;
         scan_field(&held, &length) && scan_field(&held, &head) && scan_field(&held, &args);) {
        const int64_t duration = (int64_t)length.value;
        const bool is_split = is_unfinished && duration > 0;
        write_element(self, is_split ? 'B' : 'X', time, duration, head.bytes, args.bytes, out);
        if (is_split)
            write_element(self, 'E', saturating_add(time, duration), 0, head.bytes,
                          (struct bytes){0}, out);
    }
}

static void write_complete(const struct job *job, const struct open_slice *slice, int64_t duration,
                           struct open_slice *parent)
{
    if (parent && parent->time == slice->time && parent->held.size < MAX_HELD_BYTES) {
        encode_int(&parent->held, 1, duration);
        encode_bytes(&parent->held, 1, buffer_bytes(&slice->head));
        encode_bytes(&parent->held, 1, buffer_bytes(&slice->args));
        buffer_append(&parent->held, buffer_bytes(&slice->held));
    } else {
        write_slice(job->trace, 'X', slice, duration, job->out);
        if (slice->held.size > 0)
            write_held(job->trace, slice->time, buffer_bytes(&slice->held), false, job->out);
    }
}

/* Ours are not numbers, so that they differ from those of legacy events. */
static void add_track_id(const struct job *job, struct open_slice *slice, uint64_t id)
{
    buffer_append(&slice->head,
                  job->event->has_pid ? BYTES("\"id2\":{\"local\":\"t") : BYTES("\"id\":\"t"));
    text_append_unsigned(&slice->head, id);
    buffer_append(&slice->head, job->event->has_pid ? BYTES("\"},") : BYTES("\","));
}

static uint64_t track_id(const struct job *job, uint64_t uuid)
{
    uint64_t *id = MAP_AT(job->trace->track_ids, KEY(device_of(job), uuid));
    if (*id == 0)
        *id = ++job->trace->last_track_id;
    return *id;
}

/* Readers nest asynchronous events by category and id, so those of a stack's outermost slice, which
 * it keeps in `held`, serve for all. `outer` is NULL if there is none but this one. */
static void start_on_track(const struct job *job, struct open_slice *slice,
                           const struct open_slice *outer)
{
    const struct event *event = job->event;
    const bool is_compact = job->trace->exporter.options.is_compact;
    const struct bytes category = event_category(event, &job->trace->scratch);
    const bool has_lane = event->track_event.data && event->type != EVENT_COMPLETE;
    start(job, slice, event->name);
    slice->track_id = outer      ? outer->track_id
                      : has_lane ? track_id(job, event->track_uuid)
                                 : ++job->trace->last_track_id;
    add_track_id(job, slice, slice->track_id);
    buffer_assign(&slice->held, outer ? buffer_bytes(&outer->held) : category);
    json_write_text(&slice->head, MEMBER("cat"), /* which the old viewer requires here */
                    slice->held.size > 0 && !is_compact ? buffer_bytes(&slice->held) : BYTES(""));
    if (!is_compact && !bytes_equal(category, buffer_bytes(&slice->held)))
        json_write_text(&slice->args, MEMBER("category"), category);
    if (event->track.size > 0 && !bytes_equal(event->track, event->name))
        json_write_text(&slice->args, MEMBER("track"), event->track);
}

/* What only the first event has is taken back afterwards, so that the end can use the rest. */
static void write_on_track(const struct job *job, struct open_slice *slice, char phase)
{
    const size_t shared = slice->head.size;
    add_args(job, slice);
    add_flows(job, slice, true);
    write_slice(job->trace, phase, slice, 0, job->out);
    slice->head.size = shared;
    slice->args.size = 0;
}

static void begin_slice(const struct job *job)
{
    struct open_slice *slice = open_slices_begin(&job->part->slices, job->event);
    if (!slice)
        return;
    slice->is_on_thread = event_is_on_thread(job->event);
    if (slice->is_on_thread) {
        add_flows(job, start_on_thread(job, slice), true);
        return;
    }
    const struct open_slice *outer = open_slices_outer(&job->part->slices, job->event->pair.stack);
    start_on_track(job, slice, outer != slice ? outer : NULL);
    write_on_track(job, slice, 'b');
}

static void end_slice(const struct job *job)
{
    const struct event *event = job->event;
    struct open_slice *parent = NULL;
    struct open_slice *slice = open_slices_end(&job->part->slices, event, &parent);
    if (!slice)
        return;
    if (!event->frame.data && event_may_have_args(event))
        json_write_args(event, &slice->args);
    add_flows(job, slice, false);
    if (!slice->is_on_thread) {
        slice->time = job->place.time;
        write_slice(job->trace, 'e', slice, 0, job->out);
        return;
    }
    if (slice->has_thread_time && event->has_thread_time)
        json_write_microseconds(&slice->head, MEMBER("tdur"),
                                saturating_sub(event->thread_time, slice->thread_time));
    write_complete(job, slice, saturating_sub(job->place.time, slice->time), parent);
}

static struct map_key stack_of(const struct event *event)
{
    return event->track_uuid != 0 ? mark_key(event->machine, FAMILY_TRACK, event->track_uuid)
                                  : mark_key(event->machine, FAMILY_THREAD, (uint64_t)event->tid);
}

static void write_whole_slice(const struct job *job)
{
    const struct event *event = job->event;
    struct open_slice *slice = &job->trace->whole;
    if (job->part->facts->is_json && event->scope == SCOPE_TRACK) { /* only states are */
        write_slice(job->trace, 'T', start_on_thread(job, slice), event->duration, job->out);
        return;
    }
    if (!event_is_on_thread(event)) {
        start_on_track(job, slice, NULL);
        write_on_track(job, slice, 'b');
        slice->time = saturating_add(slice->time, event->duration);
        write_slice(job->trace, 'e', slice, 0, job->out);
        return;
    }
    slice->held.size = 0;
    add_flows(job, start_on_thread(job, slice), true);
    if (legacy_has(event->legacy, LEGACY_THREAD_DURATION_US))
        json_write_integer(&slice->head, MEMBER("tdur"),
                           (int64_t)legacy_value(event->legacy, LEGACY_THREAD_DURATION_US));
    write_complete(job, slice, event->duration,
                   open_slices_inner(&job->part->slices, stack_of(event)));
}

static void write_instant(const struct job *job)
{
    const struct event *event = job->event;
    struct open_slice *slice = &job->trace->whole;
    if (event->scope == SCOPE_TRACK) {
        start_on_track(job, slice, open_slices_outer(&job->part->slices, stack_of(event)));
        write_on_track(job, slice, 'n');
        return;
    }
    const uint64_t legacy_scope = legacy_value(event->legacy, LEGACY_INSTANT_SCOPE);
    const bool is_global = event->scope == SCOPE_GLOBAL || legacy_scope == LEGACY_SCOPE_GLOBAL;
    const bool is_process = event->scope == SCOPE_PROCESS || legacy_scope == LEGACY_SCOPE_PROCESS;
    const size_t plain = start_on_thread(job, slice)->head.size;
    if (!is_global && !is_process)
        add_flows(job, slice, true);
    const bool is_bound = slice->head.size > plain; /* which readers ignore on an instant */
    if (!is_bound && (is_global || is_process || !job->trace->exporter.options.is_compact))
        json_write_text(&slice->head, MEMBER("s"),
                        is_global    ? BYTES("g")
                        : is_process ? BYTES("p")
                                     : BYTES("t"));
    write_slice(job->trace, is_bound ? 'X' : 'i', slice, 0, job->out);
}

/* Readers know a counter by its process and name, so a second track with both gets an id. */
static void write_counter(const struct job *job, struct bytes name, uint64_t uuid, double value)
{
    struct open_slice *slice = start(job, &job->trace->whole, name);
    add_category(job, slice, false);
    const size_t known = MAP_COUNT(job->trace->counter_uuids);
    uint64_t *first =
        MAP_AT(job->trace->counter_uuids, KEY(job->place.pid, XXH3_64bits(name.data, name.size)));
    if (MAP_COUNT(job->trace->counter_uuids) > known)
        *first = uuid;
    if (*first != uuid)
        buffer_printf(&slice->head, "\"id\":\"t%" PRIu64 "\",", track_id(job, uuid));
    buffer_append(&slice->args, MEMBER("value"));
    text_append_json_real(&slice->args, value);
    write_slice(job->trace, 'C', slice, 0, job->out);
}

/* Perfetto ignores `scope`, and drops the old asynchronous phases, which go by name too. So what
 * else tells events apart is mixed into their id. Returns false if the event must be left out. */
static bool add_legacy_id(const struct job *job, struct open_slice *slice, char *phase)
{
    const struct event *event = job->event;
    const struct legacy_event *legacy = event->legacy;
    const bool is_local = legacy_has(legacy, LEGACY_LOCAL_ID);
    const struct bytes scope = legacy->id_scope;
    uint64_t id = legacy_value(legacy, LEGACY_UNSCOPED_ID) | legacy_value(legacy, LEGACY_LOCAL_ID) |
                  legacy_value(legacy, LEGACY_GLOBAL_ID);
    const bool is_async = phase_is_among(*phase, "benSTpF");
    const bool is_flow = event_is_legacy_flow(event);
    if ((is_async || is_flow) && scope.size > 0)
        id = XXH3_64bits_withSeed(scope.data, scope.size, id);
    if (is_flow || phase_is_among(*phase, "STpF"))
        id = XXH3_64bits_withSeed(event->name.data, event->name.size, id);
    if (is_flow) {
        const struct bytes category = event_category(event, &job->trace->scratch);
        id = XXH3_64bits_withSeed(category.data, category.size,
                                  id + (is_local ? job->place.pid : 0));
        id = json_flows_number(&job->trace->flows, device_of(job), id, phase);
        json_write_integer(&slice->head, MEMBER("id"), (int64_t)id);
        if (legacy_value(event->legacy, LEGACY_BIND_TO_ENCLOSING))
            buffer_append(&slice->head, BYTES("\"bp\":\"e\","));
        return id != 0;
    }
    json_write_text(&slice->head, MEMBER("scope"), scope);
    const bool has_id =
        is_local || legacy_has(legacy, LEGACY_UNSCOPED_ID) || legacy_has(legacy, LEGACY_GLOBAL_ID);
    const bool kept_own_id =
        job->part->facts->is_json && phase_is_among(*phase, "NOD"); /* in OTHER_KEYS */
    if (!is_async && (!has_id || kept_own_id))
        return true;
    buffer_printf(&slice->head,
                  is_local ? "\"id2\":{\"local\":\"0x%" PRIx64 : "\"id\":\"0x%" PRIx64, id);
    if (is_async && !is_local && device_of(job) != 0)
        buffer_printf(&slice->head, "@%" PRIx64, device_of(job));
    buffer_append(&slice->head, is_local ? BYTES("\"},") : BYTES("\","));
    return true;
}

/* These came in JSON's own terms, and go out in them. */
static void write_legacy(const struct job *job)
{
    char phase = job->event->phase;
    struct open_slice *slice = start(job, &job->trace->whole, job->event->name);
    add_category(job, slice, !phase_is_among(phase, "RCP"));
    if (!add_legacy_id(job, slice, &phase))
        return;
    add_args(job, slice);
    if (phase_is_among(phase, "bn"))
        add_flows(job, slice, true);
    phase = (char)(phase == 'S'                  ? 'b'
                   : phase == 'F'                ? 'e'
                   : phase_is_among(phase, "Tp") ? 'n'
                                                 : phase);
    write_slice(job->trace, phase, slice, 0, job->out);
}

void json_slices_write(struct json_trace *self, struct export_part *part, const struct event *event,
                       int64_t time, struct buffer *out)
{
    const struct json_task *task = json_trace_task(self, part, event);
    const struct job job = {self, part, event, {time, task->pid, task->tid}, task, out};

    if (event->type == EVENT_COUNTER)
        write_counter(&job, event->track.data ? event->track : event->name, event->track_uuid,
                      event->value);
    else if (event->phase != 0 && event->type != EVENT_STATE &&
             !phase_is_among(event->phase, "BEXiI"))
        write_legacy(&job);
    else if (event->type == EVENT_BEGIN)
        begin_slice(&job);
    else if (event->type == EVENT_END)
        end_slice(&job);
    else if (event->type == EVENT_COMPLETE)
        write_whole_slice(&job);
    else
        write_instant(&job);

    size_t index = 0;
    for (struct extra_counter extra;
         event->has_counters && event_next_counter(event, &index, &extra);)
        if (!extra.track->is_thread_time)
            write_counter(&job, directory_text(event->directory, extra.track->name), extra.uuid,
                          extra.value);
}

void json_slices_write_unfinished(struct json_trace *self, const struct export_part *part,
                                  struct buffer *out)
{
    MAP_EACH (stack, part->slices.stacks) {
        for (size_t i = 0; i < stack->depth; i++) {
            const struct open_slice *slice = &stack->slices.items[i];
            if (slice->is_on_thread) {
                write_slice(self, 'B', slice, 0, out);
                write_held(self, slice->time, buffer_bytes(&slice->held), true, out);
            }
        }
    }
}
