#include "protocol/output/inline_names.h"

#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <inttypes.h>

/* Returns false if the iid is unknown. */
static bool write_string(struct buffer *out, uint32_t number, const struct interval *interval,
                         uint32_t table, uint64_t iid)
{
    const struct bytes string = interval_string(interval, table, iid);
    if (string.data)
        encode_bytes(out, number, string);
    return string.data != NULL;
}

static bool inline_annotation_field(struct buffer *out, const struct interval *interval,
                                    const struct field *field)
{
    switch (field->number) {
    case ANNOTATION_NAME_IID:
        return write_string(out, ANNOTATION_NAME, interval, INTERNED_ANNOTATION_NAMES,
                            field->value);
    case ANNOTATION_STRING_IID:
        return write_string(out, ANNOTATION_STRING, interval, INTERNED_STRING_VALUES, field->value);
    case ANNOTATION_TYPE_NAME_IID:
        return write_string(out, ANNOTATION_TYPE_NAME, interval, INTERNED_TYPE_NAMES, field->value);
    default:
        buffer_append(out, field->whole);
        return true;
    }
}

/* Perfetto loses an annotation with an unknown iid, so it is left out. */
/* NOLINTNEXTLINE(misc-no-recursion): the resolver refuses annotations deeper than MAX_NESTING */
static void write_annotation(struct buffer *out, const struct interval *interval,
                             const struct field *annotation)
{
    const size_t start = out->size;
    const size_t mark = encode_begin(out, annotation->number);
    const bool has_name_iid = scan_find(annotation->bytes, ANNOTATION_NAME_IID).value != 0;
    struct bytes rest = annotation->bytes;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == ANNOTATION_DICT_ENTRIES || field.number == ANNOTATION_ARRAY_VALUES) {
            write_annotation(out, interval, &field);
        } else if (field.number == (has_name_iid ? ANNOTATION_NAME : ANNOTATION_NAME_IID)) {
            continue;
        } else if (!inline_annotation_field(out, interval, &field)) {
            out->size = start;
            return;
        }
    }
    encode_end(out, mark);
}

/* Interned categories come first. Perfetto names an unknown one only if it is alone. */
static void write_categories(struct buffer *out, const struct interval *interval,
                             struct bytes event)
{
    size_t count = 0;
    struct field unknown = {0};
    for (struct field field; scan_field(&event, &field);) {
        count += field.number == EVENT_CATEGORY_IIDS || field.number == EVENT_CATEGORIES;
        if (field.number == EVENT_CATEGORY_IIDS &&
            !write_string(out, EVENT_CATEGORIES, interval, INTERNED_CATEGORIES, field.value))
            unknown = field;
    }
    if (count == 1 && unknown.number != 0) {
        const size_t mark = encode_begin(out, EVENT_CATEGORIES);
        buffer_printf(out, "unknown(%" PRIu64 ")", unknown.value);
        encode_end(out, mark);
    }
}

static void write_event(struct buffer *out, const struct interval *interval, struct bytes event)
{
    static const uint32_t legacy_name[] = {LEGACY_NAME_IID, 0};
    const struct bytes legacy = scan_find(event, EVENT_LEGACY).bytes;
    const uint64_t own_iid = scan_find(event, EVENT_NAME_IID).value;
    const uint64_t name_iid = own_iid != 0 ? own_iid : scan_find(legacy, LEGACY_NAME_IID).value;
    /* Perfetto finds a V8 profile only by an interned annotation name. */
    const bool is_profile = scan_find(legacy, LEGACY_PHASE).value == 'P';
    write_categories(out, interval, event);
    if (name_iid != 0)
        write_string(out, EVENT_NAME, interval, INTERNED_EVENT_NAMES, name_iid);
    for (struct field field; scan_field(&event, &field);) {
        if (field.number == EVENT_ANNOTATIONS && !is_profile) {
            write_annotation(out, interval, &field);
        } else if (field.number == EVENT_LEGACY) {
            const size_t mark = encode_begin(out, EVENT_LEGACY);
            encode_without(out, field.bytes, legacy_name);
            encode_end(out, mark);
        } else if (field.number != EVENT_CATEGORY_IIDS && field.number != EVENT_NAME_IID &&
                   (field.number != EVENT_NAME || name_iid == 0) &&
                   (field.number != EVENT_CORRELATION_ID_IID ||
                    !write_string(out, EVENT_CORRELATION_ID, interval, INTERNED_CORRELATION_IDS,
                                  field.value))) {
            buffer_append(out, field.whole);
        }
    }
}

void inline_names(struct bytes body, const struct interval *interval, struct buffer *out)
{
    struct field event;
    if (scan_field(&body, &event)) {
        const size_t mark = encode_begin(out, PACKET_TRACK_EVENT);
        write_event(out, interval, event.bytes);
        encode_end(out, mark);
    }
    buffer_append(out, body);
}
