#include "protocol/events/marks.h"

#include "protocol/events/atrace.h"
#include "protocol/events/bundles.h"
#include "protocol/events/flows.h"
#include "protocol/events/ftrace.h"
#include "protocol/wire/encoder.h"

#include <xxhash.h>

enum {
    POWER_CPU = 2,
    TASK_PID = 1
};

static uint64_t hash_text(struct bytes text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.data, text.size, seed) | 1;
}

static uint64_t hash_pair(uint64_t a, uint64_t b)
{
    const uint64_t pair[] = {htole64(a), htole64(b)};
    return XXH3_64bits(pair, sizeof pair) | 1;
}

static struct mark *add_mark(struct marks *marks, const struct moment *moment, enum mark_role role,
                             enum family family, uint64_t id)
{
    struct mark *mark = &marks->items[marks->count++];
    mark->role = role; /* one by one, since GCC would clear the whole with a slow instruction */
    mark->is_extra = mark->is_unnestable = false;
    mark->value = 0;
    mark->key = mark_key(moment->record->machine, family, id);
    mark->name = mark->category = 0;
    return mark;
}

struct track_event {
    uint64_t type;
    uint64_t uuid;
    uint64_t name;
    uint64_t category;
    struct bytes legacy;
};

static uint64_t spelling(const struct moment *moment, uint64_t iid)
{
    return iid != 0 ? (uint64_t)moment->record->interval << 33 ^ iid << 1 : 0;
}

static uint64_t async_id(const struct field *legacy, int64_t scope)
{
    const struct field *id =
        &legacy[legacy[LEGACY_UNSCOPED_ID].number != 0 ? LEGACY_UNSCOPED_ID : LEGACY_GLOBAL_ID];
    const uint64_t value = id->number != 0 ? id->value
                                           : hash_pair(legacy[LEGACY_LOCAL_ID].value,
                                                       legacy[LEGACY_PID_OVERRIDE].number != 0
                                                           ? legacy[LEGACY_PID_OVERRIDE].value
                                                           : (uint64_t)scope);
    return legacy[LEGACY_ID_SCOPE].number != 0 ? hash_text(legacy[LEGACY_ID_SCOPE].bytes, value)
                                               : value;
}

/* An object's end need not repeat its name, so they pair by id alone, as frames do. */
static struct mark object_mark(const struct moment *moment, const struct field *legacy, char phase)
{
    const uint64_t id = hash_pair(async_id(legacy, 0), legacy[LEGACY_PID_OVERRIDE].value);
    return (struct mark){.role = phase == 'N' ? MARK_BEGIN : MARK_END,
                         .key = mark_key(moment->record->machine, FAMILY_FRAME, id)};
}

/* Returns whether the event has a mark of its own. */
static bool read_slice_mark(const struct moment *moment, struct track_event *event,
                            struct mark *mark)
{
    struct field legacy[LEGACY_TID_OVERRIDE + 1];
    char phase = (char)(event->type == TYPE_BEGIN ? 'B' : event->type == TYPE_END ? 'E' : 0);
    uint64_t tid = 0;
    if (event->legacy.data) {
        scan_fields(event->legacy, legacy, COUNT_OF(legacy));
        phase = (char)(legacy[LEGACY_PHASE].number != 0 ? (char)legacy[LEGACY_PHASE].value : phase);
        event->name =
            event->name != 0 ? event->name : spelling(moment, legacy[LEGACY_NAME_IID].value);
        tid = legacy[LEGACY_TID_OVERRIDE].value;
        if (phase == 'N' || phase == 'D') {
            *mark = object_mark(moment, legacy, phase);
            return true;
        }
    }
    const bool is_async = event->legacy.data && phase != 0 && strchr("benSFTp", phase);
    if (!is_async && phase != 'B' && phase != 'E')
        return false;
    const int64_t scope =
        moment->record->notes.size > 0 ? notes_read(moment->record->notes).scope : 0;
    const uint32_t machine = moment->record->machine;
    *mark = (struct mark){
        .role = phase == 'B' || phase == 'b' || phase == 'S'   ? MARK_BEGIN
                : phase == 'E' || phase == 'e' || phase == 'F' ? MARK_END
                                                               : MARK_INSTANT,
        .key = is_async ? mark_key(machine, FAMILY_ASYNC, async_id(legacy, scope))
               : event->uuid != 0
                   ? mark_key(machine, FAMILY_TRACK, event->uuid)
                   : mark_key(machine, FAMILY_THREAD, tid != 0 ? tid : (uint64_t)scope),
        .name = event->name,
        .category = event->category,
    };
    return true;
}

