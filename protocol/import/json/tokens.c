#include "protocol/import/json/tokens.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/import/json/numbers.h"

#include <ctype.h>

#define LONGEST_ESCAPE 12 /* a surrogate pair */
#define REPLACEMENT_CHARACTER 0xfffd

/* The readers take the position and return the next, or NULL: with a fault, or for want of input.
 */
struct reader {
    struct tokens *tokens;
    const uint8_t *end;
};

static const uint8_t *refuse(const struct reader *reader, const char *fault)
{
    reader->tokens->fault = fault;
    return NULL;
}

static const uint8_t *refuse_at(const struct reader *reader, enum limit limit, const char *fault)
{
    reader->tokens->limit = limit;
    return refuse(reader, fault);
}

static inline void add(const struct reader *reader, enum token_type type, struct bytes text)
{
    ARRAY_PUSH(reader->tokens->list, (struct token){text, type, 1});
}

static inline const uint8_t *skip_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && is_json_space(*at))
        at++;
    return at < end ? at : NULL;
}

static inline const uint8_t *find_quote_or_backslash(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= 8; at += 8) {
        const uint64_t word = word_load(at);
        const uint64_t found = word_bytes_equal(word, '"') | word_bytes_equal(word, '\\');
        if (found != 0)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

static bool take_code_unit(struct bytes *input, uint32_t *unit)
{
    uint64_t value = 0;
    if (input->size < 6 || !bytes_start_with(*input, BYTES("\\u")) ||
        !number_hexadecimal((struct bytes){input->data + 2, 4}, &value))
        return false;
    *unit = (uint32_t)value;
    bytes_take(input, 6);
    return true;
}

static void append_character(struct buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append_byte(out, (uint8_t)(leads[more] | code >> 6 * more));
    for (int i = more - 1; i >= 0; i--)
        buffer_append_byte(out, (uint8_t)(0x80 | (code >> 6 * i & 0x3f)));
}

/* A backslash that escapes nothing, as in a Windows path, stands for itself. */
static void unescape_one(struct bytes *input, struct buffer *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, input->data[1], sizeof letters - 1);
    uint32_t code = 0;
    if (!take_code_unit(input, &code)) {
        buffer_append_byte(out, (uint8_t)(letter ? meanings[letter - letters] : '\\'));
        bytes_take(input, letter ? 2 : 1);
        return;
    }
    struct bytes rest = *input;
    uint32_t low = 0;
    if (code >> 10 == 0xd800 >> 10 && take_code_unit(&rest, &low) && low >> 10 == 0xdc00 >> 10) {
        code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
        *input = rest;
    }
    append_character(out, code >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : code);
}

bool tokens_unescape(struct bytes *input, struct buffer *out)
{
    while (input->size > 0) {
        const uint8_t *stop = find_quote_or_backslash(input->data, input->data + input->size);
        buffer_append(out, bytes_take(input, (size_t)(stop - input->data)));
        if (input->size > 0 && *stop == '"') {
            bytes_take(input, 1);
            return true;
        }
        if (input->size < LONGEST_ESCAPE && !memchr(stop, '"', input->size))
            return false;
        unescape_one(input, out);
    }
    return false;
}

/* Unescaping never lengthens, so with room for all the input, earlier strings stay in place. */
static const uint8_t *read_escaped(const struct reader *reader, const uint8_t *at)
{
    struct buffer *out = &reader->tokens->unescaped;
    struct bytes rest = bytes_between(at, reader->end);
    const uint8_t *start = buffer_reserve(out, rest.size);
    if (!tokens_unescape(&rest, out))
        return NULL;
    add(reader, TOKEN_STRING, bytes_between(start, out->data + out->size));
    return rest.data;
}

static inline const uint8_t *read_string(const struct reader *reader, const uint8_t *quote)
{
    const uint8_t *stop = find_quote_or_backslash(quote + 1, reader->end);
    if (stop == reader->end || *stop != '"')
        return stop == reader->end ? NULL : read_escaped(reader, quote + 1);
    add(reader, TOKEN_STRING, bytes_between(quote + 1, stop));
    return stop + 1;
}

static inline const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= 8; at += 8) {
        const uint64_t values = word_load(at) ^ EVERY_BYTE * '0';
        const uint64_t others = (values | (values + EVERY_BYTE * (0x80 - 10))) & EVERY_BYTE << 7;
        if (others != 0)
            return at + __builtin_ctzll(others) / 8;
    }
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static const uint8_t *read_word(const struct reader *reader, const uint8_t *start)
{
    const uint8_t *at = skip_digits(start, reader->end);
    if (at > start && at < reader->end && *at == '.')
        at = skip_digits(at + 1, reader->end);
    if (at > start && at < reader->end && (*at == ',' || *at == '}' || *at == ']' || *at <= ' ')) {
        add(reader, TOKEN_NUMBER, bytes_between(start, at));
        return at;
    }
    while (at < reader->end && (isalnum(*at) || *at == '.' || *at == '-' || *at == '+'))
        at++;
    if (at == reader->end)
        return NULL;
    const struct bytes word = bytes_between(start, at);
    if (number_is_valid(word))
        add(reader, TOKEN_NUMBER, word);
    else if (bytes_equal(word, BYTES("true")) || bytes_equal(word, BYTES("false")))
        add(reader, *start == 't' ? TOKEN_TRUE : TOKEN_FALSE, word);
    else if (bytes_equal(word, BYTES("null")))
        add(reader, TOKEN_NULL, word);
    else
        return refuse(reader, word.size > 0 ? "a value is neither a number nor in quotes"
                                            : "a value is missing");
    return at;
}

