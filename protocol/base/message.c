#include "protocol/base/message.h"

#include <malloc.h>

ProtobufCMessage *message_new(const ProtobufCMessageDescriptor *descriptor)
{
    ProtobufCMessage *message = memory_zeroed(1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

ProtobufCMessage *message_copy(const ProtobufCMessage *message)
{
    struct buffer packed = {0};
    message_pack(message, &packed);
    ProtobufCMessage *copy =
        protobuf_c_message_unpack(message->descriptor, NULL, packed.size, packed.data);
    buffer_free(&packed);
    return memory_require(copy);
}

void message_pack(const ProtobufCMessage *message, struct buffer *out)
{
    uint8_t *room = buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    out->size += protobuf_c_message_pack(message, room);
}

void message_set_string(char **field, struct bytes value)
{
    char *copy = string_copy(value);
    if (*field != protobuf_c_empty_string)
        free(*field);
    *field = copy;
}

void message_set_bytes(ProtobufCBinaryData *field, struct bytes value)
{
    uint8_t *copy = value.size > 0 ? (uint8_t *)string_copy(value) : NULL;
    free(field->data);
    *field = (ProtobufCBinaryData){value.size, copy};
}

void *message_grow(void *items, size_t count, size_t size)
{
    /* An unpacked field has no spare room, and some allocators copy on every realloc. */
    const size_t capacity = count == 0 ? 1 : (size_t)2 << (63 - __builtin_clzll(count));
    if (items && malloc_usable_size(items) / size >= capacity)
        return items;
    return memory_resize(items, capacity, size);
}
