/* Asking the server for a search, and reading what it says. A slice's arguments may hold what
 * jansson refuses, such as a zero byte or a 64-bit unsigned number, so the reply is kept as tokens.
 */
#pragma once

#include "client/command/api.h"
#include "protocol/import/json/tokens.h"

/* Zeroed, it is ready. */
struct find_reply {
    struct sink sink;
    struct buffer text;
    struct tokens tokens;
    const struct token *root;
    const struct token *results; /* a list of hits, or of groups */
    bool has_groups;
};

/* Free the reply either way. */
bool find_ask(struct find_reply *reply, struct api *api, struct buffer *target,
              struct error *error);
void find_reply_free(struct find_reply *reply);

/* The hit itself, or the longest of a group. */
const struct token *find_hit_of(const struct find_reply *reply, const struct token *result);

/* Whatever is missing reads as empty, or 0. */
static inline struct bytes member_text(const struct token *object, const char *key)
{
    return token_text(token_member(object, key));
}

int64_t member_number(const struct token *object, const char *key);
