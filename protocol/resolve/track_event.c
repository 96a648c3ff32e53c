/* Rewrites a TrackEvent so that it stands alone: its own time, track and counter tracks, and
 * absolute values. Every other field is copied as it is. */
#include "protocol/base/limits.h"
#include "protocol/resolve/context.h"
#include "protocol/resolve/tally.h"
#include "protocol/wire/encoder.h"

#include <math.h>

/* The extra counters of one kind. The counts go on past what fits. */
struct extras {
    size_t track_count;
    size_t value_count;
    uint64_t tracks[EVENT_MAX_EXTRA_COUNTERS];
    double values[EVENT_MAX_EXTRA_COUNTERS];
};

/* The fields that resolving reads or replaces. */
struct event {
    uint64_t present; /* a bit for each number. Only those fields' values are set */
    uint64_t values[EVENT_DOUBLE_VALUE + 1];
    struct bytes legacy;
    struct extras extras[2]; /* the integers and the doubles */
    bool is_too_deep;
};

#define BIT(number) (UINT64_C(1) << (number))

static inline bool has(const struct event *event, uint32_t number)
{
    return event->present & BIT(number);
}

static inline uint64_t value_of(const struct event *event, uint32_t number)
{
    return has(event, number) ? event->values[number] : 0;
}

static inline void set(struct event *event, uint32_t number, uint64_t value)
{
    event->present |= BIT(number);
    event->values[number] = value;
}

/* A level takes two bytes at least, so only long annotations need to be opened. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTING deep */
static bool is_too_deep(struct bytes message, bool is_nested_value, size_t levels_left)
{
    if (message.size < 2 * levels_left)
        return false;
    if (levels_left == 0)
        return true;
    for (struct field field; scan_field(&message, &field);) {
        const bool to_value = is_nested_value ? field.number == NESTED_DICT_VALUES ||
                                                    field.number == NESTED_ARRAY_VALUES
                                              : field.number == ANNOTATION_NESTED;
        const bool to_annotation = !is_nested_value && (field.number == ANNOTATION_DICT_ENTRIES ||
                                                        field.number == ANNOTATION_ARRAY_VALUES);
        if ((to_value || to_annotation) && is_too_deep(field.bytes, to_value, levels_left - 1))
            return true;
    }
    return false;
}

static void add_extra_track(struct extras *extras, uint64_t uuid)
{
    if (extras->track_count < EVENT_MAX_EXTRA_COUNTERS)
        extras->tracks[extras->track_count++] = uuid;
}

static void add_extra_value(struct extras *extras, double value)
{
    if (extras->value_count++ < EVENT_MAX_EXTRA_COUNTERS)
        extras->values[extras->value_count - 1] = value;
}

/* Notes a field, and returns whether it is copied. */
ALWAYS_INLINE bool read_field(struct event *event, const struct field *field)
{
    switch (field->number) {
    case EVENT_TYPE:
    case EVENT_TRACK_UUID:
    case EVENT_COUNTER_VALUE:
    case EVENT_DOUBLE_VALUE:
        set(event, field->number, field->value);
        return true;
    case EVENT_LEGACY:
        event->legacy = field->bytes;
        return true;
    case EVENT_ANNOTATIONS:
        event->is_too_deep |=
            field->bytes.size >= 2 * MAX_NESTING && is_too_deep(field->bytes, false, MAX_NESTING);
        return true;
    case EVENT_TIME_DELTA_US:
    case EVENT_TIME_US:
    case EVENT_THREAD_TIME_DELTA_US:
    case EVENT_INSTRUCTIONS_DELTA:
        set(event, field->number, field->value);
        return false;
    case EVENT_EXTRA_TRACKS:
    case EVENT_EXTRA_DOUBLE_TRACKS:
        add_extra_track(&event->extras[field->number == EVENT_EXTRA_DOUBLE_TRACKS], field->value);
        return false;
    case EVENT_EXTRA_VALUES:
        add_extra_value(&event->extras[0], (double)(int64_t)field->value);
        return false;
    case EVENT_EXTRA_DOUBLE_VALUES:
        add_extra_value(&event->extras[1], field_double(field));
        return false;
    default:
        return true;
    }
}

