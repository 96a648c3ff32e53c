/* Tokens as they are stored: one small file for each, holding its hash, and another once it is
 * revoked. No file ever changes, so any process may write while a server reads. These functions
 * wait for the disk. */
#pragma once

#include "storage/disk/disk.h"

#define TOKEN_FOLDER "tokens"
#define TOKEN_HASH_BYTES ((size_t)32)
#define TOKEN_ID_BYTES ((size_t)6) /* the first of the hash, which name it in public */
#define MAX_TOKEN_TEXT 256

/* What a token may do. Admin may do everything. */
enum scope {
    SCOPE_UPLOAD = 1 << 0,
    SCOPE_READ = 1 << 1,
    SCOPE_ADMIN = 1 << 2,
};

struct token {
    uint8_t hash[TOKEN_HASH_BYTES];
    char id[2 * TOKEN_ID_BYTES + 1];
    enum scope scope;
    char sources[MAX_TOKEN_TEXT]; /* a glob, or empty for all */
    char name[MAX_TOKEN_TEXT];
    int64_t created_s;
    bool is_revoked;
};

/* What the folder held at the last token_files_read(). Start it zeroed. */
struct token_files {
    ARRAY(struct token) tokens; /* in order of id */
    bool has_any;               /* even one that is revoked or cannot be read */
    bool has_unread;            /* a file that could not be read, and is tried again */
    uint64_t listing_hash;
    uint64_t changes; /* how many reads have found something new */
};

const char *scope_name(enum scope scope);
/* Returns 0 for any other name. */
enum scope scope_named(const char *name);

/* Fills in the hash and id of the token whose text this is. */
void token_identify(struct token *token, struct bytes secret);
/* Stores a new one with the scope, sources and name of `token`, and appends its text. */
bool token_create(struct disk *disk, struct token *token, struct buffer *secret,
                  struct error *error);
bool token_revoke(struct disk *disk, const char *id, struct error *error);

/* Reads only the files that are new. One that cannot be read fails the call but not the others. */
bool token_files_read(struct disk *disk, struct token_files *files, struct error *error);
const struct token *token_files_find(const struct token_files *files, const char *id);
