#include "storage/bucket/cache.h"

#include "protocol/base/limits.h"
#include "protocol/base/list.h"
#include "storage/block/pack.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#define LEAST_FILE_BYTES (16 * KIB) /* what a file counts as, which bounds their number */
#define PREFETCH_BYTES (8 * MIB)

/* A file that holds a range of a pack. It is in the index only once it is whole. */
struct entry {
    struct list link;
    uint64_t pack;
    uint64_t offset;
    struct disk_entry file;
};

/* In order, and none within another, so only the last that begins by an offset can hold a read. */
struct ranges {
    ARRAY(struct entry *) entries;
};

struct cache {
    struct disk disk;
    struct disk *local;
    struct s3 *s3;
    uint64_t limit_bytes;
    uint64_t free_bytes;

    pthread_mutex_t lock;
    MAP(struct ranges) index; /* by pack */
    struct list entries;      /* least recently used first */
    uint64_t bytes;
};

struct pack_key node_key(uint32_t node)
{
    struct pack_key key;
    (void)snprintf(key.text, sizeof key.text, NODES_FOLDER "/%06" PRIx32, node);
    return key;
}

struct pack_key pack_key(uint64_t pack)
{
    struct pack_key key;
    (void)snprintf(key.text, sizeof key.text, "%.14s/%" PRIu64 ".pack",
                   node_key(pack_node(pack)).text, pack);
    return key;
}

static struct cache *cache_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct cache, disk);
}

