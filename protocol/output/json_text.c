#include "protocol/output/json_text.h"

#include "protocol/base/limits.h"

#include <ctype.h>

static void skip_space(struct bytes *json)
{
    while (json->size > 0 && json->data[0] != 0 && strchr(" \t\r\n", json->data[0]))
        bytes_take(json, 1);
}

static bool copy_literal(struct buffer *out, struct bytes *json, struct bytes literal)
{
    const bool is_there = bytes_start_with(*json, literal);
    if (is_there)
        buffer_append(out, bytes_take(json, literal.size));
    return is_there;
}

static bool copy_mark(struct buffer *out, struct bytes *json, struct bytes mark)
{
    skip_space(json);
    return copy_literal(out, json, mark);
}

static bool copy_digits(struct buffer *out, struct bytes *json)
{
    size_t size = 0;
    while (size < json->size && isdigit(json->data[size]))
        size++;
    buffer_append(out, bytes_take(json, size));
    return size > 0;
}

static bool copy_number(struct buffer *out, struct bytes *json)
{
    copy_literal(out, json, BYTES("-"));
    if (!(copy_literal(out, json, BYTES("0")) || copy_digits(out, json)) ||
        (copy_literal(out, json, BYTES(".")) && !copy_digits(out, json)))
        return false;
    if (!copy_literal(out, json, BYTES("e")) && !copy_literal(out, json, BYTES("E")))
        return true;
    if (!copy_literal(out, json, BYTES("-")))
        copy_literal(out, json, BYTES("+"));
    return copy_digits(out, json);
}

/* The UTF-16 unit of a "\uXXXX" at the front, or -1. */
static int32_t unit_at(struct bytes json)
{
    if (json.size < 6 || !bytes_start_with(json, BYTES("\\u")))
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < 6; i++) {
        if (!isxdigit(json.data[i]))
            return -1;
        unit = unit << 4 |
               (isdigit(json.data[i]) ? json.data[i] - '0' : tolower(json.data[i]) - 'a' + 10);
    }
    return unit;
}

/* Perfetto refuses a whole file for one escaped surrogate, so those are spelled out. */
static bool copy_escape(struct buffer *out, struct bytes *json)
{
    const int32_t unit = unit_at(*json);
    if (unit < 0 && (json->size < 2 || json->data[1] == 0 || !strchr("\"\\/bfnrt", json->data[1])))
        return false;
    const struct bytes escape = bytes_take(json, unit < 0 ? 2 : 6);
    const int32_t low = unit_at(*json);
    if (unit < 0xd800 || unit >= 0xe000) {
        buffer_append(out, escape);
    } else if (unit >= 0xdc00 || low < 0xdc00 || low >= 0xe000) {
        buffer_append(out, BYTES("\\ufffd"));
    } else {
        const int32_t code = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
        bytes_take(json, 6);
        buffer_append_byte(out, (uint8_t)(0xf0 | code >> 18));
        for (int shift = 12; shift >= 0; shift -= 6)
            buffer_append_byte(out, (uint8_t)(0x80 | (code >> shift & 0x3f)));
    }
    return true;
}

static bool copy_string(struct buffer *out, struct bytes *json)
{
    if (!copy_mark(out, json, BYTES("\"")))
        return false;
    while (json->size > 0 && json->data[0] != '"') {
        const size_t size = json->data[0] < ' ' ? 0 : text_character_size(*json);
        if (json->data[0] != '\\' && size > 0)
            buffer_append(out, bytes_take(json, size));
        else if (size == 0 || !copy_escape(out, json))
            return false;
    }
    return copy_literal(out, json, BYTES("\""));
}

/* NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING */
static bool copy_value(struct buffer *out, struct bytes *json, int depth)
{
    const bool is_object = copy_mark(out, json, BYTES("{"));
    if (!is_object && !copy_literal(out, json, BYTES("[")))
        return bytes_start_with(*json, BYTES("\""))
                   ? copy_string(out, json)
                   : copy_literal(out, json, BYTES("true")) ||
                         copy_literal(out, json, BYTES("false")) ||
                         copy_literal(out, json, BYTES("null")) || copy_number(out, json);
    const struct bytes closer = is_object ? BYTES("}") : BYTES("]");
    if (copy_mark(out, json, closer))
        return true;
    do {
        if (depth == MAX_NESTING ||
            (is_object && !(copy_string(out, json) && copy_mark(out, json, BYTES(":")))) ||
            !copy_value(out, json, depth + 1))
            return false;
    } while (copy_mark(out, json, BYTES(",")));
    return copy_mark(out, json, closer);
}

bool json_write_embedded(struct buffer *out, struct bytes json)
{
    const size_t start = out->size;
    struct bytes rest = json;
    const bool is_value = copy_value(out, &rest, 0);
    skip_space(&rest);
    if (is_value && rest.size == 0)
        return true;
    out->size = start;
    text_append_json(out, json);
    return false;
}
