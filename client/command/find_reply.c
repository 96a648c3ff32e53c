#include "client/command/find_reply.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

#define MAX_SEARCH_REPLY_BYTES (1024 * MIB)

static bool gather(struct sink *sink, struct bytes bytes, struct error *error)
{
    struct find_reply *reply = CONTAINER_OF(sink, struct find_reply, sink);
    buffer_append(&reply->text, bytes);
    return reply->text.size <= MAX_SEARCH_REPLY_BYTES ||
           FAIL(error, ERROR_LIMIT, "the reply is too long: ask for less with --limit");
}

bool find_ask(struct find_reply *reply, struct api *api, struct buffer *target, struct error *error)
{
    reply->sink.write = gather;
    if (!api_get(api, target, &reply->sink, error))
        return false;
    struct bytes text = buffer_bytes(&reply->text);
    const enum verdict verdict = tokens_read(&reply->tokens, &text);
    if (verdict != READ_WHOLE)
        return FAIL(error, ERROR_BROKEN_STREAM, "cannot read the server's reply: %s",
                    verdict == READ_BAD ? reply->tokens.fault : "it is not whole");
    reply->root = reply->tokens.list.items;
    reply->has_groups = token_member(reply->root, "groups") != NULL;
    reply->results = token_member(reply->root, reply->has_groups ? "groups" : "hits");
    return token_is(reply->results, TOKEN_ARRAY) ||
           FAIL(error, ERROR_BROKEN_STREAM, "the server's reply is not that of a search");
}

void find_reply_free(struct find_reply *reply)
{
    buffer_free(&reply->text);
    json_tokens_free(&reply->tokens);
}

const struct token *find_hit_of(const struct find_reply *reply, const struct token *result)
{
    return reply->has_groups ? token_member(result, "longest") : result;
}

int64_t member_number(const struct token *object, const char *key)
{
    int64_t number = 0;
    return text_parse_signed(member_text(object, key), &number) ? number : 0;
}