/* Returns the end of the copy. */
ALWAYS_INLINE uint8_t *copy_field(struct event *event, const struct field *field, uint8_t *at)
{
    return read_field(event, field) ? bytes_copy(at, field->whole) : at;
}

static bool copy_fields(struct resolver *resolver, struct bytes bytes, struct event *event)
{
    static const struct usual_field usual_fields[] = {
        {EVENT_TYPE, WIRE_VARINT},          {EVENT_EXTRA_VALUES, WIRE_VARINT},
        {EVENT_CATEGORY_IIDS, WIRE_VARINT}, {EVENT_NAME_IID, WIRE_VARINT},
        {EVENT_TRACK_UUID, WIRE_VARINT},
    };
    uint8_t *at = buffer_reserve(&resolver->body, bytes.size);
    for (struct field field;; at = copy_field(event, &field, at)) {
        EACH_USUAL (usual, usual_fields)
            if (scan_usual(&bytes, *usual, &field))
                at = copy_field(event, &field, at);
        if (!scan_field(&bytes, &field))
            break;
    }
    buffer_commit(&resolver->body, at);
    if (bytes.size > 0)
        return reject(resolver, PROBLEM_MALFORMED, "a track event's fields do not decode");
    if (event->is_too_deep)
        return reject(resolver, tally_over(LIMIT_NESTING),
                      "max_nesting: an annotation nests too deeply");
    return true;
}

static bool add_delta(struct resolver *resolver, int64_t *base, int64_t delta)
{
    if (!resolver->sequence->has_bases)
        return reject(resolver, PROBLEM_MISSING_STATE,
                      "an event has a delta, and no thread descriptor gave its base");
    *base = saturating_add(*base, delta);
    return true;
}

/* The legacy forms are microseconds of MONOTONIC, used as they are if that has no path. */
static bool resolve_event_time(struct resolver *resolver, const struct event *event)
{
    const bool is_delta = has(event, EVENT_TIME_DELTA_US);
    const int64_t time_us =
        (int64_t)value_of(event, is_delta ? EVENT_TIME_DELTA_US : EVENT_TIME_US);
    if (is_delta && !add_delta(resolver, &resolver->sequence->time_us, time_us))
        return false;
    if (is_delta || time_us != 0) {
        resolver->time =
            saturating_mul(is_delta ? resolver->sequence->time_us : time_us, NS_PER_US);
        if (resolver->time >= 0)
            timeline_convert(resolver, BUILTIN_MONOTONIC, resolver->time, &resolver->time);
    } else if (!resolver->packet->has_timestamp) {
        return reject(resolver, PROBLEM_BAD_TIME, "an event has no timestamp");
    }
    return resolver->time >= 0 ||
           reject(resolver, PROBLEM_BAD_TIME, "an event's time is before the trace clock's zero");
}

static inline bool resolve_delta(struct resolver *resolver, const struct event *event,
                                 uint32_t delta_field, int64_t *base, uint32_t absolute_field)
{
    if (!has(event, delta_field))
        return true;
    if (!add_delta(resolver, base, (int64_t)value_of(event, delta_field)))
        return false;
    encode_int(&resolver->body, absolute_field, *base);
    return true;
}

/* A sequence's events mostly have the same extra counter, which is their thread's time. */
static inline const TrackState *find_track(struct resolver *resolver, uint64_t uuid)
{
    const TrackState *recent = resolver->recent_counter;
    if (recent && recent->uuid == uuid && recent->machine == resolver->machine)
        return recent;
    const uint32_t *index = MAP_FIND(resolver->tracks, KEY(resolver->machine, uuid));
    return resolver->recent_counter = index ? resolver->state->tracks[*index] : NULL;
}

