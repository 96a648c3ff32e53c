#include "server/auth/commands.h"

#include "protocol/base/text.h"
#include "server/auth/tokens.h"

#include <time.h>

static bool copy_text(char *field, const char *flag, const char *text, struct error *error)
{
    return !text ||
           (text[0] && text_is_printable(bytes_of(text)) &&
            snprintf(field, MAX_TOKEN_TEXT, "%s", text) < MAX_TOKEN_TEXT) ||
           FAIL(error, ERROR_BAD_REQUEST, "%s must be printable text of 1 to %d bytes", flag,
                MAX_TOKEN_TEXT - 1);
}

bool token_command_create(struct disk *disk, const struct token_arguments *arguments,
                          struct error *error)
{
    struct token token = {.scope = scope_named(arguments->scope ? arguments->scope : "")};
    if (!token.scope)
        return FAIL(error, ERROR_BAD_REQUEST, "--scope must be upload, read or admin");
    struct buffer secret = {0};
    const bool ok = copy_text(token.sources, "--source", arguments->sources, error) &&
                    copy_text(token.name, "--name", arguments->name, error) &&
                    token_create(disk, &token, &secret, error);
    if (ok)
        puts(buffer_string(&secret));
    buffer_free(&secret);
    return ok;
}

static int compare_age(const void *a, const void *b)
{
    return COMPARE(((const struct token *)a)->created_s, ((const struct token *)b)->created_s);
}

bool token_command_list(struct disk *disk, const struct token_arguments *arguments,
                        struct error *error)
{
    (void)arguments;
    static const char row[] = "%-12s  %-6s  %-7s  %-20s  %-16s  %s\n";
    struct token_files files = {0};
    const bool ok = token_files_read(disk, &files, error);
    ARRAY_SORT(files.tokens, compare_age);
    printf(row, "ID", "SCOPE", "STATE", "CREATED", "SOURCES", "NAME");
    ARRAY_EACH (token, files.tokens) {
        const time_t created = token->created_s;
        struct tm calendar = {0};
        char stamp[32];
        gmtime_r(&created, &calendar);
        (void)strftime(stamp, sizeof stamp, "%FT%TZ", &calendar);
        printf(row, token->id, scope_name(token->scope), token->is_revoked ? "revoked" : "active",
               stamp, token->sources[0] ? token->sources : "*", token->name[0] ? token->name : "-");
    }
    ARRAY_FREE(files.tokens);
    return ok;
}

bool token_command_revoke(struct disk *disk, const struct token_arguments *arguments,
                          struct error *error)
{
    if (!arguments->id)
        return FAIL(error, ERROR_BAD_REQUEST, "say which token: by its id, or the token itself");
    struct token_files files = {0};
    struct token given;
    token_identify(&given, bytes_of(arguments->id));
    const bool has_read_all = token_files_read(disk, &files, error);
    const struct token *token = token_files_find(&files, arguments->id);
    token = token ? token : token_files_find(&files, given.id);
    const bool ok = token && (token->is_revoked || token_revoke(disk, token->id, error));
    if (!token && has_read_all)
        error_set(error, ERROR_NOT_FOUND, "there is no such token; `token list` shows their ids");
    ARRAY_FREE(files.tokens);
    return ok;
}
