#include "storage/bucket/folder.h"

struct bucket_disk {
    struct disk disk;
    struct s3 *s3;
};

/* What a `struct disk_file` of this disk points to. */
struct draft {
    char *name;
    struct buffer contents;
};

static struct s3 *s3_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct bucket_disk, disk)->s3;
}

static struct disk_file *bucket_create(struct disk *disk, const char *name, struct error *error)
{
    (void)disk, (void)error;
    struct draft *draft = NEW(struct draft);
    draft->name = string_copy(bytes_of(name));
    return (struct disk_file *)draft;
}

static bool bucket_append(struct disk *disk, struct disk_file *file, struct bytes bytes,
                          struct error *error)
{
    (void)disk, (void)error;
    buffer_append(&((struct draft *)file)->contents, bytes);
    return true;
}

static bool bucket_sync(struct disk *disk, struct disk_file *file, struct error *error)
{
    const struct draft *draft = (struct draft *)file;
    const struct s3_body body = {.bytes = buffer_bytes(&draft->contents)};
    return s3_put(s3_of(disk), draft->name, &body, error);
}

static void bucket_close(struct disk *disk, struct disk_file *file)
{
    (void)disk;
    struct draft *draft = (struct draft *)file;
    buffer_free(&draft->contents);
    free(draft->name);
    free(draft);
}

static bool bucket_read(struct disk *disk, const char *name, uint64_t offset, size_t size,
                        struct buffer *out, struct error *error)
{
    return s3_get(s3_of(disk), name, offset, size, out, error);
}

static bool bucket_remove(struct disk *disk, const char *name, struct error *error)
{
    return s3_delete(s3_of(disk), name, error);
}

/* An object's name is as durable as its contents. */
static bool bucket_sync_folder(struct disk *disk, const char *folder, struct error *error)
{
    (void)disk, (void)folder, (void)error;
    return true;
}

static bool bucket_list(struct disk *disk, const char *folder, struct disk_listing *listing,
                        struct error *error)
{
    return s3_list(s3_of(disk), folder, "", listing, error);
}

static void bucket_destroy(struct disk *disk)
{
    s3_close(s3_of(disk));
    free(CONTAINER_OF(disk, struct bucket_disk, disk));
}

struct disk *bucket_disk_open(struct s3 *s3)
{
    struct bucket_disk *bucket = NEW(struct bucket_disk);
    bucket->s3 = s3;
    bucket->disk = (struct disk){
        .create = bucket_create,
        .append = bucket_append,
        .sync = bucket_sync,
        .close = bucket_close,
        .read = bucket_read,
        .remove = bucket_remove,
        .sync_folder = bucket_sync_folder,
        .list = bucket_list,
        .destroy = bucket_destroy,
    };
    return &bucket->disk;
}
