/* The encoder's first step: finds the values in a page's rows, and cuts them into pieces that are
 * likely to resemble each other, such as a track event or one event of an ftrace bundle. */
#pragma once

#include "protocol/base/memory.h"
#include "storage/codec/format.h"

/* A value. The bytes between it and the token before are structure, such as a field's tag. */
struct token {
    uint64_t value; /* of SPELL_TEXT, its hash */
    uint32_t start; /* in the rows */
    uint32_t end;
    uint32_t path;    /* numbers the chain of fields that leads to it */
    uint16_t phase;   /* of a time, if many in its lane have the same; else 0 */
    uint8_t spelling; /* an enum spelling */
    bool is_length;   /* of bytes that end within its piece, so that the decoder can measure them */
};

struct piece {
    uint32_t first_token;
    uint32_t token_count;
    uint32_t lane; /* numbers its row's interval */
    uint32_t pattern;
};

struct tokens {
    struct bytes rows; /* borrowed */
    ARRAY(struct token) tokens;
    ARRAY(struct piece) pieces;
    uint32_t lane_count;
};

/* Every byte of `rows` ends up in a piece, whether or not they are well formed. A message of
 * more than `list_bytes` is taken for a list. */
struct tokens tokens_find(struct bytes rows, size_t list_bytes);
void tokens_free(struct tokens *tokens);

static inline const struct token *piece_tokens(const struct tokens *tokens,
                                               const struct piece *piece)
{
    return &tokens->tokens.items[piece->first_token];
}

static inline struct bytes token_bytes(const struct tokens *tokens, const struct token *token)
{
    return (struct bytes){tokens->rows.data + token->start, token->end - token->start};
}

/* The structure that precedes a token. */
static inline struct bytes token_prefix(const struct tokens *tokens, const struct token *token)
{
    const uint32_t start = token > tokens->tokens.items ? token[-1].end : 0;
    return (struct bytes){tokens->rows.data + start, token->start - start};
}
