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

static uint64_t spelling(const struct moment *moment, uint64_t iid)
{
    return iid != 0 ? (uint64_t)moment->record->interval << 33 ^ iid << 1 : 0;
}

static inline void spell(const struct moment *moment, const struct track_fields *fields,
                         struct mark *mark)
{
    mark->name = fields->name_iid != 0 || !fields->name.data ? spelling(moment, fields->name_iid)
                                                             : hash_text(fields->name, 0);
    struct bytes categories = fields->categories;
    for (struct field field; scan_field(&categories, &field);) {
        if (field.number == EVENT_CATEGORY_IIDS)
            mark->category = mark->category * 31 + spelling(moment, field.value);
        else if (field.number == EVENT_CATEGORIES)
            mark->category = hash_text(field.bytes, mark->category);
    }
}

static uint64_t scope_of(const struct moment *moment)
{
    return (uint64_t)notes_read(moment->record->notes).scope;
}

static uint64_t async_id(const struct legacy_event *legacy, uint64_t scope)
{
    const uint32_t id =
        legacy_has(legacy, LEGACY_UNSCOPED_ID) ? LEGACY_UNSCOPED_ID : LEGACY_GLOBAL_ID;
    const uint64_t owner =
        legacy_has(legacy, LEGACY_PID_OVERRIDE) ? legacy_value(legacy, LEGACY_PID_OVERRIDE) : scope;
    const uint64_t value = legacy_has(legacy, id)
                               ? legacy_value(legacy, id)
                               : hash_pair(legacy_value(legacy, LEGACY_LOCAL_ID), owner);
    return legacy_has(legacy, LEGACY_ID_SCOPE) ? hash_text(legacy->id_scope, value) : value;
}

static inline struct mark *add_on_track(struct marks *marks, const struct moment *moment,
                                        enum mark_role role, const struct track_fields *fields)
{
    if (fields->uuid != 0)
        return add_mark(marks, moment, role, FAMILY_TRACK, fields->uuid);
    const uint64_t tid = legacy_value(track_fields_legacy(fields), LEGACY_TID_OVERRIDE);
    return add_mark(marks, moment, role, FAMILY_THREAD, tid != 0 ? tid : scope_of(moment));
}

static void add_async(struct marks *marks, const struct moment *moment, enum mark_role role,
                      const struct track_fields *fields)
{
    spell(moment, fields,
          add_mark(marks, moment, role, FAMILY_ASYNC, async_id(&fields->legacy, scope_of(moment))));
}

static void add_by_phase(struct marks *marks, const struct moment *moment,
                         const struct track_fields *fields)
{
    const struct legacy_event *legacy = &fields->legacy;
    const char phase = (char)legacy_value(legacy, LEGACY_PHASE);
    switch (phase) {
    case 'B':
    case 'E':
        spell(moment, fields,
              add_on_track(marks, moment, phase == 'B' ? MARK_BEGIN : MARK_END, fields));
        break;
    case 'b':
    case 'S':
        add_async(marks, moment, MARK_BEGIN, fields);
        break;
    case 'e':
    case 'F':
        add_async(marks, moment, MARK_END, fields);
        break;
    case 'n':
    case 'T':
    case 'p':
        add_async(marks, moment, MARK_INSTANT, fields);
        break;
    case 'N': /* an object's end need not repeat its name, so they pair by id alone, as frames do */
    case 'D':
        add_mark(marks, moment, phase == 'N' ? MARK_BEGIN : MARK_END, FAMILY_FRAME,
                 hash_pair(async_id(legacy, 0), legacy_value(legacy, LEGACY_PID_OVERRIDE)));
        break;
    default:
        break;
    }
}

static void read_track_event(const struct moment *moment, struct marks *marks)
{
    struct track_fields storage;
    const struct track_fields *fields = moment_fields(moment, &storage);
    const struct legacy_event *legacy = track_fields_legacy(fields);
    if (fields->type == TYPE_COUNTER || fields->type == TYPE_STATE)
        add_mark(marks, moment, MARK_VALUE,
                 fields->type == TYPE_STATE ? FAMILY_STATE : FAMILY_COUNTER, fields->uuid);
    else if (legacy_has(legacy, LEGACY_PHASE))
        add_by_phase(marks, moment, fields);
    else if (fields->type == TYPE_BEGIN || fields->type == TYPE_END)
        spell(moment, fields,
              add_on_track(marks, moment, fields->type == TYPE_BEGIN ? MARK_BEGIN : MARK_END,
                           fields));
    else if (fields->type == TYPE_INSTANT && fields->uuid != 0 && !legacy)
        add_mark(marks, moment, MARK_INSTANT, FAMILY_TRACK, fields->uuid);
    for (size_t i = 0; i < fields->extra_count; i++) {
        struct mark *extra =
            add_mark(marks, moment, MARK_VALUE, FAMILY_COUNTER, fields->extras[i].uuid);
        extra->is_extra = true;
        extra->value = fields->extras[i].value;
    }
    const struct legacy_flow flow = legacy_flow_of(legacy);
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

static void read_bundled(const struct moment *moment, struct marks *marks)
{
    const struct inner_event *inner = &moment->bundled->inner;
    if (inner->kind == INNER_FTRACE)
        read_ftrace(moment, ftrace_read(inner->bytes), marks);
    else if (inner->kind == INNER_SWITCH)
        add_mark(marks, moment, MARK_VALUE, FAMILY_SWITCH, moment->bundle->cpu);
}

static void read_payload(const struct moment *moment, struct marks *marks)
{
    struct field payload = record_payload(moment->record);
    struct field frame;
    if (payload.number == PACKET_FRAME_TIMELINE && scan_field(&payload.bytes, &frame) &&
        frame.number <= FRAME_END)
        add_mark(marks, moment, frame.number == FRAME_END ? MARK_END : MARK_BEGIN, FAMILY_FRAME,
                 scan_find(frame.bytes, FRAME_COOKIE).value);
    else if (payload.number == PACKET_SYS_STATS || payload.number == PACKET_PROCESS_STATS ||
             payload.number == PACKET_BATTERY)
        add_mark(marks, moment, MARK_VALUE, FAMILY_STATS, payload.number);
}

void marks_read(const struct moment *moment, struct marks *marks)
{
    marks->count = 0;
    if (moment->bundled)
        read_bundled(moment, marks);
    else if (moment->record->kind == RECORD_TRACK_EVENT)
        read_track_event(moment, marks);
    else
        read_payload(moment, marks);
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
