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

/* The top bits of those of eight bytes that would end a varint. The next two need one of them. */
static inline uint64_t varint_stops(uint64_t bytes)
{
    return ~(bytes | 0x7f7f7f7f7f7f7f7f);
}

static inline size_t varint_length(uint64_t stops)
{
    return (unsigned)__builtin_ctzll(stops) / 8 + 1;
}

static inline uint64_t varint_before(uint64_t bytes, uint64_t stops)
{
    return varint_gather(bytes & (stops ^ (stops - 1)));
}

/* Two registers, so that a caller's variables need no address. */
struct varint {
    const uint8_t *end; /* NULL if it is cut off or too long */
    uint64_t value;
};

struct varint scan_any_varint(const uint8_t *at, const uint8_t *end);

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
    const struct varint varint = scan_any_varint(at, end);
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
        const uint64_t stops = varint_stops(word);
        if (stops != 0) {
            *value = varint_before(word, stops);
            return at + varint_length(stops);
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

/* Reads the value at `at`, which follows the tag at the front of `input`. */
ALWAYS_INLINE bool scan_rest_of_field(struct bytes *input, const uint8_t *at, uint32_t tag,
                                      struct field *field)
{
    const uint8_t *const end = input->data + input->size;
    const enum wire_type type = (enum wire_type)(tag & 7);
    uint64_t value = 0;
    struct bytes bytes = {0};
    if (type == WIRE_VARINT) {
        at = scan_varint_at(at, end, &value);
    } else if (LIKELY(type == WIRE_BYTES)) {
        at = scan_sized_at(at, end, &bytes);
    } else if (type == WIRE_FIXED64 && end - at >= 8) {
        value = scan_fixed(at, 8);
        at += 8;
    } else if (type == WIRE_FIXED32 && end - at >= 4) {
        value = scan_fixed(at, 4);
        at += 4;
    } else {
        return false;
    }
    if (!at)
        return false;
    *field = (struct field){tag >> 3, type, value, bytes, bytes_between(input->data, at)};
    *input = bytes_between(at, end);
    return true;
}

ALWAYS_INLINE bool scan_field(struct bytes *input, struct field *field)
{
    if (input->size == 0)
        return false;
    uint64_t tag = 0;
    const uint8_t *at = scan_short_varint_at(input->data, input->data + input->size, &tag);
    return at && tag >= 8 && tag <= UINT32_MAX &&
           scan_rest_of_field(input, at, (uint32_t)tag, field);
}

/* A field that a reader of the per-packet path expects. */
struct usual_field {
    uint32_t number; /* below 2,048 */
    enum wire_type type;
};

/* Reads the next field only if it is the usual one. Where that is a constant, the compiler drops
 * most of the work, and any `switch` on the field's number too. So readers try their usual fields
 * in the usual order, and leave whatever else comes to scan_field(). */
ALWAYS_INLINE bool scan_usual(struct bytes *input, struct usual_field usual, struct field *field)
{
    const uint32_t tag = usual.number << 3 | usual.type;
    const size_t tag_size = tag < 0x80 ? 1 : 2;
    const uint64_t encoded = tag < 0x80 ? tag : (tag & 0x7f) | 0x80 | tag >> 7 << 8;
    return input->size > tag_size && scan_fixed(input->data, tag_size) == encoded &&
           scan_rest_of_field(input, input->data + tag_size, tag, field);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `usual` is being declared */
#define EACH_USUAL(usual, list)                                                                    \
    _Pragma("GCC unroll 16") for (const struct usual_field *usual = list;                          \
                                  usual < (list) + COUNT_OF(list); usual++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline double field_double(const struct field *field)
{
    double value = 0;
    memcpy(&value, &field->value, sizeof value);
    return value;
}

/* Reads on to the next field with this number. */
ALWAYS_INLINE bool scan_next(struct bytes *input, uint32_t number, struct field *field)
{
    while (scan_field(input, field))
        if (field->number == number)
            return true;
    return false;
}

/* The last field with this number, which is the one that counts. If there is none, the result is
 * all zeroes, so that `.number` tells whether it was found and its value is the default. */
struct field scan_find(struct bytes message, uint32_t number);

/* As scan_find() for every number below `count` at once. */
void scan_fields(struct bytes message, struct field *fields, size_t count);

bool scan_is_well_formed(struct bytes message);
