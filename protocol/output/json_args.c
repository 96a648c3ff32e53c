#include "protocol/output/json_args.h"

#include "protocol/base/limits.h"
#include "protocol/wire/perfetto.h"

#include <inttypes.h>

enum {
    EVENT_TASK_EXECUTION = 5,
    TASK_POSTED_FROM_IID = 1,
    FIRST_EVENT_EXTENSION = 1000
};

/* Where in an event's arguments a value is. */
struct nesting {
    const struct event *event;
    int depth;
};

static void write_bool(struct buffer *out, bool value)
{
    buffer_append(out, value ? BYTES("true") : BYTES("false"));
}

/* Without a schema, text is shown as text and other bytes in hexadecimal. */
static void write_unknown(struct buffer *out, const struct field *field)
{
    if (field->type != WIRE_BYTES) {
        text_append_signed(out, (int64_t)field->value);
        return;
    }
    struct bytes line = field->bytes;
    if (text_is_printable(bytes_split(&line, '\n'))) {
        text_append_json(out, field->bytes);
        return;
    }
    buffer_append(out, BYTES("\"0x"));
    text_append_hex(out, field->bytes);
    buffer_append_byte(out, '"');
}

static void write_member(struct buffer *out, struct bytes name, const struct field *field)
{
    if (name.data)
        json_write_key(out, name);
    else
        buffer_printf(out, "\"field_%" PRIu32 "\":", field->number);
    write_unknown(out, field);
    buffer_append_byte(out, ',');
}

/* Which of a NestedValue's values Perfetto shows, if it has several. */
static inline int precedence(uint32_t number)
{
    static const uint8_t ranks[] = {
        [NESTED_BOOL] = 4, [NESTED_INT] = 3, [NESTED_DOUBLE] = 2, [NESTED_STRING] = 1};
    return number < COUNT_OF(ranks) ? ranks[number] : 0;
}

/* NOLINTBEGIN(misc-no-recursion): to MAX_NESTING */
static void write_nested(struct buffer *out, struct bytes nested, int depth)
{
    uint64_t type = 0;
    struct field value = {0};
    struct bytes rest = nested;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == NESTED_TYPE)
            type = field.value;
        else if (precedence(field.number) > 0 &&
                 precedence(field.number) >= precedence(value.number))
            value = field;
    }
    if ((type == NESTED_TYPE_DICT || type == NESTED_TYPE_ARRAY) && depth <= MAX_NESTING) {
        const bool is_dict = type == NESTED_TYPE_DICT;
        struct bytes keys = nested;
        struct field key = {0};
        buffer_append_byte(out, is_dict ? '{' : '[');
        while (scan_next(&nested, is_dict ? NESTED_DICT_VALUES : NESTED_ARRAY_VALUES, &value) &&
               (!is_dict || scan_next(&keys, NESTED_DICT_KEYS, &key))) {
            if (is_dict)
                json_write_key(out, key.bytes);
            write_nested(out, value.bytes, depth + 1);
            buffer_append_byte(out, ',');
        }
        json_close(out, is_dict ? '}' : ']');
    } else if (value.number == NESTED_BOOL) {
        write_bool(out, value.value);
    } else if (value.number == NESTED_INT) {
        text_append_signed(out, (int64_t)value.value);
    } else if (value.number == NESTED_DOUBLE) {
        text_append_json_real(out, field_double(&value));
    } else if (value.number == NESTED_STRING) {
        text_append_json(out, value.bytes);
    } else {
        buffer_append(out, BYTES("null"));
    }
}

static void write_annotation(struct buffer *out, struct nesting at, struct bytes annotation,
                             bool is_named);

static void write_message(struct buffer *out, struct nesting at, uint64_t type,
                          const struct field *message);

