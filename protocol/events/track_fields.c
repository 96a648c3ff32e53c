#include "protocol/events/track_fields.h"

#include "protocol/events/moment.h"

static const struct usual_field usual_fields[] = {
    {EVENT_TYPE, WIRE_VARINT},         {EVENT_CATEGORY_IIDS, WIRE_VARINT},
    {EVENT_NAME_IID, WIRE_VARINT},     {EVENT_TRACK_UUID, WIRE_VARINT},
    {EVENT_EXTRA_TRACKS, WIRE_VARINT}, {EVENT_EXTRA_VALUES, WIRE_VARINT},
};

static void read_legacy(struct legacy_event *legacy, struct bytes bytes)
{
    legacy->present = 0;
    legacy->id_scope = (struct bytes){0};
    for (struct field field; scan_field(&bytes, &field);) {
        if (field.number >= LEGACY_FIELD_COUNT)
            continue;
        legacy->present |= 1U << field.number;
        legacy->values[field.number] = field.value;
        if (field.number == LEGACY_ID_SCOPE)
            legacy->id_scope = field.bytes;
    }
}

static inline void extend(struct bytes *run, struct bytes field)
{
    *run = bytes_between(run->size > 0 ? run->data : field.data, field.data + field.size);
}

static inline void add_extra(struct track_fields *fields, uint64_t uuid, double value)
{
    if (fields->extra_count < EVENT_MAX_EXTRA_COUNTERS)
        fields->extras[fields->extra_count++] = (struct extra_value){uuid, value};
}

/* The resolver writes each extra counter as its track and then its value. */
ALWAYS_INLINE void read_field(struct track_fields *fields, const struct field *field,
                              uint64_t *extra_track)
{
    switch (field->number) {
    case EVENT_TYPE:
        fields->type = field->value;
        break;
    case EVENT_TRACK_UUID:
        fields->uuid = field->value;
        fields->has_uuid = true;
        break;
    case EVENT_NAME_IID:
        fields->name_iid = field->value;
        break;
    case EVENT_NAME:
        fields->name = field->bytes;
        break;
    case EVENT_CATEGORY_IIDS:
    case EVENT_CATEGORIES:
        extend(&fields->categories, field->whole);
        break;
    case EVENT_LEGACY:
        fields->has_legacy = field->type == WIRE_BYTES;
        read_legacy(&fields->legacy, field->bytes);
        break;
    case EVENT_COUNTER_VALUE:
        fields->value = (double)(int64_t)field->value;
        fields->value_form = VALUE_INTEGER;
        break;
    case EVENT_DOUBLE_VALUE:
        if (fields->value_form != VALUE_INTEGER) {
            fields->value = field_double(field);
            fields->value_form = VALUE_REAL;
        }
        break;
    case EVENT_THREAD_TIME_US:
        fields->thread_time_us = (int64_t)field->value;
        fields->has_thread_time = true;
        break;
    case EVENT_EXTRA_TRACKS:
    case EVENT_EXTRA_DOUBLE_TRACKS:
        *extra_track = field->value;
        break;
    case EVENT_EXTRA_VALUES:
        add_extra(fields, *extra_track, (double)(int64_t)field->value);
        break;
    case EVENT_EXTRA_DOUBLE_VALUES:
        add_extra(fields, *extra_track, field_double(field));
        break;
    default:
        fields->has_flows |= is_flow_field(field->number);
        fields->has_log |= field->number == EVENT_LOG_MESSAGE;
        extend(&fields->others, field->whole);
    }
}

void track_fields_read(struct track_fields *fields, const struct record *record)
{
    struct bytes event = record_payload(record).bytes;
    uint64_t extra_track = 0;
    memset(fields, 0, offsetof(struct track_fields, value));
    fields->others.data = event.data;
    for (struct field field;; read_field(fields, &field, &extra_track)) {
        EACH_USUAL (usual, usual_fields)
            if (scan_usual(&event, *usual, &field))
                read_field(fields, &field, &extra_track);
        if (!scan_field(&event, &field))
            break;
    }
    if (fields->name_iid == 0)
        fields->name_iid = legacy_value(track_fields_legacy(fields), LEGACY_NAME_IID);
}
