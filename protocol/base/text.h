/* Writing a device's text so that it stays text, and reading and writing numbers. */
#pragma once

#include "protocol/base/buffer.h"

#include <math.h>

/* The length of the valid UTF-8 character at the front of `text`, or 0. */
size_t text_character_size(struct bytes text);
/* Valid UTF-8 with no control characters. */
bool text_is_printable(struct bytes text);
/* Without the white space around it, or the byte order mark that an editor may have put first. */
struct bytes text_trim(struct bytes text);

/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void text_append_json(struct buffer *out, struct bytes text);
/* For terminals and logs: control characters and bytes that are not UTF-8 become \xNN. */
void text_append_printable(struct buffer *out, struct bytes text);
void text_append_hex(struct buffer *out, struct bytes bytes);
/* With `padding` before it, up to `width` bytes. */
void text_append_padded(struct buffer *out, uint64_t value, size_t width, char padding);
/* A JSON number that reads back exactly; NaN and the infinities become strings. */
void text_append_json_real(struct buffer *out, double value);

/* The text_put functions write into this much reserved room, and return the end. */
#define TEXT_NUMBER_ROOM ((size_t)24)

extern const char text_triples[1000][4];

/* Exactly three digits. */
static inline uint8_t *text_put_triple(uint8_t *at, uint32_t value)
{
    memcpy(at, text_triples[value], sizeof *text_triples);
    return at + 3;
}

uint8_t *text_put_unsigned(uint8_t *at, uint64_t value);

static inline uint8_t *text_put_signed(uint8_t *at, int64_t value)
{
    *at = '-';
    return value < 0 ? text_put_unsigned(at + 1, -(uint64_t)value)
                     : text_put_unsigned(at, (uint64_t)value);
}

static inline void text_append_unsigned(struct buffer *out, uint64_t value)
{
    buffer_commit(out, text_put_unsigned(buffer_reserve(out, TEXT_NUMBER_ROOM), value));
}

static inline void text_append_signed(struct buffer *out, int64_t value)
{
    buffer_commit(out, text_put_signed(buffer_reserve(out, TEXT_NUMBER_ROOM), value));
}

/* Whether it is whole, and so small that a double holds its neighbours too. */
static inline bool is_exact_integer(double value)
{
    return fabs(value) < 0x1p53 && value == (double)(int64_t)value;
}

/* All of `text` must be a decimal integer that fits. */
bool text_parse_signed(struct bytes text, int64_t *value);
/* `text` must be exactly `size` bytes in lower-case hexadecimal. */
bool text_parse_hex(struct bytes text, uint8_t *bytes, size_t size);