static void write_typed(struct buffer *out, struct nesting at, const struct type_member *member,
                        const struct field *field)
{
    const struct types *types = &at.event->directory->types;
    const struct type_member *word =
        member->type == FIELD_ENUM ? types_member(types, member->type_id, (int32_t)field->value)
                                   : NULL;
    const uint32_t bits = (uint32_t)field->value;
    float real = 0;
    memcpy(&real, &bits, sizeof real);
    if (field->type == WIRE_BYTES && member->type == FIELD_MESSAGE)
        write_message(out, at, member->type_id, field);
    else if (field->type == WIRE_BYTES && member->type == FIELD_STRING)
        text_append_json(out, field->bytes);
    else if (field->type == WIRE_BYTES)
        write_unknown(out, field);
    else if (word)
        text_append_json(out, types_name(types, word));
    else if (member->type == FIELD_BOOL)
        write_bool(out, field->value);
    else if (member->type == FIELD_DOUBLE || member->type == FIELD_FLOAT)
        text_append_json_real(out, member->type == FIELD_FLOAT ? real : field_double(field));
    else if (member->type == FIELD_UINT64 || member->type == FIELD_FIXED64)
        text_append_unsigned(out, field->value);
    else if (member->type == FIELD_SINT32 || member->type == FIELD_SINT64)
        text_append_signed(out, zigzag_decode(field->value));
    else
        text_append_signed(out, member->type == FIELD_SFIXED32 ? (int32_t)field->value
                                                               : (int64_t)field->value);
    buffer_append_byte(out, ',');
}

/* Writes `field` as a member, and takes any repeats of it from the front of `rest`. */
static void write_field(struct buffer *out, struct nesting at, const struct type_member *member,
                        struct field field, struct bytes *rest)
{
    if (member->type_id == at.event->directory->types.annotation_id) {
        write_annotation(out, at, field.bytes, true);
        return;
    }
    json_write_key(out, types_name(&at.event->directory->types, member));
    if (!member->is_repeated) {
        write_typed(out, at, member, &field);
        return;
    }
    buffer_append_byte(out, '[');
    const uint32_t number = field.number;
    struct bytes after = *rest;
    do {
        *rest = after;
        write_typed(out, at, member, &field);
    } while (scan_field(&after, &field) && field.number == number);
    json_close(out, ']');
    buffer_append_byte(out, ',');
}

/* An empty one is "", because viewers hide a member whose value is {}. */
static void write_message(struct buffer *out, struct nesting at, uint64_t type,
                          const struct field *message)
{
    const struct types *types = &at.event->directory->types;
    if (++at.depth > MAX_NESTING || message->bytes.size == 0 || !types_member(types, type, 0)) {
        write_unknown(out, message);
        return;
    }
    buffer_append_byte(out, '{');
    struct bytes rest = message->bytes;
    for (struct field field; scan_field(&rest, &field);) {
        const struct type_member *member = types_member(types, type, field.number);
        if (member)
            write_field(out, at, member, field, &rest);
        else
            write_member(out, (struct bytes){0}, &field);
    }
    json_close(out, '}');
}

static uint64_t type_of(const struct event *event, struct bytes annotation)
{
    const struct field name = scan_find(annotation, ANNOTATION_TYPE_NAME);
    return types_id(name.number != 0
                        ? name.bytes
                        : interval_string(event->interval, INTERNED_TYPE_NAMES,
                                          scan_find(annotation, ANNOTATION_TYPE_NAME_IID).value));
}

static void write_children(struct buffer *out, struct nesting at, struct bytes annotation,
                           uint32_t number)
{
    const bool is_dict = number == ANNOTATION_DICT_ENTRIES;
    buffer_append_byte(out, is_dict ? '{' : '[');
    for (struct field child; scan_next(&annotation, number, &child);)
        write_annotation(out, at, child.bytes, is_dict);
    json_close(out, is_dict ? '}' : ']');
}