static void read_track_event(const struct moment *moment, struct bytes bytes, struct marks *marks)
{
    struct track_event event = {0};
    uint64_t extra_track = 0;
    marks->count = 1;
    for (struct field field; scan_field(&bytes, &field);) {
        switch (field.number) {
        case EVENT_TYPE:
            event.type = field.value;
            break;
        case EVENT_TRACK_UUID:
            event.uuid = field.value;
            break;
        case EVENT_NAME_IID:
            event.name = spelling(moment, field.value);
            break;
        case EVENT_NAME:
            event.name = event.name != 0 ? event.name : hash_text(field.bytes, 0);
            break;
        case EVENT_CATEGORY_IIDS:
            event.category = event.category * 31 + spelling(moment, field.value);
            break;
        case EVENT_CATEGORIES:
            event.category = hash_text(field.bytes, event.category);
            break;
        case EVENT_LEGACY:
            event.legacy = field.bytes;
            break;
        case EVENT_EXTRA_TRACKS:
        case EVENT_EXTRA_DOUBLE_TRACKS:
            extra_track = field.value;
            break;
        case EVENT_EXTRA_VALUES:
        case EVENT_EXTRA_DOUBLE_VALUES:
            if (marks->count <= EVENT_MAX_EXTRA_COUNTERS) {
                struct mark *extra =
                    add_mark(marks, moment, MARK_VALUE, FAMILY_COUNTER, extra_track);
                extra->is_extra = true;
                extra->value = field.number == EVENT_EXTRA_VALUES ? (double)(int64_t)field.value
                                                                  : field_double(&field);
            }
            break;
        default:
            break;
        }
    }
    if (event.type == TYPE_COUNTER || event.type == TYPE_STATE)
        marks->items[0] = (struct mark){
            .role = MARK_VALUE,
            .key = mark_key(moment->record->machine,
                            event.type == TYPE_STATE ? FAMILY_STATE : FAMILY_COUNTER, event.uuid)};
    else if (event.type == TYPE_INSTANT && event.uuid != 0 && !event.legacy.data)
        marks->items[0] =
            (struct mark){.role = MARK_INSTANT,
                          .key = mark_key(moment->record->machine, FAMILY_TRACK, event.uuid)};
    else if (!read_slice_mark(moment, &event, &marks->items[0]))
        memmove(marks->items, marks->items + 1, --marks->count * sizeof *marks->items);
    const struct legacy_flow flow =
        event.legacy.data ? legacy_flow_read(event.legacy) : (struct legacy_flow){0};
    if (flow.step == FLOW_STARTS)
        add_mark(marks, moment, MARK_INSTANT, FAMILY_FLOW, flow.id);
}

static void read_marker(const struct moment *moment, int64_t tid, struct bytes text,
                        struct marks *marks)
{
    struct atrace marker;
    if (!atrace_parse(text, &marker) || marker.phase == 'I' || marker.phase == 'N')
        return;
    if (marker.phase == 'B' || marker.phase == 'E') {
        add_mark(marks, moment, marker.phase == 'B' ? MARK_BEGIN : MARK_END, FAMILY_ATRACE,
                 (uint64_t)tid << 1);
        return;
    }
    const uint64_t id =
        hash_text(marker.track.data ? marker.track : marker.name, (uint64_t)marker.pid);
    if (marker.phase == 'C')
        add_mark(marks, moment, MARK_VALUE, FAMILY_KERNEL_COUNTER, id);
    else
        add_mark(marks, moment, marker.phase == 'S' || marker.phase == 'G' ? MARK_BEGIN : MARK_END,
                 FAMILY_ATRACE, hash_text(marker.value, id))
            ->is_unnestable = marker.phase == 'S';
}

