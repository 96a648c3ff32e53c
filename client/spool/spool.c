#include "client/spool/spool.h"

#include "client/upload/system.h"
#include "protocol/base/message.h"
#include "protocol/base/text.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define ENTRY_PREFIX "upload-"
#define MANIFEST "manifest"
#define RECEIPTS "sent"
#define MAX_MANIFEST_BYTES (256 * KIB)
#define MEASURE_NS NS_PER_S
#define RECEIPT_NS (NS_PER_S * 31 * 24 * 3600)
#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct spool {
    char *path;
    int directory; /* locked while an entry is being made or claimed */
    uint64_t limit_bytes;
    uint64_t disk_limit_bytes;
    _Atomic int64_t bytes;
    int64_t measured_ns;
};

static struct spool_names list(int parent, const char *name, const char *prefix)
{
    struct spool_names found = {0};
    struct dirent **items = NULL;
    const int count = scandirat(parent, name, &items, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const struct bytes item = bytes_of(items[i]->d_name);
        if (item.data[0] != '.' && bytes_start_with(item, bytes_of(prefix)))
            ARRAY_PUSH(found.names, string_copy(item));
        free(items[i]);
    }
    free(items);
    return found;
}

struct spool_names spool_list(const struct spool *spool)
{
    return list(spool->directory, ".", ENTRY_PREFIX);
}

struct spool_names spool_list_files(const struct spool_entry *entry, const char *prefix)
{
    return list(entry->directory, ".", prefix);
}

void spool_names_free(struct spool_names *names)
{
    ARRAY_EACH (name, names->names)
        free(*name);
    ARRAY_FREE(names->names);
}

/* A failure shows when the directory is opened. */
static void make_directories(char *path)
{
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool open_directory(struct spool *spool, struct error *error)
{
    make_directories(spool->path);
    if (mkdir(spool->path, S_IRWXU) < 0 && errno != EEXIST)
        return FAIL_ERRNO(error, "cannot create the spool %s", spool->path);
    struct stat status;
    spool->directory = open(spool->path, OPEN_DIRECTORY);
    if (spool->directory < 0 || fstat(spool->directory, &status) < 0)
        return FAIL_ERRNO(error, "cannot open the spool %s", spool->path);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return FAIL(error, ERROR_FORBIDDEN, "other users can write to the spool %s", spool->path);
    return true;
}

static struct spool *open_at(const char *path, uint64_t limit_bytes, struct error *error)
{
    struct spool *spool = NEW(struct spool);
    spool->path = string_copy(bytes_of(path));
    spool->directory = -1;
    spool->limit_bytes = limit_bytes;
    spool->measured_ns = INT64_MIN;
    if (open_directory(spool, error))
        return spool;
    spool_close(spool);
    return NULL;
}

struct spool *spool_open(const char *path, uint64_t limit_bytes, struct error *error)
{
    if (path)
        return open_at(path, limit_bytes, error);
    const char *state = secure_getenv("XDG_STATE_HOME");
    const char *home = secure_getenv("HOME");
    struct buffer usual = {0};
    if (state && state[0] == '/')
        buffer_printf(&usual, "%s/tracewell/spool", state);
    else if (home && access(home, W_OK) == 0)
        buffer_printf(&usual, "%s/.local/state/tracewell/spool", home);
    else
        buffer_printf(&usual, "/var/tmp/tracewell-spool-%u", geteuid());
    struct spool *spool = open_at(buffer_string(&usual), limit_bytes, error);
    buffer_free(&usual);
    return spool;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->directory >= 0)
        close(spool->directory);
    free(spool->path);
    free(spool);
}

bool spool_is_at(const struct spool *spool, const struct stat *directory)
{
    struct stat own;
    return fstat(spool->directory, &own) == 0 && own.st_dev == directory->st_dev &&
           own.st_ino == directory->st_ino;
}

static int64_t measure_entry(const struct spool *spool, const char *name)
{
    struct spool_names files = list(spool->directory, name, "");
    struct buffer path = {0};
    int64_t bytes = 0;
    ARRAY_EACH (file, files.names) {
        struct stat status;
        path.size = 0;
        buffer_printf(&path, "%s/%s", name, *file);
        if (fstatat(spool->directory, buffer_string(&path), &status, 0) == 0)
            bytes += status.st_size;
    }
    buffer_free(&path);
    spool_names_free(&files);
    return bytes;
}

static void measure(struct spool *spool)
{
    struct spool_names entries = spool_list(spool);
    int64_t bytes = 0;
    ARRAY_EACH (name, entries.names)
        bytes += measure_entry(spool, *name);
    spool_names_free(&entries);
    spool->bytes = bytes;
    struct statvfs disk;
    spool->disk_limit_bytes = fstatvfs(spool->directory, &disk) == 0
                                  ? (uint64_t)bytes + (uint64_t)disk.f_bavail * disk.f_frsize / 2
                                  : UINT64_MAX;
    spool->measured_ns = clock_ns(CLOCK_MONOTONIC);
}

struct spool_usage spool_usage(struct spool *spool)
{
    if (clock_ns(CLOCK_MONOTONIC) - MEASURE_NS > spool->measured_ns)
        measure(spool);
    const int64_t bytes = spool->bytes;
    return (struct spool_usage){(uint64_t)MAX(bytes, 0),
                                MIN(spool->limit_bytes, spool->disk_limit_bytes)};
}

void spool_count(struct spool *spool, int64_t added_bytes)
{
    spool->bytes += added_bytes;
}

