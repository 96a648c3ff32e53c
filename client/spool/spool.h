/* The spool: a private directory that holds what the server does not have yet.
 *
 *     upload-TIME-XXXXXX/    an entry, locked with flock() by the process that is sending it
 *         manifest           a SpoolManifest; an entry without one was never whole
 *         copy               a file, or else the segments and tally that backlog.c describes
 *     sent/KEY               an empty receipt for each watched file that was acknowledged
 *
 * Processes may share a spool, and its limit. Within one, any thread may call spool_count(), and
 * one thread at a time the rest. */
#pragma once

#include "client/spool/spool.pb-c.h"
#include "client/upload/key.h"
#include "protocol/base/memory.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SPOOL_MIN_BYTES (64 * KIB)
#define SPOOL_DEFAULT_BYTES 1000000000
#define SPOOL_CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)
#define SPOOL_CREATE_MODE (S_IRUSR | S_IWUSR)

struct spool;

struct spool_entry {
    struct spool *spool;
    char *name;
    int directory;
    SpoolManifest *manifest; /* NULL until it is committed */
};

struct spool_usage {
    uint64_t bytes;
    uint64_t limit_bytes; /* less than was asked for, if the disk is nearly full */
};

struct spool_names {
    ARRAY(char *) names;
};

/* Creates the directory and its parents, or for NULL the user's usual one. Fails if another user
 * could change what is in it. */
struct spool *spool_open(const char *path, uint64_t limit_bytes, struct error *error);
void spool_close(struct spool *spool);
/* Whether this is the spool's own directory. */
bool spool_is_at(const struct spool *spool, const struct stat *directory);

/* Other processes' entries are measured once a second, and ours as spool_count() is told. */
struct spool_usage spool_usage(struct spool *spool);
void spool_count(struct spool *spool, int64_t added_bytes);

struct spool_entry *spool_create(struct spool *spool, struct error *error);
/* Writes the manifest, which is copied. From then on the entry outlives this process. */
bool spool_commit(struct spool_entry *entry, const SpoolManifest *manifest, struct error *error);
/* Makes a file of the entry, its manifest and their names survive a power cut. */
bool spool_sync(const struct spool_entry *entry, const char *file);
/* Returns NULL if another process has the entry, or if it is gone or was never whole. */
struct spool_entry *spool_claim(struct spool *spool, const char *name);
/* Both free the entry. */
void spool_release(struct spool_entry *entry);
void spool_remove(struct spool_entry *entry);

/* Sorted names: of the entries, which is oldest first, or of the files in one. */
struct spool_names spool_list(const struct spool *spool);
struct spool_names spool_list_files(const struct spool_entry *entry, const char *prefix);
void spool_names_free(struct spool_names *names);

void spool_add_receipt(const struct spool *spool, const struct key *key);
/* Looking at a receipt keeps it for another month. */
bool spool_has_receipt(const struct spool *spool, const struct key *key);
void spool_expire_receipts(const struct spool *spool);
