#include "server/auth/tokens.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

#include <jansson.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <time.h>
#include <xxhash.h>

#define FORMAT_VERSION 1
#define FILE_LAYOUT "{si ss ss ss ss sI}"
#define MAX_FILE_BYTES (4 * KIB)
#define REVOKED_SUFFIX ".revoked"
#define SECRET_PREFIX "tw_" /* for scanners, and for people who find one */
#define SECRET_BYTES 24     /* too many to guess, so a quick hash is as good as a slow one */

const char *scope_name(enum scope scope)
{
    return scope == SCOPE_UPLOAD ? "upload" : scope == SCOPE_READ ? "read" : "admin";
}

enum scope scope_named(const char *name)
{
    for (unsigned scope = SCOPE_UPLOAD; scope <= SCOPE_ADMIN; scope <<= 1)
        if (strcmp(name, scope_name(scope)) == 0)
            return scope;
    return 0;
}

static void name_by_hash(struct token *token)
{
    for (size_t i = 0; i < TOKEN_ID_BYTES; i++)
        (void)snprintf(token->id + 2 * i, 3, "%02x", token->hash[i]);
}

void token_identify(struct token *token, struct bytes secret)
{
    SHA256(secret.data, secret.size, token->hash);
    name_by_hash(token);
}

static bool write_file(struct disk *disk, const char *id, const char *suffix, const char *text,
                       struct error *error)
{
    struct disk_entry entry;
    (void)snprintf(entry.name, sizeof entry.name, TOKEN_FOLDER "/%s%s", id, suffix);
    struct disk_file *file = disk->create(disk, entry.name, error);
    if (!file)
        return false;
    const bool ok =
        disk->append(disk, file, bytes_of(text), error) && disk->sync(disk, file, error);
    disk->close(disk, file);
    return ok && disk->sync_folder(disk, TOKEN_FOLDER, error);
}

bool token_create(struct disk *disk, struct token *token, struct buffer *secret,
                  struct error *error)
{
    uint8_t random[SECRET_BYTES];
    if (RAND_priv_bytes(random, sizeof random) != 1)
        abort();
    buffer_append(secret, BYTES(SECRET_PREFIX));
    text_append_hex(secret, (struct bytes){random, sizeof random});
    token_identify(token, buffer_bytes(secret));

    struct buffer hash = {0};
    text_append_hex(&hash, (struct bytes){token->hash, sizeof token->hash});
    json_t *fields =
        json_pack(FILE_LAYOUT, "version", FORMAT_VERSION, "sha256", buffer_string(&hash), "scope",
                  scope_name(token->scope), "sources", token->sources, "name", token->name,
                  "created", (json_int_t)time(NULL));
    char *text = memory_require(json_dumps(fields, JSON_COMPACT));
    const bool ok = write_file(disk, token->id, "", text, error);
    free(text);
    json_decref(fields);
    buffer_free(&hash);
    return ok;
}

bool token_revoke(struct disk *disk, const char *id, struct error *error)
{
    return write_file(disk, id, REVOKED_SUFFIX, "", error);
}

static bool parse_token(struct bytes text, struct token *token)
{
    json_t *fields = json_loadb((const char *)text.data, text.size, 0, NULL);
    int version = 0;
    const char *hash = "", *scope = "", *sources = "", *name = "";
    json_int_t created = 0;
    const bool ok =
        json_unpack(fields, FILE_LAYOUT, "version", &version, "sha256", &hash, "scope", &scope,
                    "sources", &sources, "name", &name, "created", &created) == 0 &&
        version == FORMAT_VERSION && scope_named(scope) &&
        text_parse_hex(bytes_of(hash), token->hash, sizeof token->hash) &&
        snprintf(token->sources, MAX_TOKEN_TEXT, "%s", sources) < MAX_TOKEN_TEXT &&
        snprintf(token->name, MAX_TOKEN_TEXT, "%s", name) < MAX_TOKEN_TEXT;
    token->scope = scope_named(scope);
    token->created_s = created;
    name_by_hash(token);
    json_decref(fields);
    return ok;
}

static const char *id_of(const struct disk_entry *entry)
{
    return entry->name + strlen(TOKEN_FOLDER "/");
}

/* A copy under another name would escape its revocation. */
static bool read_token(struct disk *disk, const struct disk_entry *entry, struct token *token,
                       struct error *error)
{
    struct buffer text = {0};
    const bool ok =
        disk->read(disk, entry->name, 0, (size_t)MIN(entry->size, MAX_FILE_BYTES), &text, error) &&
        ((parse_token(buffer_bytes(&text), token) && strcmp(token->id, id_of(entry)) == 0) ||
         FAIL(error, ERROR_DAMAGED, "%s is not a token that this version can read", entry->name));
    buffer_free(&text);
    return ok;
}

static int compare_id(const void *id, const void *token)
{
    return strcmp(id, ((const struct token *)token)->id);
}

const struct token *token_files_find(const struct token_files *files, const char *id)
{
    return files->tokens.count == 0 ? NULL
                                    : bsearch(id, files->tokens.items, files->tokens.count,
                                              sizeof(struct token), compare_id);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct disk_entry *)a)->name, ((const struct disk_entry *)b)->name);
}

static uint64_t hash_listing(const struct disk_listing *listing)
{
    uint64_t hash = 0;
    ARRAY_EACH (entry, listing->entries)
        hash = XXH3_64bits_withSeed(entry->name, strlen(entry->name), hash + entry->size);
    return hash;
}

static bool read_listed(struct disk *disk, const struct disk_listing *listing,
                        struct token_files *files, struct error *error)
{
    struct token_files found = {.has_any = files->has_any || listing->entries.count > 0,
                                .listing_hash = hash_listing(listing)};
    bool ok = true;
    ARRAY_EACH (entry, listing->entries) {
        const struct token *known = token_files_find(files, id_of(entry));
        struct token token = {0};
        if (strstr(entry->name, REVOKED_SUFFIX)) {
            if (found.tokens.count > 0 &&
                strncmp(ARRAY_LAST(found.tokens).id, id_of(entry), 2 * TOKEN_ID_BYTES) == 0)
                ARRAY_LAST(found.tokens).is_revoked = true;
        } else if (known) {
            ARRAY_PUSH(found.tokens, *known);
        } else if (entry->size > 0) { /* or else it is being written */
            if (read_token(disk, entry, &token, error))
                ARRAY_PUSH(found.tokens, token);
            else
                ok = false;
        }
    }
    found.has_unread = !ok;
    found.changes = files->changes + (found.listing_hash != files->listing_hash ||
                                      found.tokens.count != files->tokens.count);
    ARRAY_FREE(files->tokens);
    *files = found;
    return ok;
}

bool token_files_read(struct disk *disk, struct token_files *files, struct error *error)
{
    struct disk_listing listing = {0};
    bool ok = disk->list(disk, TOKEN_FOLDER, &listing, error);
    ARRAY_SORT(listing.entries, compare_entries); /* a revocation follows its token */
    if (ok && (files->has_unread || hash_listing(&listing) != files->listing_hash))
        ok = read_listed(disk, &listing, files, error);
    ARRAY_FREE(listing.entries);
    return ok;
}
