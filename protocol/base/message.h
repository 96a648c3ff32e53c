/* Building and changing protobuf-c messages on the heap, so that state can live in the very
 * messages that store it. Whatever these allocate is freed by MESSAGE_FREE. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/memory.h"

#include <protobuf-c/protobuf-c.h>

RETURNS_MEMORY ProtobufCMessage *message_new(const ProtobufCMessageDescriptor *descriptor);
RETURNS_MEMORY ProtobufCMessage *message_copy(const ProtobufCMessage *message);
void message_pack(const ProtobufCMessage *message, struct buffer *out);
void message_set_string(char **field, struct bytes value);
void message_set_bytes(ProtobufCBinaryData *field, struct bytes value);
/* Repeated fields record no capacity, so it is implied by their count. */
RETURNS_MEMORY void *message_grow(void *items, size_t count, size_t size);

static inline struct bytes message_bytes(ProtobufCBinaryData field)
{
    return (struct bytes){field.data, field.len};
}

/* Lends bytes to a message on the stack that is only going to be packed. */
static inline ProtobufCBinaryData message_borrow(struct bytes bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types and member names */
#define MESSAGE_NEW(type, prefix) ((type *)message_new(&prefix##__descriptor))
#define MESSAGE_COPY(type, message) ((type *)message_copy(&(message)->base))
#define MESSAGE_FREE(message) protobuf_c_message_free_unpacked((ProtobufCMessage *)(message), NULL)

#define MESSAGE_APPEND(message, field, value)                                                      \
    do {                                                                                           \
        (message)->field = message_grow((message)->field, (message)->n_##field,                    \
                                        sizeof(__typeof__(*(message)->field)));                    \
        (message)->field[(message)->n_##field] = (value);                                          \
        (message)->n_##field++;                                                                    \
    } while (0)

/* Closes the gap; what the element pointed to is the caller's to free. */
#define MESSAGE_REMOVE(message, field, at)                                                         \
    memmove(&(message)->field[at], &(message)->field[(at) + 1],                                    \
            (--(message)->n_##field - (at)) * sizeof(__typeof__(*(message)->field)))
/* NOLINTEND(bugprone-macro-parentheses) */
