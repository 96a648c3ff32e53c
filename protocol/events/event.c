#include "protocol/events/event.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/events/atrace.h"
#include "protocol/events/bundles.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <math.h>

enum {
    RENAME_PID = 1,
    RENAME_NEW_COMM = 3,
    NEWTASK_PID = 1,
    NEWTASK_COMM = 2
};

static inline void set_thread(struct event *event, int64_t tid)
{
    const struct task *thread =
        event->has_pid ? NULL : directory_thread(event->directory, event->machine, 0, tid);
    event->has_tid = true;
    event->tid = tid;
    if (thread && thread->pid != 0) {
        event->has_pid = true;
        event->pid = thread->pid;
    }
}

static void set_pid(struct event *event, int64_t pid)
{
    event->has_pid = true;
    event->pid = pid;
}

static bool type_of_phase(char phase, enum event_type *type)
{
    *type = phase == 'X'                                   ? EVENT_COMPLETE
            : phase == 'B' || phase == 'b' || phase == 'S' ? EVENT_BEGIN
            : phase == 'E' || phase == 'e' || phase == 'F' ? EVENT_END
                                                           : EVENT_INSTANT;
    return phase != 'M' && phase != 0;
}

static bool type_of_track_event(struct event *event, uint64_t type)
{
    static const enum event_type types[] = {[TYPE_BEGIN] = EVENT_BEGIN,
                                            [TYPE_END] = EVENT_END,
                                            [TYPE_INSTANT] = EVENT_INSTANT,
                                            [TYPE_COUNTER] = EVENT_COUNTER,
                                            [TYPE_STATE] = EVENT_STATE};
    if (type == 0 || type >= COUNT_OF(types) || (event->phase != 0 && type < TYPE_COUNTER))
        return type_of_phase(event->phase, &event->type);
    event->type = types[type];
    return true;
}

static void place_on_track(struct event *event, uint64_t uuid)
{
    const struct track *track = MAP_FIND(event->directory->tracks, KEY(event->machine, uuid));
    event->track_uuid = uuid;
    if (!track)
        return;
    event->track = directory_text(event->directory, track->name);
    if (uuid == 0)
        return;
    const bool is_owner = track->pid != 0 || track->tid != 0;
    const struct track *owner =
        is_owner ? track : directory_owner(event->directory, event->machine, track->parent);
    event->scope = !is_owner ? SCOPE_TRACK : track->tid != 0 ? SCOPE_THREAD : SCOPE_PROCESS;
    if (owner)
        set_pid(event, owner->pid);
    if (owner && owner->tid != 0)
        set_thread(event, owner->tid);
}

static void place_without_track(struct event *event, const struct track_fields *fields)
{
    const bool has_pid = legacy_has(event->legacy, LEGACY_PID_OVERRIDE);
    const bool on_own_thread = event->interval && event->interval->header.has_thread &&
                               (!fields->has_uuid || fields->type == 0);
    if (has_pid)
        set_pid(event, (int32_t)legacy_value(event->legacy, LEGACY_PID_OVERRIDE));
    else if (on_own_thread)
        set_pid(event, event->interval->header.pid);
    if (legacy_has(event->legacy, LEGACY_TID_OVERRIDE))
        set_thread(event, (int32_t)legacy_value(event->legacy, LEGACY_TID_OVERRIDE));
    else if (on_own_thread && !has_pid)
        set_thread(event, event->interval->header.tid);
    event->scope = event->has_tid ? SCOPE_THREAD : event->has_pid ? SCOPE_PROCESS : SCOPE_GLOBAL;
}

ALWAYS_INLINE bool next_counter(const struct event *event, size_t *index,
                                struct extra_counter *counter)
{
    while (*index < event->fields->extra_count) {
        const struct extra_value *extra = &event->fields->extras[(*index)++];
        *counter = (struct extra_counter){
            extra->uuid, MAP_FIND(event->directory->tracks, KEY(event->machine, extra->uuid)),
            extra->value};
        if (counter->track)
            return true;
    }
    return false;
}

bool event_next_counter(const struct event *event, size_t *index, struct extra_counter *counter)
{
    return event->fields && next_counter(event, index, counter);
}

static void read_counters(struct event *event)
{
    size_t index = 0;
    for (struct extra_counter counter; next_counter(event, &index, &counter);) {
        if (counter.track->is_thread_time && fabs(counter.value) < 0x1p63) {
            event->has_thread_time = true;
            event->thread_time = (int64_t)counter.value;
        } else {
            event->has_counters = true;
        }
    }
}

