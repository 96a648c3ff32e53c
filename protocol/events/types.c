#include "protocol/events/types.h"

#include "protocol/base/limits.h"
#include "protocol/input/inflater.h"
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

#include <xxhash.h>

/* Members beyond this many, and types with longer names, stay unknown. */
#define MAX_TYPE_MEMBERS 262144
#define MAX_TYPE_NAME_BYTES KIB

/* From descriptor.proto. Every kind of thing has its name in field 1. */
enum {
    NAME = 1,
    SET_FILES = 1,
    FILE_PACKAGE = 2,
    FILE_MESSAGES = 4,
    FILE_ENUMS = 5,
    FILE_EXTENSIONS = 7,
    MESSAGE_FIELDS = 2,
    MESSAGE_MESSAGES = 3,
    MESSAGE_ENUMS = 4,
    MESSAGE_EXTENSIONS = 6,
    FIELD_EXTENDEE = 2,
    FIELD_NUMBER = 3,
    FIELD_LABEL = 4,
    FIELD_TYPE = 5,
    FIELD_TYPE_NAME = 6,
    LABEL_REPEATED = 3,
    ENUM_VALUES = 2,
    VALUE_NUMBER = 2,
};

uint64_t types_id(struct bytes name)
{
    bytes_take(&name, bytes_start_with(name, BYTES(".")));
    return XXH3_64bits(name.data, name.size);
}

static void add_member(struct types *types, uint64_t owner, int64_t number, struct bytes name,
                       struct type_member member)
{
    if (name.size == 0 || types_member(types, owner, number) ||
        MAP_COUNT(types->members) == MAX_TYPE_MEMBERS)
        return;
    member.name_offset = types->names.size;
    member.name_size = name.size;
    buffer_append(&types->names, name);
    *MAP_AT(types->members, KEY(owner, number)) = member;
}

/* An extension belongs to the message that it extends. */
static void add_field(struct types *types, uint64_t owner, struct bytes descriptor)
{
    struct field fields[FIELD_TYPE_NAME + 1];
    scan_fields(descriptor, fields, COUNT_OF(fields));
    add_member(types,
               fields[FIELD_EXTENDEE].number != 0 ? types_id(fields[FIELD_EXTENDEE].bytes) : owner,
               (int64_t)fields[FIELD_NUMBER].value, fields[NAME].bytes,
               (struct type_member){.type = (enum field_type)(uint8_t)fields[FIELD_TYPE].value,
                                    .type_id = types_id(fields[FIELD_TYPE_NAME].bytes),
                                    .is_repeated = fields[FIELD_LABEL].value == LABEL_REPEATED});
}

/* `path` is the name of what the type is in.
 * NOLINTNEXTLINE(misc-no-recursion): each level lengthens the path, which is bounded */
static void add_type(struct types *types, struct buffer *path, struct bytes type, bool is_enum)
{
    const size_t outer = path->size;
    const struct bytes name = scan_find(type, NAME).bytes;
    if (outer + name.size >= MAX_TYPE_NAME_BYTES)
        return;
    buffer_append_byte(path, '.');
    buffer_append(path, name);
    const uint64_t id = types_id(buffer_bytes(path));
    if (!is_enum)
        add_member(types, id, 0, name, (struct type_member){.type = FIELD_MESSAGE, .type_id = id});
    for (struct field field; scan_field(&type, &field);) {
        if (is_enum && field.number == ENUM_VALUES)
            add_member(types, id, (int32_t)scan_find(field.bytes, VALUE_NUMBER).value,
                       scan_find(field.bytes, NAME).bytes, (struct type_member){0});
        else if (!is_enum && (field.number == MESSAGE_FIELDS || field.number == MESSAGE_EXTENSIONS))
            add_field(types, id, field.bytes);
        else if (!is_enum && (field.number == MESSAGE_MESSAGES || field.number == MESSAGE_ENUMS))
            add_type(types, path, field.bytes, field.number == MESSAGE_ENUMS);
    }
    path->size = outer;
}

void types_add(struct types *types, struct bytes descriptor)
{
    struct buffer inflated = {0};
    struct buffer path = {0};
    struct error ignored;
    types->track_event_id = types_id(BYTES("perfetto.protos.TrackEvent"));
    types->annotation_id = types_id(BYTES("perfetto.protos.DebugAnnotation"));
    struct bytes set = scan_find(descriptor, EXTENSION_SET).bytes;
    const struct bytes gzip = scan_find(descriptor, EXTENSION_SET_GZIP).bytes;
    if (!set.data && gzip.data &&
        inflate_whole(COMPRESSION_DEFLATE, gzip, MAX_PACKET_BYTES, &inflated, &ignored))
        set = buffer_bytes(&inflated);
    for (struct field file; scan_next(&set, SET_FILES, &file);) {
        buffer_assign(&path, scan_find(file.bytes, FILE_PACKAGE).bytes);
        for (struct field field; scan_field(&file.bytes, &field);) {
            if (field.number == FILE_MESSAGES || field.number == FILE_ENUMS)
                add_type(types, &path, field.bytes, field.number == FILE_ENUMS);
            else if (field.number == FILE_EXTENSIONS)
                add_field(types, 0, field.bytes);
        }
    }
    buffer_free(&inflated);
    buffer_free(&path);
}

void types_free(struct types *types)
{
    buffer_free(&types->names);
    MAP_FREE(types->members);
}

size_t types_memory(const struct types *types)
{
    return types->names.capacity + MAP_COUNT(types->members) * 2 * sizeof(struct type_member);
}
