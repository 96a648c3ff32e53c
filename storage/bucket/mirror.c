#include "storage/bucket/mirror.h"

#include "protocol/base/limits.h"

#define MAX_FILE_BYTES MIB

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct disk_entry *)a)->name, ((const struct disk_entry *)b)->name);
}

static bool is_lacking(const struct disk_listing *sorted, const struct disk_entry *file)
{
    const struct disk_entry *found =
        sorted->entries.count == 0 ? NULL
                                   : bsearch(file, sorted->entries.items, sorted->entries.count,
                                             sizeof *file, compare_names);
    return file->size <= MAX_FILE_BYTES && (!found || found->size < file->size);
}

static bool write_file(struct disk *disk, const char *name, struct bytes contents,
                       struct error *error)
{
    struct disk_file *file = disk->create(disk, name, error);
    if (!file)
        return false;
    const bool ok = disk->append(disk, file, contents, error) && disk->sync(disk, file, error);
    disk->close(disk, file);
    return ok;
}

static bool fetch(struct disk *disk, struct s3 *s3, const struct disk_entry *object,
                  struct error *error)
{
    struct buffer contents = {0};
    const bool ok = s3_get(s3, object->name, 0, object->size, &contents, error) &&
                    disk->remove(disk, object->name, error) &&
                    write_file(disk, object->name, buffer_bytes(&contents), error);
    buffer_free(&contents);
    return ok;
}

/* One mistyped setting must not give one fleet's tokens to another. Listings leave this file out.
 */
static bool tie(struct disk *disk, const struct s3 *s3, const char *folder, struct error *error)
{
    struct buffer name = {0};
    struct buffer ours = {0};
    struct buffer found = {0};
    buffer_printf(&name, "%s/.store", folder);
    buffer_printf(&ours, "%s\n", s3_url(s3));
    const bool is_read = disk->read(disk, buffer_string(&name), 0, ours.size, &found, error);
    const bool ok =
        !is_read && error->code == ERROR_DISK
            ? write_file(disk, buffer_string(&name), buffer_bytes(&ours), error)
            : bytes_equal(buffer_bytes(&found), buffer_bytes(&ours)) ||
                  FAIL(error, ERROR_CONFLICT, "%s names another store", buffer_string(&name));
    buffer_free(&name);
    buffer_free(&ours);
    buffer_free(&found);
    return ok;
}

/* The listing is the bucket's word, and must not lead out of the folder. */
static bool is_in_folder(const struct disk_entry *object, const char *folder)
{
    const char *slash = strrchr(object->name, '/');
    return slash == object->name + strlen(folder) &&
           bytes_start_with(bytes_of(object->name), bytes_of(folder)) && slash[1] != 0 &&
           slash[1] != '.';
}

bool mirror_folder(struct disk *disk, struct s3 *s3, const char *folder, struct error *error)
{
    struct disk_listing files = {0};
    struct disk_listing objects = {0};
    bool ok = disk->list(disk, folder, &files, error) && s3_list(s3, folder, "", &objects, error) &&
              tie(disk, s3, folder, error);
    ARRAY_SORT(files.entries, compare_names);
    ARRAY_SORT(objects.entries, compare_names);
    ARRAY_EACH (object, objects.entries)
        if (ok && is_in_folder(object, folder) && is_lacking(&files, object))
            ok = fetch(disk, s3, object, error) && disk->sync_folder(disk, folder, error);
    ARRAY_EACH (file, files.entries) {
        const struct s3_body body = {{NULL, file->size}, disk, file->name};
        if (ok && is_lacking(&objects, file))
            ok = s3_put(s3, file->name, &body, error);
    }
    ARRAY_FREE(files.entries);
    ARRAY_FREE(objects.entries);
    return ok;
}
