/* The disk interface on a local directory. */
#include "storage/disk/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct local_disk {
    struct disk disk;
    int root; /* holds the lock */
};

struct disk_file {
    int descriptor;
    char *name;
};

static int root_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct local_disk, disk)->root;
}

static bool check(bool ok, const char *verb, const char *name, struct error *error)
{
    return ok || FAIL(error, ERROR_DISK, "cannot %s %s: %s", verb, name, strerror(errno));
}

static struct disk_file *local_create(struct disk *disk, const char *name, struct error *error)
{
    const int descriptor =
        openat(root_of(disk), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0) {
        check(false, "create", name, error);
        return NULL;
    }
    struct disk_file *file = NEW(struct disk_file);
    file->descriptor = descriptor;
    file->name = string_copy(bytes_of(name));
    return file;
}

static bool local_append(struct disk *disk, struct disk_file *file, struct bytes bytes,
                         struct error *error)
{
    (void)disk;
    while (bytes.size > 0) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(file->descriptor, bytes.data, bytes.size));
        if (!check(written >= 0, "write", file->name, error))
            return false;
        bytes_take(&bytes, (size_t)written);
    }
    return true;
}

static bool local_sync(struct disk *disk, struct disk_file *file, struct error *error)
{
    (void)disk;
    return check(fdatasync(file->descriptor) == 0, "sync", file->name, error);
}

static void local_close(struct disk *disk, struct disk_file *file)
{
    (void)disk;
    close(file->descriptor);
    free(file->name);
    free(file);
}

static bool local_read(struct disk *disk, const char *name, uint64_t offset, size_t size,
                       struct buffer *out, struct error *error)
{
    const int descriptor = openat(root_of(disk), name, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return check(false, "open", name, error);
    uint8_t *room = buffer_reserve(out, size);
    bool ok = true;
    for (size_t done = 0; ok && done < size;) {
        const ssize_t got =
            TEMP_FAILURE_RETRY(pread(descriptor, room + done, size - done, (off_t)(offset + done)));
        ok = check(got >= 0, "read", name, error) &&
             (got > 0 || FAIL(error, ERROR_DAMAGED, "%s is shorter than it was written", name));
        done += (size_t)got;
    }
    close(descriptor);
    out->size += ok ? size : 0;
    return ok;
}

static bool local_rename(struct disk *disk, const char *from, const char *to, struct error *error)
{
    return check(renameat(root_of(disk), from, root_of(disk), to) == 0, "rename", from, error);
}

static bool local_remove(struct disk *disk, const char *name, struct error *error)
{
    return check(unlinkat(root_of(disk), name, 0) == 0 || errno == ENOENT, "remove", name, error);
}

static bool local_sync_folder(struct disk *disk, const char *folder, struct error *error)
{
    const int descriptor = openat(root_of(disk), folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool ok = check(descriptor >= 0 && fsync(descriptor) == 0, "sync", folder, error);
    if (descriptor >= 0)
        close(descriptor);
    return ok;
}

static bool local_list(struct disk *disk, const char *folder, struct disk_listing *listing,
                       struct error *error)
{
    struct dirent **names = NULL;
    const int count = scandirat(root_of(disk), folder, &names, NULL, NULL);
    bool ok = check(count >= 0, "list", folder, error);
    for (int i = 0; i < count; i++) {
        struct disk_entry entry;
        struct stat status;
        const int size = snprintf(entry.name, sizeof entry.name, "%s/%s", folder, names[i]->d_name);
        if (ok && names[i]->d_name[0] != '.' && (size_t)size < sizeof entry.name) {
            ok = check(fstatat(root_of(disk), entry.name, &status, 0) == 0, "examine", entry.name,
                       error);
            entry.size = ok ? (uint64_t)status.st_size : 0;
            ARRAY_PUSH(listing->entries, entry);
        }
        free(names[i]);
    }
    free(names);
    return ok;
}

static uint64_t local_free_bytes(struct disk *disk)
{
    struct statvfs status;
    return fstatvfs(root_of(disk), &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize : 0;
}

static void local_destroy(struct disk *disk)
{
    close(root_of(disk));
    free(CONTAINER_OF(disk, struct local_disk, disk));
}

/* As mkdir -p. Each new name is synced, since acknowledged data will hang from it. */
static bool make_directory(struct disk *disk, const char *path, struct error *error)
{
    char *prefix = string_copy(bytes_of(path));
    struct buffer parent = {0};
    bool ok = true;
    for (size_t end = 1; ok && end <= strlen(path); end++) {
        if (path[end] != '/' && path[end] != 0)
            continue;
        prefix[end] = 0;
        parent.size = 0;
        buffer_printf(&parent, "%s/..", prefix);
        ok = mkdirat(root_of(disk), prefix, 0700) == 0
                 ? local_sync_folder(disk, buffer_string(&parent), error)
                 : check(errno == EEXIST, "create", prefix, error);
        prefix[end] = path[end];
    }
    buffer_free(&parent);
    free(prefix);
    return ok;
}

static bool enter(struct local_disk *local, const char *directory, struct error *error)
{
    if (!make_directory(&local->disk, directory, error))
        return false;
    local->root = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return check(local->root >= 0, "open", directory, error);
}

static bool claim(struct local_disk *local, const char *directory, struct error *error)
{
    if (flock(local->root, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? FAIL(error, ERROR_CONFLICT, "another tracewelld is using %s", directory)
                   : check(false, "lock", directory, error);
    return make_directory(&local->disk, PACK_FOLDER, error) &&
           make_directory(&local->disk, CACHE_FOLDER, error);
}

struct disk *local_disk_share(const char *directory, const char *folder, struct error *error)
{
    struct local_disk *local = NEW(struct local_disk);
    local->disk = (struct disk){
        .create = local_create,
        .append = local_append,
        .sync = local_sync,
        .close = local_close,
        .read = local_read,
        .rename = local_rename,
        .remove = local_remove,
        .sync_folder = local_sync_folder,
        .list = local_list,
        .free_bytes = local_free_bytes,
        .destroy = local_destroy,
    };
    local->root = AT_FDCWD;
    if (enter(local, directory, error) && make_directory(&local->disk, folder, error))
        return &local->disk;
    local_destroy(&local->disk);
    return NULL;
}

struct disk *local_disk_open(const char *directory, struct error *error)
{
    struct disk *disk = local_disk_share(directory, JOURNAL_FOLDER, error);
    if (!disk || claim(CONTAINER_OF(disk, struct local_disk, disk), directory, error))
        return disk;
    local_destroy(disk);
    return NULL;
}
