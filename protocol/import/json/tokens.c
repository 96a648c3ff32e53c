#include "protocol/import/json/tokens.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/base/vector.h"
#include "protocol/import/json/numbers.h"

#include <ctype.h>

#define LONGEST_ESCAPE 12 /* a surrogate pair */
#define FIRST_TOKENS 32
#define REPLACEMENT_CHARACTER 0xfffd

/* The readers take the position and return the next, or NULL: with a fault, or for want of input.
 * All but the rare ones are inline, so that this stays in registers. */
struct reader {
    struct tokens *tokens;
    const uint8_t *end;
    struct token *next; /* in the list, whose count is set at the end */
    struct token *full; /* there is room for a key and a value before this */
    size_t open;        /* the innermost open container, whose span holds the one around it */
    int depth;
    uint8_t closer; /* of that container, or 0 */
};

static const uint8_t *refuse(struct tokens *tokens, const char *fault)
{
    tokens->fault = fault;
    return NULL;
}

static const uint8_t *refuse_at(struct tokens *tokens, enum limit limit, const char *fault)
{
    tokens->limit = limit;
    tokens->fault = fault;
    return NULL;
}

ALWAYS_INLINE const uint8_t *skip_space(const uint8_t *at, const uint8_t *end)
{
    if (LIKELY(at != end && *at > ' '))
        return at;
    while (at < end && is_json_space(*at))
        at++;
    return at < end ? at : NULL;
}

