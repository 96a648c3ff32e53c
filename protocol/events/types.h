/* The message types that a trace describes in its extension descriptors, as Chrome does for its
 * typed arguments. Zeroed, there are none. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/map.h"

/* FieldDescriptorProto's numbers for the types that are not read as signed integers or text. */
enum field_type {
    FIELD_DOUBLE = 1,
    FIELD_FLOAT = 2,
    FIELD_UINT64 = 4,
    FIELD_FIXED64 = 6,
    FIELD_BOOL = 8,
    FIELD_STRING = 9,
    FIELD_MESSAGE = 11,
    FIELD_ENUM = 14,
    FIELD_SFIXED32 = 15,
    FIELD_SINT32 = 17,
    FIELD_SINT64 = 18,
};

/* A message's field, or an enum's value. */
struct type_member {
    size_t name_offset; /* into `names` */
    size_t name_size;
    enum field_type type;
    uint64_t type_id; /* of its message or enum */
    bool is_repeated;
};

struct types {
    struct buffer names;
    MAP(struct type_member) members; /* by type id and number; a message's own is number 0 */
    uint64_t track_event_id;         /* these two are needed for every typed argument */
    uint64_t annotation_id;
};

/* Takes an ExtensionDescriptor. Of two members with one number, the first counts. */
void types_add(struct types *types, struct bytes descriptor);
void types_free(struct types *types);
size_t types_memory(const struct types *types);

/* Of a full name, such as ".perfetto.protos.TrackEvent". */
uint64_t types_id(struct bytes name);

static inline const struct type_member *types_member(const struct types *types, uint64_t type_id,
                                                     int64_t number)
{
    return MAP_FIND(types->members, KEY(type_id, number));
}

static inline struct bytes types_name(const struct types *types, const struct type_member *member)
{
    return (struct bytes){types->names.data + member->name_offset, member->name_size};
}
