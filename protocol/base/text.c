#include "protocol/base/text.h"

#include <ctype.h>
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

static inline uint64_t find_unplain(uint64_t word)
{
    return word_bytes_below(word, ' ') | word_bytes_equal(word, '"') |
           word_bytes_equal(word, '\\') | ((word | (word + EVERY_BYTE)) & EVERY_BYTE << 7);
}

/* How many bytes at the front are printable ASCII that JSON takes as it is. */
static inline size_t count_plain(struct bytes text)
{
    size_t count = 0;
    while (count + 8 <= text.size && find_unplain(word_load(text.data + count)) == 0)
        count += 8;
    if (count > 0 && count + 8 > text.size &&
        find_unplain(word_load(text.data + text.size - 8)) == 0)
        return text.size;
    while (count < text.size && find_unplain(EVERY_BYTE * text.data[count]) == 0)
        count++;
    return count;
}

static size_t printable_size(struct bytes text)
{
    const size_t size = text_character_size(text);
    const bool c0 = text.data[0] < 0x20 || text.data[0] == 0x7f;
    const bool c1 = size == 2 && text.data[0] == 0xc2 && text.data[1] < 0xa0;
    return c0 || c1 ? 0 : size;
}

struct bytes text_trim(struct bytes text)
{
    bytes_take(&text, bytes_start_with(text, BYTES("\xef\xbb\xbf")) ? 3 : 0);
    while (text.size > 0 && isspace(text.data[0]))
        bytes_take(&text, 1);
    while (text.size > 0 && isspace(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool text_is_printable(struct bytes text)
{
    bytes_take(&text, count_plain(text));
    while (text.size > 0)
        if (bytes_take(&text, printable_size(text)).size == 0)
            return false;
    return true;
}

void text_append_printable(struct buffer *out, struct bytes text)
{
    while (text.size > 0) {
        const size_t plain = count_plain(text);
        const size_t size = plain > 0 ? plain : printable_size(text);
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
        buffer_append(out, bytes_take(&text, count_plain(text)));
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

/* The eight decimal digits of `value`, one in each byte, the first lowest. Each step halves every
 * group of digits at once, dividing by a multiplication. */
static inline uint64_t spread_digits(uint32_t value)
{
    const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static inline uint8_t *put_digits(uint8_t *at, uint32_t value, bool is_padded)
{
    const uint64_t digits = spread_digits(value);
    const unsigned zeroes =
        is_padded ? 0 : (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    const uint64_t text = htole64((digits + EVERY_BYTE * '0') >> 8 * zeroes);
    memcpy(at, &text, sizeof text);
    return at + sizeof text - zeroes;
}

/* Every JSON event holds several long numbers, and printf would be most of its cost. */
void text_append_unsigned(struct buffer *out, uint64_t value)
{
    const uint64_t group = 100000000;
    uint8_t *at = buffer_reserve(out, 3 * sizeof value);
    if (value >= group * group)
        at = put_digits(at, (uint32_t)(value / group / group), false);
    if (value >= group)
        at = put_digits(at, (uint32_t)(value / group % group), value >= group * group);
    buffer_commit(out, put_digits(at, (uint32_t)(value % group), value >= group));
}

void text_append_padded(struct buffer *out, uint64_t value, size_t width, char padding)
{
    size_t digits = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    for (; digits < width; digits++)
        buffer_append_byte(out, (uint8_t)padding);
    text_append_unsigned(out, value);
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