static void write_value(struct buffer *out, struct nesting at, struct bytes annotation,
                        const struct field *value)
{
    switch (value->number) {
    case ANNOTATION_BOOL:
        write_bool(out, value->value);
        break;
    case ANNOTATION_UINT:
        text_append_unsigned(out, value->value);
        break;
    case ANNOTATION_INT:
        text_append_signed(out, (int64_t)value->value);
        break;
    case ANNOTATION_DOUBLE:
        text_append_json_real(out, field_double(value));
        break;
    case ANNOTATION_STRING:
        text_append_json(out, value->bytes);
        break;
    case ANNOTATION_JSON:
        json_write_embedded(out, value->bytes);
        break;
    case ANNOTATION_STRING_IID:
        text_append_json(out,
                         interval_string(at.event->interval, INTERNED_STRING_VALUES, value->value));
        break;
    case ANNOTATION_POINTER:
        buffer_printf(out, "\"0x%" PRIx64 "\"", value->value);
        break;
    case ANNOTATION_NESTED:
        write_nested(out, value->bytes, at.depth);
        break;
    case ANNOTATION_DICT_ENTRIES:
    case ANNOTATION_ARRAY_VALUES:
        write_children(out, at, annotation, value->number);
        break;
    case ANNOTATION_PROTO:
        write_message(out, at, type_of(at.event, annotation), value);
        break;
    case 0:
        buffer_append(out, BYTES("null"));
        break;
    default:
        write_unknown(out, value);
    }
}

static void write_annotation(struct buffer *out, struct nesting at, struct bytes annotation,
                             bool is_named)
{
    struct bytes name = {0};
    uint64_t name_iid = 0;
    struct field value = {0};
    struct bytes rest = annotation;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == ANNOTATION_NAME_IID)
            name_iid = field.value;
        else if (field.number == ANNOTATION_NAME)
            name = field.bytes;
        else if (field.number != ANNOTATION_TYPE_NAME && field.number != ANNOTATION_TYPE_NAME_IID)
            value = field;
    }
    if (name_iid != 0)
        name = interval_string(at.event->interval, INTERNED_ANNOTATION_NAMES, name_iid);
    if ((is_named && !name.data) || at.depth++ > MAX_NESTING)
        return;
    if (is_named)
        json_write_key(out, name);
    write_value(out, at, annotation, &value);
    buffer_append_byte(out, ',');
}
/* NOLINTEND(misc-no-recursion) */

static void write_location(struct buffer *out, struct bytes location)
{
    static const char *const names[] = {[LOCATION_FILE] = "file_name",
                                        [LOCATION_FUNCTION] = "function_name",
                                        [LOCATION_LINE] = "line_number"};
    for (struct field field; scan_field(&location, &field);)
        if (field.number < COUNT_OF(names) && names[field.number])
            write_member(out, bytes_of(names[field.number]), &field);
}

static void write_extension(struct buffer *out, struct nesting at, const struct field *field,
                            struct bytes *rest)
{
    const struct types *types = &at.event->directory->types;
    const struct type_member *member = types_member(types, types->track_event_id, field->number);
    if (member)
        write_field(out, at, member, *field, rest);
}

static bool has_name(const struct event *event, struct bytes annotation, struct bytes name)
{
    const uint64_t iid = scan_find(annotation, ANNOTATION_NAME_IID).value;
    return bytes_equal(name, interval_string(event->interval, INTERNED_ANNOTATION_NAMES, iid));
}

static void write_track_event_args(const struct event *event, struct bytes name,
                                   struct buffer *apart, struct buffer *out)
{
    const struct nesting at = {.event = event};
    struct bytes rest = event->track_event;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == EVENT_ANNOTATIONS && apart && has_name(event, field.bytes, name))
            for (struct field child; scan_next(&field.bytes, ANNOTATION_DICT_ENTRIES, &child);)
                write_annotation(apart, at, child.bytes, true);
        else if (field.number == EVENT_ANNOTATIONS)
            write_annotation(out, at, field.bytes, true);
        else if (field.number == EVENT_TASK_EXECUTION)
            write_location(out, interval_entry(event->interval, INTERNED_SOURCE_LOCATIONS,
                                               scan_find(field.bytes, TASK_POSTED_FROM_IID).value));
        else if (field.number == EVENT_SOURCE_LOCATION)
            write_location(out, field.bytes);
        else if (field.number == EVENT_SOURCE_LOCATION_IID)
            write_location(out,
                           interval_entry(event->interval, INTERNED_SOURCE_LOCATIONS, field.value));
        else if (field.number >= FIRST_EVENT_EXTENSION)
            write_extension(out, at, &field, &rest);
    }
}

