#include "protocol/events/event.h"

#include "protocol/base/text.h"
#include "protocol/events/atrace.h"
#include "protocol/events/bundles.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

enum {
    RENAME_PID = 1,
    RENAME_NEW_COMM = 3,
    NEWTASK_PID = 1,
    NEWTASK_COMM = 2
};

static void set_thread(struct event *event, int64_t tid)
{
    const struct task *thread = MAP_FIND(event->directory->threads, KEY(event->machine, tid));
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
    if (uuid->value != 0) {
        const struct track *owner = directory_owner(event->directory, event->machine, uuid->value);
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

static bool read_track_event(struct event *event, struct bytes bytes)
{
    struct field uuid = {0};
    struct bytes legacy = {0};
    struct bytes log = {0};
    uint64_t type = 0;
    uint64_t name_iid = 0;
    size_t interned_categories = 0;
    bool has_integer = false;
    event->track_event = bytes;
    for (struct field field; scan_field(&bytes, &field);) {
        if (field.number == EVENT_TYPE) {
            type = field.value;
        } else if (field.number == EVENT_TRACK_UUID) {
            uuid = field;
        } else if (field.number == EVENT_NAME_IID) {
            name_iid = field.value;
        } else if (field.number == EVENT_CATEGORY_IIDS) {
            interned_categories = add_interned_category(event, interned_categories, field.value);
        } else if (field.number == EVENT_NAME) {
            event->name = field.bytes;
        } else if (field.number == EVENT_CATEGORIES) {
            ARRAY_PUSH(event->categories, field.bytes);
        } else if (field.number == EVENT_LEGACY) {
            legacy = field.bytes;
        } else if (field.number == EVENT_LOG_MESSAGE) {
            log = field.bytes;
        } else if (field.number == EVENT_COUNTER_VALUE) {
            event->value = (double)(int64_t)field.value;
            has_integer = true;
        } else if (field.number == EVENT_DOUBLE_VALUE && !has_integer) {
            event->value = field_double(&field);
        }
    }
    if (legacy.data) {
        event->phase = (char)scan_find(legacy, LEGACY_PHASE).value;
        name_iid = name_iid != 0 ? name_iid : scan_find(legacy, LEGACY_NAME_IID).value;
    }
    if (name_iid != 0)
        event->name = interval_string(event->interval, INTERNED_EVENT_NAMES, name_iid);
    if (!type_of_track_event(event, type))
        return false;
    place_on_track(event, &uuid, legacy, type != 0);
    if (log.data)
        read_log_message(event, log);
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
    if (strchr("BEI", marker.phase))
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
