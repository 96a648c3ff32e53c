/* The protobuf writer of the per-packet path. Everything appends to a buffer. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/wire/scanner.h"

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Writes into reserved room, of which it may use VARINT_MAX_BYTES, and returns the end. */
ALWAYS_INLINE uint8_t *encode_varint_at(uint8_t *at, uint64_t value)
{
    if (value < 0x80) {
        *at = (uint8_t)value;
        return at + 1;
    }
    uint64_t word = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
    word += 3 * (word & 0x0fffc0000fffc000);
    word += word & 0x3f803f803f803f80;
    if (value >> 56 != 0) {
        word = htole64(word | 0x8080808080808080);
        memcpy(at, &word, sizeof word);
        at[8] =
            (uint8_t)(value >> 56); /* its top bit says by itself whether a tenth byte follows */
        at[9] = 1;
        return at + 9 + (value >> 63);
    }
    const unsigned top = 63 ^ (unsigned)__builtin_clzll(word);
    word = htole64(word | (0x8080808080808080 & ((UINT64_C(1) << top) - 1)));
    memcpy(at, &word, sizeof word);
    return at + top / 8 + 1;
}

uint8_t *encode_any_varint_at(uint8_t *at, uint64_t value);

/* The same in less code, for tags and lengths, which are mostly short. */
ALWAYS_INLINE uint8_t *encode_short_varint_at(uint8_t *at, uint64_t value)
{
    if (LIKELY(value < 0x80)) {
        *at = (uint8_t)value;
        return at + 1;
    }
    if (!LIKELY(value < 0x4000))
        return encode_any_varint_at(at, value);
    at[0] = (uint8_t)(value | 0x80);
    at[1] = (uint8_t)(value >> 7);
    return at + 2;
}

ALWAYS_INLINE uint8_t *encode_tagged_at(uint8_t *at, uint32_t number, enum wire_type type,
                                        uint64_t value)
{
    at = encode_short_varint_at(at, (uint64_t)number << 3 | type);
    return type == WIRE_BYTES ? encode_short_varint_at(at, value) : encode_varint_at(at, value);
}

static inline uint64_t zigzag_encode(int64_t value)
{
    return (uint64_t)value << 1 ^ -((uint64_t)value >> 63);
}

static inline void encode_varint(struct buffer *out, uint64_t value)
{
    buffer_commit(out, encode_varint_at(buffer_reserve(out, VARINT_MAX_BYTES), value));
}

static inline void encode_tagged(struct buffer *out, uint32_t number, enum wire_type type,
                                 uint64_t value)
{
    buffer_commit(out,
                  encode_tagged_at(buffer_reserve(out, 2 * VARINT_MAX_BYTES), number, type, value));
}

static inline void encode_uint(struct buffer *out, uint32_t number, uint64_t value)
{
    encode_tagged(out, number, WIRE_VARINT, value);
}

static inline void encode_int(struct buffer *out, uint32_t number, int64_t value)
{
    encode_tagged(out, number, WIRE_VARINT, (uint64_t)value);
}

static inline void encode_bytes(struct buffer *out, uint32_t number, struct bytes value)
{
    encode_tagged(out, number, WIRE_BYTES, value.size);
    buffer_append(out, value);
}

/* Bare little-endian numbers of up to eight bytes, as in file and frame headers. */
void encode_fixed(struct buffer *out, uint64_t value, size_t size);
void encode_fixed64(struct buffer *out, uint32_t number, uint64_t value);
void encode_double(struct buffer *out, uint32_t number, double value);
/* Copies the fields of `message` except those in `numbers`, a list that ends with 0. */
void encode_without(struct buffer *out, struct bytes message, const uint32_t *numbers);

/* Opens a nested message and returns the mark that encode_end() needs. */
static inline size_t encode_begin(struct buffer *out, uint32_t number)
{
    encode_tagged(out, number, WIRE_BYTES, 0);
    return out->size;
}

uint8_t *encode_long_length_before(uint8_t *body, size_t size);

/* Writes the length of `body` in the one byte left before it, which is enough for most packets, or
 * else moves it up by less than VARINT_MAX_BYTES. Returns its end. */
static inline uint8_t *encode_length_before(uint8_t *body, size_t size)
{
    if (size >= 0x80)
        return encode_long_length_before(body, size);
    body[-1] = (uint8_t)size;
    return body + size;
}

static inline void encode_end(struct buffer *out, size_t mark)
{
    if (out->size - mark >= 0x80)
        buffer_reserve(out, VARINT_MAX_BYTES);
    buffer_commit(out, encode_length_before(out->data + mark, out->size - mark));
}
