/* The protobuf reader of the per-packet path. It allocates nothing, and what it returns points into
 * its input. Reading consumes the front of a `struct bytes`; a failed read leaves it unchanged, so
 * a message is well formed if nothing is left when scan_field() first returns false. */
#pragma once

#include "protocol/base/bytes.h"

#include <endian.h>

#define VARINT_MAX_BYTES ((size_t)10)

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5
};

struct field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     /* zero for WIRE_BYTES */
    struct bytes bytes; /* empty, with no data, for the other types */
    struct bytes whole; /* tag and value as they were encoded */
};

static inline uint64_t scan_fixed(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return le64toh(value);
}

/* Packs the low seven bits of eight bytes together, in three steps rather than eight. */
static inline uint64_t varint_gather(uint64_t bytes)
{
    bytes &= 0x7f7f7f7f7f7f7f7f;
    bytes -= (bytes & 0xff00ff00ff00ff00) >> 1;
    bytes -= 3 * ((bytes & 0xffff0000ffff0000) >> 2);
    return (uint32_t)bytes | (bytes >> 32) << 28;
}

/* Two registers, so that a caller's variables need no address. */
struct varint {
    const uint8_t *end; /* NULL if it is cut off or too long */
    uint64_t value;
};

struct varint scan_varint_bytewise(const uint8_t *at, const uint8_t *end);

/* Returns the end of the varint at `at`, or NULL. For tags and lengths, which are mostly short. */
ALWAYS_INLINE const uint8_t *scan_short_varint_at(const uint8_t *at, const uint8_t *end,
                                                  uint64_t *value)
{
    if (LIKELY(at < end && *at < 0x80)) {
        *value = *at;
        return at + 1;
    }
    if (LIKELY(end - at >= 2 && at[1] < 0x80)) {
        *value = at[0] + ((uint64_t)at[1] << 7) - 0x80;
        return at + 2;
    }
    const struct varint varint = scan_varint_bytewise(at, end);
    *value = varint.value;
    return varint.end;
}

/* The same for times and uuids, which are read as a word where there is room for that. */
ALWAYS_INLINE const uint8_t *scan_varint_at(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
    if (at < end && *at < 0x80) {
        *value = *at;
        return at + 1;
    }
    if (end - at >= 8) {
        const uint64_t word = word_load(at);
        const uint64_t stops = ~(word | 0x7f7f7f7f7f7f7f7f);
        if (stops != 0) {
            *value = varint_gather(word & (stops ^ (stops - 1)));
            return at + (unsigned)__builtin_ctzll(stops) / 8 + 1;
        }
        if (end - at >= 10 && (at[8] & at[9]) < 0x80) { /* no branch on a random top bit */
            const uint64_t has_tenth = at[8] >> 7;
            *value =
                varint_gather(word) | (uint64_t)(at[8] & 0x7f) << 56 | (at[9] & has_tenth) << 63;
            return at + 9 + has_tenth;
        }
    }
    return scan_short_varint_at(at, end, value);
}

ALWAYS_INLINE bool scan_varint(struct bytes *input, uint64_t *value)
{
    if (input->size == 0)
        return false;
    const uint8_t *const end = input->data + input->size;
    uint64_t result = 0;
    const uint8_t *next = scan_varint_at(input->data, end, &result);
    if (!next)
        return false;
    *value = result;
    *input = bytes_between(next, end);
    return true;
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Reads a size and as many bytes. Returns their end, or NULL. */
ALWAYS_INLINE const uint8_t *scan_sized_at(const uint8_t *at, const uint8_t *end,
                                           struct bytes *bytes)
{
    uint64_t size = 0;
    at = scan_short_varint_at(at, end, &size);
    if (!at || size > (size_t)(end - at))
        return NULL;
    *bytes = (struct bytes){at, size};
    return at + size;
}

static inline bool scan_sized(struct bytes *input, struct bytes *bytes)
{
    const uint8_t *next =
        input->size > 0 ? scan_sized_at(input->data, input->data + input->size, bytes) : NULL;
    if (next)
        bytes_take(input, (size_t)(next - input->data));
    return next != NULL;
}

/* Returns the end of the value at `at`, or NULL. */
ALWAYS_INLINE const uint8_t *scan_value_at(const uint8_t *at, const uint8_t *end,
                                           struct field *field)
{
    if (field->type == WIRE_VARINT)
        return scan_varint_at(at, end, &field->value);
    if (LIKELY(field->type == WIRE_BYTES))
        return scan_sized_at(at, end, &field->bytes);
    if (field->type == WIRE_FIXED64 && end - at >= 8) {
        field->value = scan_fixed(at, 8);
        return at + 8;
    }
    if (field->type != WIRE_FIXED32 || end - at < 4)
        return NULL;
    field->value = scan_fixed(at, 4);
    return at + 4;
}

ALWAYS_INLINE bool scan_field(struct bytes *input, struct field *field)
{
    if (input->size < 2)
        return false;
    const uint8_t *const start = input->data;
    const uint8_t *const end = start + input->size;
    const uint64_t pair = scan_fixed(start, 2);
    if ((pair & 0x8087) == 0) { /* half of all fields are a short tag and a small number */
        if ((pair & 0xff) == 0)
            return false;
        *field = (struct field){(pair & 0xff) >> 3, WIRE_VARINT, pair >> 8, {0}, {start, 2}};
        *input = (struct bytes){start + 2, input->size - 2};
        return true;
    }
    uint64_t tag = 0;
    const uint8_t *at = scan_short_varint_at(start, end, &tag);
    if (!at || tag < 8 || tag > UINT32_MAX)
        return false;
    struct field read = {(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), 0, {0}, {0}};
    at = scan_value_at(at, end, &read);
    if (!at)
        return false;
    *field =
        (struct field){read.number, read.type, read.value, read.bytes, bytes_between(start, at)};
    *input = bytes_between(at, end);
    return true;
}

static inline double field_double(const struct field *field)
{
    double value = 0;
    memcpy(&value, &field->value, sizeof value);
    return value;
}

/* Reads on to the next field with this number. */
bool scan_next(struct bytes *input, uint32_t number, struct field *field);

/* The last field with this number, which is the one that counts. If there is none, the result is
 * all zeroes, so that `.number` tells whether it was found and its value is the default. */
struct field scan_find(struct bytes message, uint32_t number);

/* As scan_find() for every number below `count` at once. */
void scan_fields(struct bytes message, struct field *fields, size_t count);

bool scan_is_well_formed(struct bytes message);
