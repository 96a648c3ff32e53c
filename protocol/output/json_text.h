/* Writing JSON. Every member and element is followed by a comma, which json_close() takes back. */
#pragma once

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

static inline void json_write_integer(struct buffer *out, struct bytes member, int64_t value)
{
    buffer_append(out, member);
    text_append_signed(out, value);
    buffer_append_byte(out, ',');
}
