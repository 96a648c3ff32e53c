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

static void set_thread(struct event *event, int64_t tid)
{
    const struct task *thread = directory_thread(event->directory, event->machine, event->pid, tid);
    event->has_tid = true;
    event->tid = tid;
    if (thread)
        event->thread = directory_text(event->directory, thread->name);
    if (thread && thread->pid != 0 && !event->has_pid) {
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

static void place_on_track(struct event *event, const struct field *uuid, struct bytes legacy,
                           bool has_type)
{
    const struct track *track =
        MAP_FIND(event->directory->tracks, KEY(event->machine, uuid->value));
    if (track)
        event->track = directory_text(event->directory, track->name);
    event->track_uuid = uuid->value;
    if (uuid->value != 0) {
        const bool is_owner = track && (track->pid != 0 || track->tid != 0);
        const struct track *owner =
            is_owner ? track : directory_owner(event->directory, event->machine, uuid->value);
        event->scope = !is_owner ? SCOPE_TRACK : track->tid != 0 ? SCOPE_THREAD : SCOPE_PROCESS;
        if (owner)
            set_pid(event, owner->pid);
        if (owner && owner->tid != 0)
            set_thread(event, owner->tid);
        return;
    }
    const struct field pid = scan_find(legacy, LEGACY_PID_OVERRIDE);
    const struct field tid = scan_find(legacy, LEGACY_TID_OVERRIDE);
    const bool on_own_thread =
        event->interval && event->interval->header.has_thread && (uuid->number == 0 || !has_type);
    if (pid.number != 0 || on_own_thread)
        set_pid(event, pid.number != 0 ? (int32_t)pid.value : event->interval->header.pid);
    if (tid.number != 0)
        set_thread(event, (int32_t)tid.value);
    else if (on_own_thread && pid.number == 0)
        set_thread(event, event->interval->header.tid);
    event->scope = event->has_tid ? SCOPE_THREAD : event->has_pid ? SCOPE_PROCESS : SCOPE_GLOBAL;
}

/* The resolver writes each extra counter as its track and then its value. */
bool event_next_counter(const struct event *event, struct bytes *rest,
                        struct extra_counter *counter)
{
    counter->track = NULL;
    for (struct field field; scan_field(rest, &field);) {
        if (field.number == EVENT_EXTRA_TRACKS || field.number == EVENT_EXTRA_DOUBLE_TRACKS) {
            counter->uuid = field.value;
            counter->track = MAP_FIND(event->directory->tracks, KEY(event->machine, field.value));
        } else if (counter->track && (field.number == EVENT_EXTRA_VALUES ||
                                      field.number == EVENT_EXTRA_DOUBLE_VALUES)) {
            counter->value = field.number == EVENT_EXTRA_VALUES ? (double)(int64_t)field.value
                                                                : field_double(&field);
            return true;
        }
    }
    return false;
}

static void read_counters(struct event *event, struct bytes rest)
{
    for (struct extra_counter counter; event_next_counter(event, &rest, &counter);) {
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
    const uint64_t priority = scan_find(log, LOG_MESSAGE_PRIORITY).value;
    event->type = event->type == EVENT_INSTANT ? EVENT_LOG : event->type;
    event->level = priority >= LEVEL_VERBOSE && priority <= LEVEL_FATAL ? (enum log_level)priority
                                                                        : LEVEL_INFO;
    event->message = interval_string(event->interval, INTERNED_LOG_BODIES,
                                     scan_find(log, LOG_MESSAGE_BODY_IID).value);
}

/* Perfetto puts interned categories before the others. Returns how many there now are. */
static size_t add_interned_category(struct event *event, size_t count, uint64_t iid)
{
    const struct bytes category = interval_string(event->interval, INTERNED_CATEGORIES, iid);
    if (!category.data)
        return count;
    ARRAY_PUSH(event->categories, category);
    struct bytes *place = &event->categories.items[count];
    memmove(place + 1, place, (event->categories.count - 1 - count) * sizeof *place);
    *place = category;
    return count + 1;
}

/* The fields of a track event that mean something only together. */
struct track_fields {
    uint64_t type;
    uint64_t name_iid;
    size_t interned_categories;
    struct field uuid;
    struct bytes log;
    struct bytes counters; /* from the first on */
    bool has_integer;
};

static void read_field(struct event *event, const struct field *field, struct track_fields *fields)
{
    switch (field->number) {
    case EVENT_TYPE:
        fields->type = field->value;
        break;
    case EVENT_TRACK_UUID:
        fields->uuid = *field;
        break;
    case EVENT_NAME_IID:
        fields->name_iid = field->value;
        break;
    case EVENT_NAME:
        event->name = field->bytes;
        break;
    case EVENT_CATEGORY_IIDS:
        fields->interned_categories =
            add_interned_category(event, fields->interned_categories, field->value);
        break;
    case EVENT_CATEGORIES:
        ARRAY_PUSH(event->categories, field->bytes);
        break;
    case EVENT_LEGACY:
        event->legacy = field->bytes;
        break;
    case EVENT_LOG_MESSAGE:
        fields->log = field->bytes;
        break;
    case EVENT_COUNTER_VALUE:
        event->value = (double)(int64_t)field->value;
        fields->has_integer = true;
        break;
    case EVENT_DOUBLE_VALUE:
        event->value = fields->has_integer ? event->value : field_double(field);
        break;
    case EVENT_THREAD_TIME_US:
        event->has_thread_time = true;
        event->thread_time = saturating_mul((int64_t)field->value, NS_PER_US);
        break;
    case EVENT_EXTRA_TRACKS:
    case EVENT_EXTRA_DOUBLE_TRACKS:
        if (!fields->counters.data)
            fields->counters =
                bytes_between(field->whole.data, event->track_event.data + event->track_event.size);
        break;
    default:
        event->has_flows |= is_flow_field(field->number);
    }
}

static bool read_track_event(struct event *event, struct bytes bytes)
{
    struct track_fields fields = {0};
    event->track_event = bytes;
    for (struct field field; scan_field(&bytes, &field);)
        read_field(event, &field, &fields);
    if (event->legacy.data) {
        event->phase = (char)scan_find(event->legacy, LEGACY_PHASE).value;
        if (fields.name_iid == 0)
            fields.name_iid = scan_find(event->legacy, LEGACY_NAME_IID).value;
    }
    if (fields.name_iid != 0)
        event->name = interval_string(event->interval, INTERNED_EVENT_NAMES, fields.name_iid);
    if (!type_of_track_event(event, fields.type))
        return false;
    place_on_track(event, &fields.uuid, event->legacy, fields.type != 0);
    read_counters(event, fields.counters);
    if (fields.log.data)
        read_log_message(event, fields.log);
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

static bool read_moment(struct event *event, const struct moment *moment,
                        struct directory *directory)
{
    if (moment->bundled) {
        const struct inner_event *inner = &moment->bundled->inner;
        event->cpu = moment->bundle->cpu;
        if (inner->kind == INNER_LOG)
            read_log(event, inner->bytes);
        else
            read_ftrace(event, directory,
                        inner->kind == INNER_FTRACE ? ftrace_read(inner->bytes)
                                                    : expand(event, inner));
        return true;
    }
    const struct field payload = record_payload(moment->record);
    event->duration = wrapping_sub(moment->record->last, moment->record->first);
    if (moment->record->kind == RECORD_TRACK_EVENT)
        return read_track_event(event, payload.bytes);
    if (payload.number == PACKET_TASK_RENAME)
        directory_note_thread(directory, event->machine,
                              (int64_t)scan_find(payload.bytes, TASK_RENAME_TID).value, 0,
                              scan_find(payload.bytes, TASK_RENAME_NAME).bytes, NAMED_BY_KERNEL);
    return payload.number == PACKET_FRAME_TIMELINE && read_frame(event, payload.bytes);
}

bool event_read(struct event *event, const struct moment *moment, const struct interval *interval,
                struct directory *directory)
{
    *event = (struct event){
        .time = moment->time,
        .categories = {event->categories.items, 0, event->categories.capacity},
        .interval = interval,
        .directory = directory,
        .machine = moment->record->machine,
        .scratch = {event->scratch.data, 0, event->scratch.capacity},
    };
    if (!read_moment(event, moment, directory))
        return false;
    const struct task *process =
        event->has_pid ? MAP_FIND(directory->processes, KEY(event->machine, event->pid)) : NULL;
    if (process)
        event->process = directory_text(directory, process->name);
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