static void read_log_message(struct event *event, struct bytes log)
{
    if (!log.data)
        return;
    const uint64_t priority = scan_find(log, LOG_MESSAGE_PRIORITY).value;
    event->type = event->type == EVENT_INSTANT ? EVENT_LOG : event->type;
    event->level = priority >= LEVEL_VERBOSE && priority <= LEVEL_FATAL ? (enum log_level)priority
                                                                        : LEVEL_INFO;
    event->message = interval_string(event->interval, INTERNED_LOG_BODIES,
                                     scan_find(log, LOG_MESSAGE_BODY_IID).value);
}

/* Perfetto puts interned categories before the others. */
static void read_categories(struct event *event, struct bytes fields)
{
    const uint8_t *first_inline = NULL;
    struct bytes rest = fields;
    for (struct field field; scan_field(&rest, &field);) {
        const struct bytes category =
            field.number == EVENT_CATEGORY_IIDS
                ? interval_string(event->interval, INTERNED_CATEGORIES, field.value)
                : (struct bytes){0};
        if (category.data)
            ARRAY_PUSH(event->categories, category);
        else if (field.number == EVENT_CATEGORIES && !first_inline)
            first_inline = field.whole.data;
    }
    if (!first_inline)
        return;
    rest = bytes_between(first_inline, fields.data + fields.size);
    for (struct field field; scan_next(&rest, EVENT_CATEGORIES, &field);)
        ARRAY_PUSH(event->categories, field.bytes);
}

static bool read_track_event(struct event *event, const struct track_fields *fields)
{
    event->fields = fields;
    event->track_event = fields->others;
    event->has_flows = fields->has_flows;
    event->legacy = track_fields_legacy(fields);
    event->phase = (char)legacy_value(event->legacy, LEGACY_PHASE);
    event->name = fields->name_iid != 0
                      ? interval_string(event->interval, INTERNED_EVENT_NAMES, fields->name_iid)
                      : fields->name;
    read_categories(event, fields->categories);
    if (!type_of_track_event(event, fields->type))
        return false;
    place_on_track(event, fields->uuid);
    if (fields->uuid == 0)
        place_without_track(event, fields);
    if (fields->value_form != VALUE_ABSENT)
        event->value = fields->value;
    if (fields->has_thread_time) {
        event->has_thread_time = true;
        event->thread_time = saturating_mul(fields->thread_time_us, NS_PER_US);
    }
    read_counters(event);
    if (fields->has_log)
        read_log_message(event, scan_find(fields->others, EVENT_LOG_MESSAGE).bytes);
    if (event->type == EVENT_COUNTER && !event->name.data)
        event->name = event->track;
    return true;
}

/* Frames are named by their token, as in Perfetto. */
static bool read_frame(struct event *event, struct bytes timeline)
{
    struct field frame;
    if (!scan_field(&timeline, &frame) || frame.number > FRAME_END || frame.type != WIRE_BYTES)
        return false;
    event->type = frame.number == FRAME_END ? EVENT_END : EVENT_BEGIN;
    event->frame = frame.bytes;
    event->frame_kind = frame.number;
    if (frame.number == FRAME_END)
        return true;
    const bool is_actual =
        frame.number == FRAME_ACTUAL_DISPLAY || frame.number == FRAME_ACTUAL_SURFACE;
    text_append_signed(&event->scratch, (int64_t)scan_find(frame.bytes, FRAME_TOKEN).value);
    event->name = buffer_bytes(&event->scratch);
    event->track = is_actual ? BYTES("Actual Timeline") : BYTES("Expected Timeline");
    set_pid(event, (int32_t)scan_find(frame.bytes, frame.number >= FRAME_EXPECTED_SURFACE
                                                       ? FRAME_SURFACE_PID
                                                       : FRAME_DISPLAY_PID)
                       .value);
    return true;
}