static struct spool_entry *lock_entry(struct spool *spool, const char *name)
{
    const int directory = openat(spool->directory, name, OPEN_DIRECTORY | O_NOFOLLOW);
    if (directory < 0)
        return NULL;
    if (flock(directory, LOCK_EX | LOCK_NB) < 0) {
        close(directory);
        return NULL;
    }
    struct spool_entry *entry = NEW(struct spool_entry);
    entry->spool = spool;
    entry->name = string_copy(bytes_of(name));
    entry->directory = directory;
    return entry;
}

struct spool_entry *spool_create(struct spool *spool, struct error *error)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/" ENTRY_PREFIX "%019lld-XXXXXX", spool->path,
                  (long long)clock_ns(CLOCK_REALTIME));
    buffer_string(&path);
    flock(spool->directory, LOCK_EX);
    const char *made = mkdtemp((char *)path.data);
    struct spool_entry *entry = made ? lock_entry(spool, strrchr(made, '/') + 1) : NULL;
    if (!entry)
        (void)FAIL_ERRNO(error, "cannot write to the spool %s", spool->path);
    flock(spool->directory, LOCK_UN);
    buffer_free(&path);
    return entry;
}

bool spool_commit(struct spool_entry *entry, const SpoolManifest *manifest, struct error *error)
{
    struct buffer packed = {0};
    message_pack(&manifest->base, &packed);
    const int file = openat(entry->directory, MANIFEST, SPOOL_CREATE_FLAGS, SPOOL_CREATE_MODE);
    const bool ok = (file >= 0 && file_write(file, buffer_bytes(&packed))) ||
                    FAIL_ERRNO(error, "cannot write to the spool %s", entry->spool->path);
    if (file >= 0)
        close(file);
    spool_count(entry->spool, (int64_t)packed.size);
    buffer_free(&packed);
    entry->manifest = MESSAGE_COPY(SpoolManifest, manifest);
    return ok;
}

static bool sync_file(int directory, const char *name)
{
    const int file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    const bool ok = fdatasync(file) == 0;
    close(file);
    return ok;
}

bool spool_sync(const struct spool_entry *entry, const char *file)
{
    return sync_file(entry->directory, file) && sync_file(entry->directory, MANIFEST) &&
           fsync(entry->directory) == 0 && fsync(entry->spool->directory) == 0;
}

/* Fails if the manifest could not be looked at. One that is missing or torn stays NULL. */
static bool read_manifest(struct spool_entry *entry)
{
    const int file = openat(entry->directory, MANIFEST, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT;
    struct buffer packed = {0};
    const bool ok = file_read(file, 0, MAX_MANIFEST_BYTES, &packed);
    entry->manifest = spool_manifest__unpack(NULL, packed.size, packed.data);
    buffer_free(&packed);
    close(file);
    return ok;
}

struct spool_entry *spool_claim(struct spool *spool, const char *name)
{
    flock(spool->directory, LOCK_EX);
    struct spool_entry *entry = lock_entry(spool, name);
    flock(spool->directory, LOCK_UN);
    if (!entry)
        return NULL;
    if (!read_manifest(entry))
        spool_release(entry);
    else if (!entry->manifest || !entry->manifest->hello)
        spool_remove(entry);
    else
        return entry;
    return NULL;
}

void spool_release(struct spool_entry *entry)
{
    close(entry->directory);
    MESSAGE_FREE(entry->manifest);
    free(entry->name);
    free(entry);
}

/* The manifest goes first, so that what a crash leaves of the rest is not sent. */
void spool_remove(struct spool_entry *entry)
{
    spool_count(entry->spool, -measure_entry(entry->spool, entry->name));
    unlinkat(entry->directory, MANIFEST, 0);
    struct spool_names files = spool_list_files(entry, "");
    ARRAY_EACH (file, files.names)
        unlinkat(entry->directory, *file, 0);
    spool_names_free(&files);
    unlinkat(entry->spool->directory, entry->name, AT_REMOVEDIR);
    spool_release(entry);
}

static struct buffer receipt_path(const struct key *key)
{
    struct buffer path = {0};
    buffer_append(&path, BYTES(RECEIPTS "/"));
    text_append_hex(&path, key_bytes(key));
    return path;
}

/* It needs no sync. Without it the file is offered again, and the server knows its key. */
void spool_add_receipt(const struct spool *spool, const struct key *key)
{
    struct buffer path = receipt_path(key);
    mkdirat(spool->directory, RECEIPTS, S_IRWXU);
    mknodat(spool->directory, buffer_string(&path), S_IFREG | SPOOL_CREATE_MODE, 0);
    buffer_free(&path);
}

bool spool_has_receipt(const struct spool *spool, const struct key *key)
{
    struct buffer path = receipt_path(key);
    const bool exists = utimensat(spool->directory, buffer_string(&path), NULL, 0) == 0;
    buffer_free(&path);
    return exists;
}

void spool_expire_receipts(const struct spool *spool)
{
    const int directory = openat(spool->directory, RECEIPTS, OPEN_DIRECTORY);
    if (directory < 0)
        return;
    struct spool_names receipts = list(directory, ".", "");
    ARRAY_EACH (name, receipts.names) {
        struct stat status;
        if (fstatat(directory, *name, &status, 0) == 0 &&
            clock_ns(CLOCK_REALTIME) - timespec_ns(status.st_mtim) > RECEIPT_NS)
            unlinkat(directory, *name, 0);
    }
    spool_names_free(&receipts);
    close(directory);
}
