#include "protocol/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char hex_digits[] = "0123456789abcdef";

size_t text_character_size(struct bytes text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t lead = text.data[0];
    if (lead < 0x80)
        return 1;
    const size_t size = lead >= 0xf8   ? 0
                        : lead >= 0xf0 ? 4
                        : lead >= 0xe0 ? 3
                        : lead >= 0xc0 ? 2
                                       : 0;
    if (size == 0 || size > text.size)
        return 0;
    uint32_t code = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text.data[i] & 0x3fU);
    }
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

static size_t printable_size(struct bytes text)
{
    const size_t size = text_character_size(text);
    const bool c0 = text.data[0] < 0x20 || text.data[0] == 0x7f;
    const bool c1 = size == 2 && text.data[0] == 0xc2 && text.data[1] < 0xa0;
    return c0 || c1 ? 0 : size;
}

bool text_is_printable(struct bytes text)
{
    while (text.size > 0)
        if (bytes_take(&text, printable_size(text)).size == 0)
            return false;
    return true;
}

void text_append_printable(struct buffer *out, struct bytes text)
{
    while (text.size > 0) {
        const size_t size = printable_size(text);
        if (size > 0) {
            buffer_append(out, bytes_take(&text, size));
        } else {
            buffer_append(out, BYTES("\\x"));
            text_append_hex(out, bytes_take(&text, 1));
        }
    }
}

static void append_json_character(struct buffer *out, struct bytes *text)
{
    const size_t size = text_character_size(*text);
    const struct bytes character = bytes_take(text, MAX(size, 1));
    if (size != 1) {
        buffer_append(out, size == 0 ? BYTES("\\ufffd") : character);
    } else if (character.data[0] == '\n') {
        buffer_append(out, BYTES("\\n"));
    } else if (character.data[0] == '"' || character.data[0] == '\\') {
        buffer_append_byte(out, '\\');
        buffer_append(out, character);
    } else {
        buffer_append(out, BYTES("\\u00"));
        text_append_hex(out, character);
    }
}

void text_append_json(struct buffer *out, struct bytes text)
{
    buffer_append_byte(out, '"');
    while (text.size > 0) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= 0x20 && text.data[plain] < 0x7f &&
               text.data[plain] != '"' && text.data[plain] != '\\')
            plain++;
        buffer_append(out, bytes_take(&text, plain));
        if (text.size > 0)
            append_json_character(out, &text);
    }
    buffer_append_byte(out, '"');
}

void text_append_hex(struct buffer *out, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++) {
        buffer_append_byte(out, (uint8_t)hex_digits[bytes.data[i] >> 4]);
        buffer_append_byte(out, (uint8_t)hex_digits[bytes.data[i] & 15]);
    }
}

/* Every JSON event holds several long numbers, and printf would be most of its cost. */
void text_append_unsigned(struct buffer *out, uint64_t value)
{
    uint8_t digits[20];
    uint8_t *const end = digits + sizeof digits;
    uint8_t *first = end;
    for (; value >= 100; value /= 100) {
        const uint8_t pair = (uint8_t)(value % 100);
        *--first = (uint8_t)('0' + pair % 10);
        *--first = (uint8_t)('0' + pair / 10);
    }
    *--first = (uint8_t)('0' + value % 10);
    if (value >= 10)
        *--first = (uint8_t)('0' + value / 10);
    buffer_append(out, bytes_between(first, end));
}

void text_append_signed(struct buffer *out, int64_t value)
{
    if (value < 0)
        buffer_append_byte(out, '-');
    text_append_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void text_append_json_real(struct buffer *out, double value)
{
    if (!isfinite(value)) {
        text_append_json(out, bytes_of(isnan(value) ? "NaN"
                                       : value > 0  ? "Infinity"
                                                    : "-Infinity"));
    } else if (is_exact_integer(value)) {
        text_append_signed(out, (int64_t)value);
    } else {
        char text[32];
        (void)snprintf(text, sizeof text, "%.15g", value);
        if (strtod(text, NULL) != value)
            (void)snprintf(text, sizeof text, "%.17g", value);
        buffer_append(out, bytes_of(text));
    }
}

bool text_parse_signed(struct bytes text, int64_t *value)
{
    const bool negative = bytes_start_with(text, BYTES("-"));
    bytes_take(&text, negative);
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        const int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, negative ? -digit : digit, value))
            return false;
    }
    return text.size > 0;
}

bool text_parse_hex(struct bytes text, uint8_t *bytes, size_t size)
{
    if (text.size != 2 * size)
        return false;
    memset(bytes, 0, size);
    for (size_t i = 0; i < text.size; i++) {
        const char *digit = text.data[i] ? strchr(hex_digits, text.data[i]) : NULL;
        if (!digit)
            return false;
        bytes[i / 2] = (uint8_t)(bytes[i / 2] << 4 | (digit - hex_digits));
    }
    return true;
}