static bool read_marker(struct event *event, struct directory *directory, int64_t tid,
                        struct bytes text)
{
    struct atrace marker;
    if (!atrace_parse(text, &marker))
        return false;
    event->type = strchr("BSG", marker.phase)   ? EVENT_BEGIN
                  : strchr("EFH", marker.phase) ? EVENT_END
                  : marker.phase == 'C'         ? EVENT_COUNTER
                                                : EVENT_INSTANT;
    event->name = marker.name;
    event->marker = text;
    event->ftrace.tid = tid;
    event->scope = strchr("BEI", marker.phase) ? SCOPE_THREAD : SCOPE_TRACK;
    event->track = marker.phase == 'S' || marker.phase == 'F' ? marker.name : marker.track;
    if (marker.phase == 'C') {
        buffer_assign(&event->scratch, marker.value);
        event->value = strtod(buffer_string(&event->scratch), NULL);
    }
    if (marker.phase == 'B')
        directory_note_thread(directory, event->machine, tid, marker.pid, (struct bytes){0},
                              NAMED_BY_KERNEL);
    if (marker.has_pid && marker.phase != 'E')
        set_pid(event, marker.pid);
    if (event->scope == SCOPE_THREAD)
        set_thread(event, tid);
    return true;
}

static void learn_name(struct directory *directory, const struct event *event, uint32_t tid_field,
                       uint32_t name_field)
{
    directory_note_thread(directory, event->machine,
                          (int32_t)scan_find(event->ftrace.fields, tid_field).value, 0,
                          scan_find(event->ftrace.fields, name_field).bytes, NAMED_BY_KERNEL);
}

static void read_ftrace(struct event *event, struct directory *directory,
                        struct ftrace_event ftrace)
{
    if (ftrace.kind == FTRACE_PRINT &&
        read_marker(event, directory, ftrace.tid, scan_find(ftrace.fields, PRINT_TEXT).bytes))
        return;
    event->type = EVENT_FTRACE;
    event->ftrace = ftrace;
    event->has_cpu = true;
    if (ftrace.kind == FTRACE_SCHED_SWITCH) {
        learn_name(directory, event, SWITCH_NEXT_PID, SWITCH_NEXT_COMM);
        *MAP_AT(directory->cpus, KEY(event->machine, event->cpu)) =
            (struct running){(int32_t)scan_find(ftrace.fields, SWITCH_NEXT_PID).value,
                             (int32_t)scan_find(ftrace.fields, SWITCH_NEXT_PRIO).value};
    } else if (ftrace.kind == FTRACE_TASK_RENAME) {
        learn_name(directory, event, RENAME_PID, RENAME_NEW_COMM);
    } else if (ftrace.kind == FTRACE_TASK_NEWTASK) {
        learn_name(directory, event, NEWTASK_PID, NEWTASK_COMM);
    }
    if (ftrace.tid >= 0)
        set_thread(event, ftrace.tid);
}

/* Spells a compact event out in full. Who was running is known from the CPU's last switch. */
static struct ftrace_event expand(struct event *event, const struct inner_event *compact)
{
    const struct running *running =
        MAP_FIND(event->directory->cpus, KEY(event->machine, event->cpu));
    const bool is_switch = compact->kind == INNER_SWITCH;
    struct buffer *out = &event->scratch;
    if (is_switch && running) {
        const struct task *thread =
            MAP_FIND(event->directory->threads, KEY(event->machine, running->tid));
        if (thread)
            encode_bytes(out, SWITCH_PREV_COMM, directory_text(event->directory, thread->name));
        encode_int(out, SWITCH_PREV_PID, running->tid);
        encode_int(out, SWITCH_PREV_PRIO, running->priority);
    }
    if (is_switch)
        encode_uint(out, SWITCH_PREV_STATE, compact->columns[COLUMN_STATE_OR_CPU]);
    encode_bytes(out, is_switch ? SWITCH_NEXT_COMM : WAKING_COMM, compact->bytes);
    encode_uint(out, is_switch ? SWITCH_NEXT_PID : WAKING_PID, compact->columns[COLUMN_PID]);
    encode_uint(out, is_switch ? SWITCH_NEXT_PRIO : WAKING_PRIO, compact->columns[COLUMN_PRIO]);
    if (!is_switch)
        encode_uint(out, WAKING_TARGET_CPU, compact->columns[COLUMN_STATE_OR_CPU]);
    return (struct ftrace_event){.tid = running ? running->tid : -1,
                                 .kind = is_switch ? FTRACE_SCHED_SWITCH : FTRACE_SCHED_WAKING,
                                 .fields = buffer_bytes(out)};
}

