/* Reads one JSON value into a flat list of tokens. Beyond the standard it takes what tools really
 * write: NaN and the infinities, raw control bytes, lone backslashes and trailing commas. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/limit_hits.h"
#include "protocol/base/memory.h"

enum token_type {
    TOKEN_NULL,
    TOKEN_FALSE,
    TOKEN_TRUE,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_OBJECT, /* followed by each key and its value */
    TOKEN_ARRAY,  /* followed by its elements */
};

struct token {
    struct bytes text; /* of a string, unescaped; of anything else, as it was written */
    enum token_type type;
    uint32_t span; /* the tokens that it takes, with those inside it */
};

/* Zeroed, it is ready. Tokens point into their input, and last until the next read. */
struct tokens {
    ARRAY(struct token) list;
    struct buffer unescaped;
    const char *fault;
    enum limit limit; /* that caused the fault, for whoever reports it to count */
};

enum verdict {
    READ_WHOLE,
    READ_SHORT, /* more input may complete it */
    READ_BAD,   /* `fault` says why */
};

/* Skips white space and reads a value, which it removes from `input` if it is whole. */
enum verdict tokens_read(struct tokens *tokens, struct bytes *input);
void json_tokens_free(struct tokens *tokens);
size_t tokens_memory(const struct tokens *tokens);

/* Appends the contents of a string, of which `input` is a part. Returns true if it has also taken
 * the closing quote; else it may leave the start of an escape. */
bool tokens_unescape(struct bytes *input, struct buffer *out);
/* Appends a value as strictly valid JSON. */
void token_write(const struct token *token, struct buffer *out);

/* The value of an object's member, or NULL. `object` may be NULL, or of another type. */
const struct token *token_member(const struct token *object, const char *key);

static inline bool token_is(const struct token *token, enum token_type type)
{
    return token && token->type == type;
}

/* The text of a string or a number; else none. */
static inline struct bytes token_text(const struct token *token)
{
    if (token && (token->type == TOKEN_STRING || token->type == TOKEN_NUMBER))
        return token->text;
    return (struct bytes){0};
}

static inline bool is_json_space(uint8_t byte)
{
    return byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t');
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `key` and `element` are being declared */
/* A member's value is `key + 1`. These do nothing for NULL or a token of another type. */
#define EACH_MEMBER(key, object)                                                                   \
    for (const struct token *key = token_is(object, TOKEN_OBJECT) ? (object) + 1 : NULL;           \
         key && key < (object) + (object)->span; key += 1 + key[1].span)
#define EACH_ELEMENT(element, array)                                                               \
    for (const struct token *element = token_is(array, TOKEN_ARRAY) ? (array) + 1 : NULL;          \
         element && element < (array) + (array)->span; element += element->span)
/* NOLINTEND(bugprone-macro-parentheses) */
