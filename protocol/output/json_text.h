/* Writing JSON. Every member and element is followed by a comma, which json_close() takes back. */
#pragma once

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

#define MEMBER(name) BYTES("\"" name "\":")

/* Appends a device's JSON on one line, or if it is not one valid value, as a string. Returns
 * whether it was valid. */
bool json_write_embedded(struct buffer *out, struct bytes json);

/* Turns the comma after the last member or element into `closer`, or adds that if there is none. */
static inline void json_close(struct buffer *out, char closer)
{
    out->size -= out->data[out->size - 1] == ',';
    buffer_append_byte(out, (uint8_t)closer);
}

static inline void json_write_key(struct buffer *out, struct bytes key)
{
    text_append_json(out, key);
    buffer_append_byte(out, ':');
}

/* Nothing, if `text` has no data. */
static inline void json_write_text(struct buffer *out, struct bytes member, struct bytes text)
{
    if (text.data) {
        buffer_append(out, member);
        text_append_json(out, text);
        buffer_append_byte(out, ',');
    }
}

#define JSON_NUMBER_ROOM (TEXT_NUMBER_ROOM + sizeof ".123,")

/* These two write into the member's size and JSON_NUMBER_ROOM, and return the end. */
ALWAYS_INLINE uint8_t *json_put_integer(uint8_t *at, struct bytes member, int64_t value)
{
    at = text_put_signed(bytes_copy(at, member), value);
    *at = ',';
    return at + 1;
}

/* With as many decimals as the nanoseconds need. */
ALWAYS_INLINE uint8_t *json_put_microseconds(uint8_t *at, struct bytes member, int64_t ns)
{
    const uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    const uint32_t rest = (uint32_t)(size % NS_PER_US);
    at = bytes_copy(at, member);
    *at = '-';
    at = text_put_unsigned(at + (ns < 0), size / NS_PER_US);
    if (rest != 0) {
        *at = '.';
        at = text_put_triple(at + 1, rest);
        while (at[-1] == '0')
            at--;
    }
    *at = ',';
    return at + 1;
}

ALWAYS_INLINE void json_write_integer(struct buffer *out, struct bytes member, int64_t value)
{
    buffer_commit(
        out, json_put_integer(buffer_reserve(out, member.size + JSON_NUMBER_ROOM), member, value));
}

ALWAYS_INLINE void json_write_microseconds(struct buffer *out, struct bytes member, int64_t ns)
{
    buffer_commit(out, json_put_microseconds(buffer_reserve(out, member.size + JSON_NUMBER_ROOM),
                                             member, ns));
}