static void read_log(struct event *event, struct bytes log)
{
    struct field fields[LOG_MESSAGE + 1];
    scan_fields(log, fields, COUNT_OF(fields));
    const uint64_t priority = fields[LOG_PRIORITY].value;
    event->type = EVENT_LOG;
    event->scope = SCOPE_THREAD;
    event->name = fields[LOG_TAG].bytes;
    event->message = fields[LOG_MESSAGE].bytes;
    event->level = priority >= LEVEL_VERBOSE && priority <= LEVEL_FATAL ? (enum log_level)priority
                                                                        : LEVEL_INFO;
    set_pid(event, (int32_t)fields[LOG_PID].value);
    set_thread(event, (int32_t)fields[LOG_TID].value);
}

static void read_bundled(struct event *event, const struct moment *moment,
                         struct directory *directory)
{
    const struct inner_event *inner = &moment->bundled->inner;
    event->cpu = moment->bundle->cpu;
    if (inner->kind == INNER_LOG)
        read_log(event, inner->bytes);
    else
        read_ftrace(event, directory,
                    inner->kind == INNER_FTRACE ? ftrace_read(inner->bytes) : expand(event, inner));
}

static bool read_payload(struct event *event, struct field payload, struct directory *directory)
{
    if (payload.number == PACKET_TASK_RENAME)
        directory_note_thread(directory, event->machine,
                              (int64_t)scan_find(payload.bytes, TASK_RENAME_TID).value, 0,
                              scan_find(payload.bytes, TASK_RENAME_NAME).bytes, NAMED_BY_KERNEL);
    return payload.number == PACKET_FRAME_TIMELINE && read_frame(event, payload.bytes);
}

bool event_read_briefly(struct event *event, const struct moment *moment,
                        const struct interval *interval, struct directory *directory)
{
    memory_clear(event, offsetof(struct event, categories));
    event->categories.count = event->scratch.size = 0;
    event->time = moment->time;
    event->interval = interval;
    event->directory = directory;
    event->machine = moment->record->machine;
    if (moment->bundled) {
        read_bundled(event, moment, directory);
        return true;
    }
    event->duration = wrapping_sub(moment->record->last, moment->record->first);
    return moment->record->kind == RECORD_TRACK_EVENT
               ? read_track_event(event, moment_fields(moment, &event->own_fields))
               : read_payload(event, record_payload(moment->record), directory);
}

bool event_read(struct event *event, const struct moment *moment, const struct interval *interval,
                struct directory *directory)
{
    if (!event_read_briefly(event, moment, interval, directory))
        return false;
    const struct task *process =
        event->has_pid ? MAP_FIND(directory->processes, KEY(event->machine, event->pid)) : NULL;
    const struct task *thread =
        event->has_tid ? directory_thread(directory, event->machine, event->pid, event->tid) : NULL;
    if (process)
        event->process = directory_text(directory, process->name);
    if (thread)
        event->thread = directory_text(directory, thread->name);
    return true;
}

void event_free(struct event *event)
{
    ARRAY_FREE(event->categories);
    buffer_free(&event->scratch);
}

struct event event_of_counter(const struct event *event, const struct extra_counter *counter)
{
    struct event result = *event;
    result.type = EVENT_COUNTER;
    result.name = result.track = directory_text(event->directory, counter->track->name);
    result.track_uuid = counter->uuid;
    result.value = counter->value;
    result.track_event = result.message = (struct bytes){0};
    result.fields = NULL;
    return result;
}

struct bytes event_category(const struct event *event, struct buffer *storage)
{
    if (event->categories.count < 2)
        return event->categories.count == 1 ? event->categories.items[0] : BYTES("");
    storage->size = 0;
    ARRAY_EACH (category, event->categories) {
        buffer_append(storage, *category);
        buffer_append_byte(storage, ',');
    }
    return (struct bytes){storage->data, storage->size - 1};
}

struct bytes event_type_name(const struct event *event)
{
    static const char *const names[] = {
        [EVENT_BEGIN] = "begin",       [EVENT_END] = "end",         [EVENT_INSTANT] = "instant",
        [EVENT_COMPLETE] = "complete", [EVENT_COUNTER] = "counter", [EVENT_STATE] = "state",
        [EVENT_LOG] = "log",           [EVENT_FTRACE] = "ftrace",
    };
    if (event->type == EVENT_FTRACE && event->ftrace.kind == FTRACE_GENERIC)
        return scan_find(event->ftrace.fields, GENERIC_EVENT_NAME).bytes;
    const char *name = event->type == EVENT_FTRACE ? ftrace_event_name(event->ftrace.kind) : NULL;
    return bytes_of(name ? name : names[event->type]);
}
