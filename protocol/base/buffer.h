/* A growable run of owned bytes: reserve, fill, consume. A zeroed buffer is empty. */
#pragma once

#include "protocol/base/bytes.h"

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);
/* Drops `size` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t size);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
/* The contents as a C string, valid until the buffer changes. */
const char *buffer_string(struct buffer *buffer);

/* Makes room for `extra` bytes and returns it. The caller adds what it used to `size`. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!LIKELY(buffer->capacity - buffer->size >= extra && (extra > 0 || buffer->data)))
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

/* Ends a write into reserved room at `end`. */
static inline void buffer_commit(struct buffer *buffer, const uint8_t *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

static inline void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size > 0) {
        memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
        buffer->size += bytes.size;
    }
}

/* The same in more code, which is quicker for a few bytes. */
ALWAYS_INLINE void buffer_append_short(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size > 0)
        buffer_commit(buffer, bytes_copy(buffer_reserve(buffer, bytes.size), bytes));
}

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void buffer_assign(struct buffer *buffer, struct bytes bytes)
{
    buffer->size = 0;
    buffer_append(buffer, bytes);
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

static inline void buffer_swap(struct buffer *a, struct buffer *b)
{
    const struct buffer first = *a;
    *a = *b;
    *b = first;
}