static void write_ftrace_args(const struct interval *interval, uint32_t kind, struct bytes fields,
                              struct buffer *out)
{
    for (struct ftrace_pair pair; ftrace_next_pair(kind, &fields, &pair);) {
        const struct bytes symbol =
            ftrace_is_symbol(kind, pair.value.number)
                ? interval_string(interval, INTERNED_KERNEL_SYMBOLS, pair.value.value)
                : (struct bytes){0};
        if (symbol.data)
            pair.value = (struct field){.type = WIRE_BYTES, .bytes = symbol};
        write_member(out, pair.name, &pair.value);
    }
}

/* A set of reasons, in Perfetto's words and order, so that a search can be checked against it. */
static void write_jank(struct buffer *out, uint64_t bits)
{
    static const struct {
        uint32_t bit;
        const char *name;
    } reasons[] = {
        {2, "SurfaceFlinger Scheduling"},
        {4, "Prediction Error"},
        {8, "Display HAL"},
        {16, "SurfaceFlinger CPU Deadline Missed"},
        {32, "SurfaceFlinger GPU Deadline Missed"},
        {64, "App Deadline Missed"},
        {4096, "App Resynced Jitter"},
        {128, "Buffer Stuffing"},
        {256, "Unknown Jank"},
        {512, "SurfaceFlinger Stuffing"},
        {1024, "Dropped Frame"},
        {2048, "Non Animating"},
        {8192, "Display not ON"},
        {16384, "ModeChange in progress"},
        {32768, "PowerModeChange in progress"},
    };
    buffer_printf(out, "\"jank_type\":\"%s", bits == 0 ? "Unspecified" : bits == 1 ? "None" : "");
    const size_t start = out->size;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (bits & reasons[i].bit)
            buffer_printf(out, "%s%s", out->size > start ? ", " : "", reasons[i].name);
    buffer_append(out, BYTES("\","));
}

static void write_frame_args(const struct event *event, struct buffer *out)
{
    static const char *const display[] = {NULL,           "cookie",         "token",          NULL,
                                          "present_type", "on_time_finish", "gpu_composition"};
    static const char *const surface[] = {
        NULL,         "cookie",       "token",          "display_frame_token", NULL,
        "layer_name", "present_type", "on_time_finish", "gpu_composition"};
    const bool is_surface = event->frame_kind >= FRAME_EXPECTED_SURFACE;
    const char *const *names = is_surface ? surface : display;
    struct bytes rest = event->frame;
    const size_t jank = is_surface ? COUNT_OF(surface) : COUNT_OF(display); /* the next field */
    for (struct field field; scan_field(&rest, &field);)
        if (field.number == jank)
            write_jank(out, field.value);
        else if (field.number < jank && names[field.number])
            write_member(out, bytes_of(names[field.number]), &field);
}

void json_write_args_apart(const struct event *event, struct bytes name, struct buffer *apart,
                           struct buffer *out)
{
    if (event->message.data) {
        buffer_append(out, BYTES("\"message\":"));
        text_append_json(out, event->message);
        buffer_append_byte(out, ',');
    }
    if (event->track_event.data) {
        write_track_event_args(event, name, apart, out);
        return;
    }
    write_ftrace_args(event->interval, event->ftrace.kind, event->ftrace.fields, out);
    write_ftrace_args(NULL, FTRACE_GENERIC, event->ftrace.extras, out);
    write_frame_args(event, out);
}

void json_write_args(const struct event *event, struct buffer *out)
{
    json_write_args_apart(event, (struct bytes){0}, NULL, out);
}