ALWAYS_INLINE const uint8_t *find_quote_or_backslash(const uint8_t *at, const uint8_t *end)
{
    for (; LIKELY(end - at >= (ptrdiff_t)sizeof(byte_vector)); at += sizeof(byte_vector)) {
        const byte_vector bytes = vector_load(at);
        const byte_vector found = (byte_vector)((bytes == '"') | (bytes == '\\'));
        if (!vector_is_zero(found))
            return at + vector_first(found);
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
static const uint8_t *read_escaped(struct buffer *out, struct bytes rest, struct token *token)
{
    const uint8_t *start = buffer_reserve(out, rest.size);
    if (!tokens_unescape(&rest, out))
        return NULL;
    *token = (struct token){bytes_between(start, out->data + out->size), TOKEN_STRING, 1};
    return rest.data;
}

ALWAYS_INLINE const uint8_t *read_string(struct reader *reader, const uint8_t *quote)
{
    const uint8_t *stop = find_quote_or_backslash(quote + 1, reader->end);
    if (!LIKELY(stop < reader->end))
        return NULL;
    if (!LIKELY(*stop == '"'))
        return read_escaped(&reader->tokens->unescaped, bytes_between(quote + 1, reader->end),
                            reader->next++);
    *reader->next++ = (struct token){bytes_between(quote + 1, stop), TOKEN_STRING, 1};
    return stop + 1;
}

ALWAYS_INLINE const uint8_t *skip_digits(const uint8_t *at, const uint8_t *end)
{
    for (; end - at >= 8; at += 8) {
        const uint64_t others = word_bytes_not_digits(word_load(at));
        if (others != 0)
            return at + (unsigned)__builtin_ctzll(others) / 8;
    }
    while (at < end && is_digit(*at))
        at++;
    return at;
}

static const uint8_t *read_any_word(struct tokens *tokens, struct bytes rest, struct token *token)
{
    size_t size = 0;
    for (uint8_t byte = 0; size < rest.size && (isalnum(byte = rest.data[size]) || byte == '.' ||
                                                byte == '-' || byte == '+');)
        size++;
    if (size == rest.size)
        return NULL;
    const struct bytes word = {rest.data, size};
    *token = (struct token){word, TOKEN_NUMBER, 1};
    if (bytes_equal(word, BYTES("true")))
        token->type = TOKEN_TRUE;
    else if (bytes_equal(word, BYTES("false")))
        token->type = TOKEN_FALSE;
    else if (bytes_equal(word, BYTES("null")))
        token->type = TOKEN_NULL;
    else if (!number_is_valid(word))
        return refuse(tokens, size > 0 ? "a value is neither a number nor in quotes"
                                       : "a value is missing");
    return rest.data + size;
}

ALWAYS_INLINE const uint8_t *read_word(struct reader *reader, const uint8_t *start)
{
    const uint8_t *at = skip_digits(start, reader->end);
    if (at > start && at < reader->end && *at == '.')
        at = skip_digits(at + 1, reader->end);
    if (at == start || at == reader->end || !(*at == ',' || *at == '}' || *at == ']' || *at <= ' '))
        return read_any_word(reader->tokens, bytes_between(start, reader->end), reader->next++);
    *reader->next++ = (struct token){bytes_between(start, at), TOKEN_NUMBER, 1};
    return at;
}

/* Returns where its value starts. */
ALWAYS_INLINE const uint8_t *read_key(struct reader *reader, const uint8_t *at)
{
    if (*at != '"')
        return refuse(reader->tokens, "a key in quotes is missing");
    at = read_string(reader, at);
    at = at ? skip_space(at, reader->end) : NULL;
    if (at && *at != ':')
        return refuse(reader->tokens, "a colon is missing after a key");
    return at ? skip_space(at + 1, reader->end) : NULL;
}

/* Returns where its first part starts, or its closer. */
ALWAYS_INLINE const uint8_t *open_container(struct reader *reader, const uint8_t *start)
{
    if (++reader->depth > MAX_NESTING)
        return refuse_at(reader->tokens, LIMIT_NESTING, "max_nesting: a value nests too deeply");
    const bool is_object = *start == '{';
    *reader->next =
        (struct token){{start, 0}, is_object ? TOKEN_OBJECT : TOKEN_ARRAY, (uint32_t)reader->open};
    reader->open = (size_t)(reader->next++ - reader->tokens->list.items);
    reader->closer = is_object ? '}' : ']';
    return skip_space(start + 1, reader->end);
}

ALWAYS_INLINE const uint8_t *close_container(struct reader *reader, const uint8_t *closer)
{
    struct token *const list = reader->tokens->list.items;
    struct token *container = &list[reader->open];
    reader->open = container->span;
    container->text = bytes_between(container->text.data, closer + 1);
    container->span = (uint32_t)(reader->next - container);
    reader->closer = --reader->depth == 0 ? 0 : list[reader->open].type == TOKEN_OBJECT ? '}' : ']';
    return closer + 1;
}

/* From the end of a part to the start of the next, or the closer. */
ALWAYS_INLINE const uint8_t *skip_comma(const struct reader *reader, const uint8_t *at)
{
    at = skip_space(at, reader->end);
    if (at && *at == ',')
        return skip_space(at + 1, reader->end);
    return at && *at != reader->closer
               ? refuse(reader->tokens, "a comma, a quote or a closing bracket is missing")
               : at;
}

ALWAYS_INLINE bool make_room(struct reader *reader, size_t count)
{
    struct tokens *tokens = reader->tokens;
    if (count >= MAX_JSON_TOKENS) {
        refuse_at(tokens, LIMIT_JSON_TOKENS, "max_json_tokens: a value has too many parts");
        return false;
    }
    if (count + 2 >= tokens->list.capacity) {
        tokens->list.capacity = 2 * count + FIRST_TOKENS;
        tokens->list.items =
            memory_resize(tokens->list.items, tokens->list.capacity, sizeof(struct token));
    }
    reader->next = tokens->list.items + count;
    reader->full = tokens->list.items + MIN(tokens->list.capacity - 2, MAX_JSON_TOKENS);
    return true;
}

static const uint8_t *read_value(struct tokens *tokens, const uint8_t *at, const uint8_t *end)
{
    struct reader reader = {.tokens = tokens, .end = end};
    make_room(&reader, 0);
    while (at) {
        if (*at == reader.closer && reader.depth > 0) {
            at = close_container(&reader, at);
        } else {
            if (reader.next >= reader.full &&
                !make_room(&reader, (size_t)(reader.next - tokens->list.items)))
                return NULL;
            if (reader.closer == '}' && (at = read_key(&reader, at)) == NULL)
                return NULL;
            if (*at == '{' || *at == '[') {
                at = open_container(&reader, at);
                continue;
            }
            at = *at == '"' ? read_string(&reader, at) : read_word(&reader, at);
        }
        if (!at || reader.depth == 0)
            break;
        at = skip_comma(&reader, at);
    }
    tokens->list.count = (size_t)(reader.next - tokens->list.items);
    return at;
}

/* NOLINTNEXTLINE(misc-no-recursion): tokens nest at most MAX_NESTING deep */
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

enum verdict tokens_read(struct tokens *tokens, struct bytes *input)
{
    if (input->size == 0)
        return READ_SHORT;
    const uint8_t *const end = input->data + MIN(input->size, MAX_PACKET_BYTES);
    tokens->list.count = 0;
    tokens->unescaped.size = 0;
    tokens->fault = NULL;
    tokens->limit = LIMIT_NONE;
    const uint8_t *at = read_value(tokens, skip_space(input->data, end), end);
    if (at) {
        bytes_take(input, (size_t)(at - input->data));
        return READ_WHOLE;
    }
    if (!tokens->fault && input->size >= MAX_PACKET_BYTES)
        refuse_at(tokens, LIMIT_PACKET_BYTES, "max_packet_bytes: a value is larger than 64 MiB");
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