/* Perfetto's own arithmetic, in doubles, so that the results are the same to the last bit. */
ALWAYS_INLINE bool resolve_value(struct resolver *resolver, uint64_t uuid, double *value)
{
    const TrackState *track = find_track(resolver, uuid);
    if (!track || !track->is_counter)
        return reject(resolver, PROBLEM_BAD_COUNTER,
                      "a counter value is on a track that was not described as a counter");
    if (track->multiplier > 0)
        *value *= (double)track->multiplier;
    if (track->is_incremental)
        *value = sequence_add_to_total(resolver, uuid, *value);
    return true;
}

static bool is_integer(double value)
{
    return fabs(value) < 0x1p63 && (double)(int64_t)value == value;
}

/* Takes the raw values back out of the event that begins at `mark`. */
static void remove_values(struct buffer *body, size_t mark)
{
    struct bytes fields = {body->data + mark, body->size - mark};
    body->size = mark;
    for (struct field field; scan_field(&fields, &field);) {
        if (field.number != EVENT_COUNTER_VALUE && field.number != EVENT_DOUBLE_VALUE) {
            memmove(body->data + body->size, field.whole.data, field.whole.size);
            body->size += field.whole.size;
        }
    }
}

static bool resolve_counter(struct resolver *resolver, const struct event *event, size_t mark)
{
    const bool was_integer = has(event, EVENT_COUNTER_VALUE);
    if (!has(event, EVENT_TRACK_UUID) || !(was_integer || has(event, EVENT_DOUBLE_VALUE)))
        return reject(resolver, PROBLEM_BAD_COUNTER, "a counter event has no track or no value");
    const struct field real = {.value = value_of(event, EVENT_DOUBLE_VALUE)};
    const double raw =
        was_integer ? (double)(int64_t)value_of(event, EVENT_COUNTER_VALUE) : field_double(&real);
    double value = raw;
    if (!resolve_value(resolver, value_of(event, EVENT_TRACK_UUID), &value))
        return false;
    if (value == raw)
        return true;
    remove_values(&resolver->body, mark);
    if (was_integer && is_integer(value))
        encode_int(&resolver->body, EVENT_COUNTER_VALUE, (int64_t)value);
    else
        encode_double(&resolver->body, EVENT_DOUBLE_VALUE, value);
    return true;
}

ALWAYS_INLINE bool resolve_extras(struct resolver *resolver, const struct extras *extras,
                                  bool are_doubles)
{
    const SequenceState *sequence = resolver->sequence;
    const uint64_t *tracks = extras->tracks;
    size_t track_count = extras->track_count;
    if (track_count == 0) {
        tracks =
            are_doubles ? sequence->default_extra_double_tracks : sequence->default_extra_tracks;
        track_count = are_doubles ? sequence->n_default_extra_double_tracks
                                  : sequence->n_default_extra_tracks;
    }
    for (size_t i = 0; i < extras->value_count; i++) {
        if (i == track_count || tracks[i] == 0)
            return reject(resolver, PROBLEM_BAD_COUNTER, "an extra counter value has no track");
        double value = extras->values[i];
        if (!resolve_value(resolver, tracks[i], &value))
            return false;
        if (!are_doubles && is_integer(value)) {
            uint8_t *at = buffer_reserve(&resolver->body, 4 * VARINT_MAX_BYTES);
            at = encode_tagged_at(at, EVENT_EXTRA_TRACKS, WIRE_VARINT, tracks[i]);
            at = encode_tagged_at(at, EVENT_EXTRA_VALUES, WIRE_VARINT, (uint64_t)(int64_t)value);
            buffer_commit(&resolver->body, at);
        } else {
            encode_uint(&resolver->body, EVENT_EXTRA_DOUBLE_TRACKS, tracks[i]);
            encode_double(&resolver->body, EVENT_EXTRA_DOUBLE_VALUES, value);
        }
    }
    return true;
}

