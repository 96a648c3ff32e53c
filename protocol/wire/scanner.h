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
    bytes = (bytes & 0x007f007f007f007f) | (bytes & 0x7f007f007f007f00) >> 1;
    bytes = (bytes & 0x00003fff00003fff) | (bytes & 0x3fff00003fff0000) >> 2;
    return (bytes & 0x000000000fffffff) | (bytes & 0x0fffffff00000000) >> 4;
}

/* Returns the end of the varint at `at`, or NULL. Times and uuids are long, so a varint of up to
 * eight bytes is read as one word where there is room for that. */
__attribute__((always_inline)) static inline const uint8_t *
scan_varint_at(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
    if (at < end && *at < 0x80) {
        *value = *at;
        return at + 1;
    }
    uint64_t result = 0;
    unsigned shift = 0;
    if (end - at >= 8) {
        const uint64_t word = scan_fixed(at, 8);
        const uint64_t stops = ~word & 0x8080808080808080;
        if (stops != 0) {
            *value = varint_gather(word & (stops ^ (stops - 1)));
            return at + (unsigned)__builtin_ctzll(stops) / 8 + 1;
        }
        result = varint_gather(word);
        if (end - at >= 10 && (at[8] & at[9]) < 0x80) { /* no branch on a random top bit */
            const uint64_t has_tenth = at[8] >> 7;
            *value = result | (uint64_t)(at[8] & 0x7f) << 56 | (at[9] & has_tenth) << 63;
            return at + 9 + has_tenth;
        }
        shift = 56;
        at += 8;
    }
    for (; at < end && shift < 64; shift += 7) {
        const uint8_t byte = *at++;
        result |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = result;
            return at;
        }
    }
    return NULL;
}

__attribute__((always_inline)) static inline bool scan_varint(struct bytes *input, uint64_t *value)
{
    if (input->size == 0)
        return false;
    const uint8_t *const end = input->data + input->size;
    const uint8_t *next = scan_varint_at(input->data, end, value);
    if (next)
        *input = bytes_between(next, end);
    return next != NULL;
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

__attribute__((always_inline)) static inline bool scan_field(struct bytes *input,
                                                             struct field *field)
{
    if (input->size == 0)
        return false;
    const uint8_t *const end = input->data + input->size;
    uint64_t tag = 0;
    uint64_t value = 0;
    const uint8_t *at = scan_varint_at(input->data, end, &tag);
    if (!at || tag < 8 || tag > UINT32_MAX)
        return false;
    field->bytes = (struct bytes){0};
    if ((tag & 7) == WIRE_VARINT) {
        at = scan_varint_at(at, end, &value);
        if (!at)
            return false;
    } else if ((tag & 7) == WIRE_BYTES) {
        at = scan_varint_at(at, end, &value);
        if (!at || value > (size_t)(end - at))
            return false;
        field->bytes = (struct bytes){at, value};
        at += value;
        value = 0;
    } else if ((tag & 7) == WIRE_FIXED64 && end - at >= 8) {
        value = scan_fixed(at, 8);
        at += 8;
    } else if ((tag & 7) == WIRE_FIXED32 && end - at >= 4) {
        value = scan_fixed(at, 4);
        at += 4;
    } else {
        return false;
    }
    field->number = (uint32_t)(tag >> 3);
    field->type = (enum wire_type)(tag & 7);
    field->value = value;
    field->whole = bytes_between(input->data, at);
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