/* Returns where its value starts. */
static inline const uint8_t *read_key(const struct reader *reader, const uint8_t *at)
{
    if (*at != '"')
        return refuse(reader, "a key in quotes is missing");
    at = read_string(reader, at);
    at = at ? skip_space(at, reader->end) : NULL;
    if (at && *at != ':')
        return refuse(reader, "a colon is missing after a key");
    return at ? skip_space(at + 1, reader->end) : NULL;
}

/* NOLINTBEGIN(misc-no-recursion): at most MAX_NESTING deep */
static const uint8_t *read_container(const struct reader *reader, const uint8_t *start, int depth);

static inline const uint8_t *read_value(const struct reader *reader, const uint8_t *at, int depth)
{
    if (*at == '"')
        return read_string(reader, at);
    return *at == '{' || *at == '[' ? read_container(reader, at, depth + 1) : read_word(reader, at);
}

static const uint8_t *read_container(const struct reader *reader, const uint8_t *start, int depth)
{
    struct tokens *tokens = reader->tokens;
    const bool is_object = *start == '{';
    const uint8_t closer = is_object ? '}' : ']';
    const size_t index = tokens->list.count;
    if (depth > MAX_NESTING)
        return refuse_at(reader, LIMIT_NESTING, "max_nesting: a value nests too deeply");
    add(reader, is_object ? TOKEN_OBJECT : TOKEN_ARRAY, (struct bytes){0});
    const uint8_t *at = skip_space(start + 1, reader->end);
    while (at && *at != closer) {
        if (tokens->list.count >= MAX_JSON_TOKENS)
            return refuse_at(reader, LIMIT_JSON_TOKENS,
                             "max_json_tokens: a value has too many parts");
        at = is_object ? read_key(reader, at) : at;
        at = at ? read_value(reader, at, depth) : NULL;
        at = at ? skip_space(at, reader->end) : NULL;
        if (at && *at == ',')
            at = skip_space(at + 1, reader->end);
        else if (at && *at != closer)
            return refuse(reader, "a comma, a quote or a closing bracket is missing");
    }
    if (!at)
        return NULL;
    tokens->list.items[index].text = bytes_between(start, at + 1);
    tokens->list.items[index].span = (uint32_t)(tokens->list.count - index);
    return at + 1;
}

void token_write(const struct token *token, struct buffer *out)
{
    if (token->type == TOKEN_STRING) {
        text_append_json(out, token->text);
    } else if (token->type == TOKEN_NUMBER && !number_is_standard(token->text)) {
        double value = 0;
        number_real(token->text, &value);
        text_append_json_real(out, value);
    } else if (token->type == TOKEN_OBJECT || token->type == TOKEN_ARRAY) {
        const bool is_object = token->type == TOKEN_OBJECT;
        size_t count = 0;
        buffer_append_byte(out, is_object ? '{' : '[');
        for (const struct token *part = token + 1; part < token + token->span; part += part->span) {
            if (count++ > 0)
                buffer_append_byte(out, is_object && count % 2 == 0 ? ':' : ',');
            token_write(part, out);
        }
        buffer_append_byte(out, is_object ? '}' : ']');
    } else {
        buffer_append(out, token->text);
    }
}
/* NOLINTEND(misc-no-recursion) */

enum verdict tokens_read(struct tokens *tokens, struct bytes *input)
{
    if (input->size == 0)
        return READ_SHORT;
    const struct reader reader = {tokens, input->data + MIN(input->size, MAX_PACKET_BYTES)};
    tokens->list.count = 0;
    tokens->unescaped.size = 0;
    tokens->fault = NULL;
    tokens->limit = LIMIT_NONE;
    const uint8_t *at = skip_space(input->data, reader.end);
    at = at ? read_value(&reader, at, 0) : NULL;
    if (at) {
        bytes_take(input, (size_t)(at - input->data));
        return READ_WHOLE;
    }
    if (!tokens->fault && input->size >= MAX_PACKET_BYTES)
        refuse_at(&reader, LIMIT_PACKET_BYTES, "max_packet_bytes: a value is larger than 64 MiB");
    return tokens->fault ? READ_BAD : READ_SHORT;
}

void json_tokens_free(struct tokens *tokens)
{
    ARRAY_FREE(tokens->list);
    buffer_free(&tokens->unescaped);
}

size_t tokens_memory(const struct tokens *tokens)
{
    return tokens->list.capacity * sizeof(struct token) + tokens->unescaped.capacity;
}

const struct token *token_member(const struct token *object, const char *key)
{
    const struct token *value = NULL;
    EACH_MEMBER (member, object)
        if (bytes_equal(member->text, bytes_of(key)))
            value = member + 1;
    return value;
}