/* A default of 0 is no track at all, except to a counter, while an explicit 0 would be one. */
static void apply_default_track(struct resolver *resolver, struct event *event)
{
    const SequenceState *sequence = resolver->sequence;
    const uint64_t type = value_of(event, EVENT_TYPE);
    if (!has(event, EVENT_TRACK_UUID) && sequence->has_default_track &&
        (sequence->default_track != 0 || type == TYPE_COUNTER || type == TYPE_STATE)) {
        set(event, EVENT_TRACK_UUID, sequence->default_track);
        encode_uint(&resolver->body, EVENT_TRACK_UUID, sequence->default_track);
    }
}

static bool rewrite(struct resolver *resolver, struct bytes bytes, struct event *event)
{
    SequenceState *sequence = resolver->sequence;
    const struct extras *extras = event->extras;
    resolver->body.size = 0;
    const size_t mark = encode_begin(&resolver->body, PACKET_TRACK_EVENT);
    if (!copy_fields(resolver, bytes, event) || !resolve_event_time(resolver, event) ||
        !resolve_delta(resolver, event, EVENT_THREAD_TIME_DELTA_US, &sequence->thread_time_us,
                       EVENT_THREAD_TIME_US) ||
        !resolve_delta(resolver, event, EVENT_INSTRUCTIONS_DELTA, &sequence->instructions,
                       EVENT_INSTRUCTIONS))
        return false;
    apply_default_track(resolver, event);
    if (value_of(event, EVENT_TYPE) == TYPE_COUNTER && !resolve_counter(resolver, event, mark))
        return false;
    if (extras[0].value_count + extras[1].value_count > EVENT_MAX_EXTRA_COUNTERS)
        return reject(resolver, PROBLEM_BAD_COUNTER, "an event has more than 8 extra counters");
    if (!resolve_extras(resolver, &extras[0], false) || !resolve_extras(resolver, &extras[1], true))
        return false;
    encode_end(&resolver->body, mark);
    packet_append_others(resolver->packet, &resolver->body);
    return true;
}

void resolve_track_event(struct resolver *resolver, struct bytes bytes)
{
    struct event event; /* too large to clear whole */
    event.present = 0;
    event.legacy = (struct bytes){0};
    event.extras[0].track_count = event.extras[0].value_count = 0;
    event.extras[1].track_count = event.extras[1].value_count = 0;
    event.is_too_deep = false;
    if (!resolver->packet->has_sequence_id) {
        reject(resolver, PROBLEM_NO_SEQUENCE, "a track event has no sequence");
        return;
    }
    if (!rewrite(resolver, bytes, &event))
        return;
    struct record record =
        record_at(RECORD_TRACK_EVENT, resolver->time, buffer_bytes(&resolver->body));
    record.interval = sequence_interval(resolver);
    const uint64_t phase = event.legacy.size > 0 ? scan_find(event.legacy, LEGACY_PHASE).value : 0;
    if (phase == 'X') {
        const int64_t duration_us = (int64_t)scan_find(event.legacy, LEGACY_DURATION_US).value;
        record.last = saturating_add(record.time, saturating_mul(MAX(duration_us, 0), NS_PER_US));
    }
    saw_time(resolver, record.time);
    facts_add_event(resolver->facts, record.first, record.last);
    const bool has_local_id = phase != 0 && scan_find(event.legacy, LEGACY_LOCAL_ID).number != 0;
    const bool has_track = value_of(&event, EVENT_TRACK_UUID) != 0;
    if (has_track && phase != 'P' && !has_local_id) {
        emit(resolver, &record, NULL);
        return;
    }
    const struct notes notes = {
        .scope = has_local_id ? resolver->sequence->pid
                 : !has_track ? resolver->sequence->tid
                              : 0,
        .clock_records = phase == 'P' ? resolver->state->clock_records : 0, /* V8's sample times */
    };
    emit(resolver, &record, &notes);
}