static void read_ftrace(const struct moment *moment, struct ftrace_event event, struct marks *marks)
{
    switch (event.kind) {
    case FTRACE_PRINT:
        read_marker(moment, event.tid, scan_find(event.fields, PRINT_TEXT).bytes, marks);
        break;
    case FTRACE_SCHED_SWITCH:
        add_mark(marks, moment, MARK_VALUE, FAMILY_SWITCH, moment->bundle->cpu);
        break;
    case FTRACE_CPU_FREQUENCY:
    case FTRACE_CPU_IDLE:
        add_mark(marks, moment, MARK_VALUE, FAMILY_KERNEL_COUNTER,
                 hash_pair(event.kind, scan_find(event.fields, POWER_CPU).value));
        break;
    case FTRACE_TASK_NEWTASK:
    case FTRACE_TASK_RENAME:
        add_mark(marks, moment, MARK_VALUE, FAMILY_TASK,
                 hash_pair(event.kind, scan_find(event.fields, TASK_PID).value));
        break;
    default:
        break;
    }
}

void marks_read(const struct moment *moment, struct marks *marks)
{
    marks->count = 0;
    if (moment->bundled) {
        const struct inner_event *inner = &moment->bundled->inner;
        if (inner->kind == INNER_FTRACE)
            read_ftrace(moment, ftrace_read(inner->bytes), marks);
        else if (inner->kind == INNER_SWITCH)
            add_mark(marks, moment, MARK_VALUE, FAMILY_SWITCH, moment->bundle->cpu);
        return;
    }
    struct field payload = record_payload(moment->record);
    struct field frame;
    if (moment->record->kind == RECORD_TRACK_EVENT)
        read_track_event(moment, payload.bytes, marks);
    else if (payload.number == PACKET_FRAME_TIMELINE && scan_field(&payload.bytes, &frame) &&
             frame.number <= FRAME_END)
        add_mark(marks, moment, frame.number == FRAME_END ? MARK_END : MARK_BEGIN, FAMILY_FRAME,
                 scan_find(frame.bytes, FRAME_COOKIE).value);
    else if (payload.number == PACKET_SYS_STATS || payload.number == PACKET_PROCESS_STATS ||
             payload.number == PACKET_BATTERY)
        add_mark(marks, moment, MARK_VALUE, FAMILY_STATS, payload.number);
}

void mark_write_name(const struct record *event, struct buffer *out)
{
    struct bytes fields = record_payload(event).bytes;
    for (struct field field; scan_field(&fields, &field);)
        if (field.number == EVENT_NAME_IID || field.number == EVENT_NAME)
            buffer_append(out, field.whole);
}

void moment_isolate(const struct moment *moment, struct record *record, struct buffer *storage)
{
    if (moment->bundled) {
        struct bundled event = *moment->bundled;
        event.is_kept = true;
        *record = bundle_write(moment->bundle, &event, 1, storage);
    } else {
        record_copy(record, moment->record, storage);
    }
}

struct record mark_event(const struct mark *mark, int64_t time, struct buffer *storage)
{
    storage->size = 0;
    const size_t event = encode_begin(storage, PACKET_TRACK_EVENT);
    encode_uint(storage, EVENT_TYPE, mark->is_extra ? TYPE_COUNTER : TYPE_STATE);
    encode_uint(storage, EVENT_TRACK_UUID, mark->key.low);
    if (mark->is_extra)
        encode_double(storage, EVENT_DOUBLE_VALUE, mark->value);
    encode_end(storage, event);
    struct record record = record_at(RECORD_TRACK_EVENT, time, buffer_bytes(storage));
    record.machine = key_machine(mark->key);
    return record;
}