/* How many of the ranges begin at or before `offset`. */
static size_t count_until(const struct ranges *ranges, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = ranges->entries.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (ranges->entries.items[middle]->offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* This and the next three need the lock. */
static struct entry *holder_of(const struct cache *cache, uint64_t pack, uint64_t offset,
                               uint64_t size)
{
    const struct ranges *ranges = MAP_FIND(cache->index, KEY(0, pack));
    const size_t count = ranges ? count_until(ranges, offset) : 0;
    struct entry *entry = count > 0 ? ranges->entries.items[count - 1] : NULL;
    return entry && entry->offset + entry->file.size >= offset + size ? entry : NULL;
}

static void drop(struct cache *cache, struct entry *entry)
{
    struct ranges *ranges = MAP_AT(cache->index, KEY(0, entry->pack));
    const size_t after = count_until(ranges, entry->offset);
    struct entry **items = ranges->entries.items;
    for (size_t i = after; i < ranges->entries.count; i++)
        items[i - 1] = items[i];
    if (--ranges->entries.count == 0) {
        ARRAY_FREE(ranges->entries);
        MAP_REMOVE(cache->index, KEY(0, entry->pack));
    }
    struct error ignored;
    cache->local->remove(cache->local, entry->file.name, &ignored);
    cache->bytes -= MAX(entry->file.size, LEAST_FILE_BYTES);
    list_remove(&entry->link);
    free(entry);
}

/* No range may hold the new one. Those that it holds go. */
static void insert(struct cache *cache, struct entry *entry)
{
    struct ranges *ranges = MAP_AT(cache->index, KEY(0, entry->pack));
    const size_t at = entry->offset > 0 ? count_until(ranges, entry->offset - 1) : 0;
    const uint64_t end = entry->offset + entry->file.size;
    ARRAY_PUSH(ranges->entries, entry);
    struct entry **items = ranges->entries.items;
    for (size_t i = ranges->entries.count - 1; i > at; i--)
        items[i] = items[i - 1];
    items[at] = entry;
    while (at + 1 < ranges->entries.count &&
           items[at + 1]->offset + items[at + 1]->file.size <= end)
        drop(cache, items[at + 1]);
    list_append(&cache->entries, &entry->link);
    cache->bytes += MAX(entry->file.size, LEAST_FILE_BYTES);
}

static void shrink(struct cache *cache)
{
    LIST_EACH (link, &cache->entries) {
        if (cache->bytes <= cache->limit_bytes &&
            cache->local->free_bytes(cache->local) >= cache->free_bytes)
            break;
        drop(cache, CONTAINER_OF(link, struct entry, link));
    }
}

static void add(struct cache *cache, uint64_t pack, uint64_t offset, const struct disk_entry *file)
{
    pthread_mutex_lock(&cache->lock);
    if (holder_of(cache, pack, offset, file->size)) {
        struct error ignored; /* another thread fetched more meanwhile */
        cache->local->remove(cache->local, file->name, &ignored);
    } else {
        struct entry *entry = NEW(struct entry);
        *entry = (struct entry){.pack = pack, .offset = offset, .file = *file};
        list_init(&entry->link);
        insert(cache, entry);
        shrink(cache);
    }
    pthread_mutex_unlock(&cache->lock);
}

static bool find(struct cache *cache, uint64_t pack, uint64_t offset, uint64_t size,
                 struct entry *found)
{
    pthread_mutex_lock(&cache->lock);
    struct entry *entry = holder_of(cache, pack, offset, size);
    if (entry) {
        list_append(&cache->entries, &entry->link);
        *found = *entry;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry != NULL;
}

static struct disk_entry range_file(uint64_t pack, uint64_t offset, uint64_t size)
{
    struct disk_entry file = {.size = size};
    (void)snprintf(file.name, sizeof file.name, CACHE_FOLDER "/%" PRIx64 "-%" PRIx64 "-%" PRIx64,
                   pack, offset, size);
    return file;
}

static struct disk_entry adopted_file(uint64_t pack, uint64_t size)
{
    struct disk_entry file = {.size = size};
    (void)snprintf(file.name, sizeof file.name, CACHE_FOLDER "/%" PRIu64 ".pack", pack);
    return file;
}

/* Stores `bytes`, or if there are none, fetches the range. A failure only costs a later request. */
static void keep(struct cache *cache, uint64_t pack, uint64_t offset, uint64_t size,
                 struct bytes bytes)
{
    struct disk *local = cache->local;
    const struct disk_entry entry = range_file(pack, offset, size);
    struct error ignored;
    struct disk_file *file =
        size <= cache->limit_bytes / 2 ? local->create(local, entry.name, &ignored) : NULL;
    if (!file)
        return;
    struct buffer piece = {0};
    bool ok = local->append(local, file, bytes, &ignored);
    for (uint64_t done = bytes.size; ok && done < size; done += piece.size) {
        piece.size = 0;
        ok = s3_get(cache->s3, pack_key(pack).text, offset + done, MIN(size - done, PREFETCH_BYTES),
                    &piece, &ignored) &&
             local->append(local, file, buffer_bytes(&piece), &ignored);
    }
    buffer_free(&piece);
    local->close(local, file);
    if (ok)
        add(cache, pack, offset, &entry);
    else
        local->remove(local, entry.name, &ignored);
}

/* A pack moves from each place to the next, so a reader that tries them in order cannot miss it. */
static bool cached_read(struct disk *disk, const char *name, uint64_t offset, size_t size,
                        struct buffer *out, struct error *error)
{
    struct cache *cache = cache_of(disk);
    struct disk *local = cache->local;
    uint64_t pack = 0;
    struct entry entry;
    if (local->read(local, name, offset, size, out, error))
        return true;
    if (!pack_parse_name(name, &pack))
        return false;
    if (find(cache, pack, offset, size, &entry) &&
        local->read(local, entry.file.name, offset - entry.offset, size, out, error))
        return true;
    if (!s3_get(cache->s3, pack_key(pack).text, offset, size, out, error)) {
        if (error->code == ERROR_NOT_FOUND) /* as for a missing file: the trace is still there */
            error->code = ERROR_DISK;
        return false;
    }
    keep(cache, pack, offset, size, (struct bytes){out->data + out->size - size, size});
    return true;
}

static void cached_prefetch(struct disk *disk, const char *name, uint64_t offset, uint64_t size)
{
    struct cache *cache = cache_of(disk);
    uint64_t pack = 0;
    struct entry entry;
    struct error absent;
    struct buffer nothing = {0};
    if (pack_parse_name(name, &pack) &&
        !cache->local->read(cache->local, name, 0, 0, &nothing, &absent) &&
        !find(cache, pack, offset, size, &entry))
        keep(cache, pack, offset, size, buffer_bytes(&nothing));
    buffer_free(&nothing);
}

/* Everything else is the local disk's. */
#define LOCALLY(call, ...) cache_of(disk)->local->call(cache_of(disk)->local, __VA_ARGS__)

static struct disk_file *cached_create(struct disk *disk, const char *name, struct error *error)
{
    return LOCALLY(create, name, error);
}

static bool cached_append(struct disk *disk, struct disk_file *file, struct bytes bytes,
                          struct error *error)
{
    return LOCALLY(append, file, bytes, error);
}

static bool cached_sync(struct disk *disk, struct disk_file *file, struct error *error)
{
    return LOCALLY(sync, file, error);
}

static void cached_close(struct disk *disk, struct disk_file *file)
{
    LOCALLY(close, file);
}

static bool cached_rename(struct disk *disk, const char *from, const char *to, struct error *error)
{
    return LOCALLY(rename, from, to, error);
}

static bool cached_remove(struct disk *disk, const char *name, struct error *error)
{
    return LOCALLY(remove, name, error);
}

static bool cached_sync_folder(struct disk *disk, const char *folder, struct error *error)
{
    return LOCALLY(sync_folder, folder, error);
}

static bool cached_list(struct disk *disk, const char *folder, struct disk_listing *listing,
                        struct error *error)
{
    return LOCALLY(list, folder, listing, error);
}

static uint64_t cached_free_bytes(struct disk *disk)
{
    return cache_of(disk)->local->free_bytes(cache_of(disk)->local);
}

/* Adopted packs were synced, and are kept. Fetched ranges were not. */
static bool take_stock(struct cache *cache, struct error *error)
{
    struct disk *local = cache->local;
    struct disk_listing listing = {0};
    bool ok = local->list(local, CACHE_FOLDER, &listing, error);
    ARRAY_EACH (file, listing.entries) {
        const uint64_t pack = strtoull(file->name + sizeof CACHE_FOLDER, NULL, 10);
        if (strcmp(file->name, adopted_file(pack, 0).name) == 0)
            add(cache, pack, 0, file);
        else
            ok = ok && local->remove(local, file->name, error);
    }
    ARRAY_FREE(listing.entries);
    return ok;
}

struct cache *cache_open(struct disk *local, struct s3 *s3, uint64_t limit_bytes,
                         uint64_t free_bytes, struct error *error)
{
    struct cache *cache = NEW(struct cache);
    *cache = (struct cache){
        .disk = {.create = cached_create,
                 .append = cached_append,
                 .sync = cached_sync,
                 .close = cached_close,
                 .read = cached_read,
                 .prefetch = cached_prefetch,
                 .rename = cached_rename,
                 .remove = cached_remove,
                 .sync_folder = cached_sync_folder,
                 .list = cached_list,
                 .free_bytes = cached_free_bytes},
        .local = local,
        .s3 = s3,
        .limit_bytes = limit_bytes,
        .free_bytes = free_bytes,
    };
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->entries);
    if (take_stock(cache, error))
        return cache;
    cache_close(cache);
    return NULL;
}

void cache_close(struct cache *cache)
{
    if (!cache)
        return;
    LIST_EACH (link, &cache->entries)
        free(CONTAINER_OF(link, struct entry, link));
    MAP_EACH (ranges, cache->index)
        ARRAY_FREE(ranges->entries);
    MAP_FREE(cache->index);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

struct disk *cache_disk(struct cache *cache)
{
    return &cache->disk;
}

uint64_t cache_bytes(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    const uint64_t bytes = cache->bytes;
    pthread_mutex_unlock(&cache->lock);
    return bytes;
}

bool cache_adopt(struct cache *cache, uint64_t pack, uint64_t size, struct error *error)
{
    const struct disk_entry file = adopted_file(pack, size);
    cache_forget(cache, pack); /* after a power cut it may be in both folders */
    if (!cache->local->rename(cache->local, pack_name(pack).text, file.name, error))
        return false;
    add(cache, pack, 0, &file);
    return true;
}

void cache_forget(struct cache *cache, uint64_t pack)
{
    pthread_mutex_lock(&cache->lock);
    for (const struct ranges *ranges; (ranges = MAP_FIND(cache->index, KEY(0, pack))) != NULL;)
        drop(cache, ARRAY_LAST(ranges->entries));
    pthread_mutex_unlock(&cache->lock);
}

void cache_trim(struct cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    shrink(cache);
    pthread_mutex_unlock(&cache->lock);
}
