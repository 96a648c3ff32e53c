/* Joining a bucket, and starting up as one of its nodes. */
#include "protocol/base/text.h"
#include "storage/node/state.h"

#include <inttypes.h>

/* "ID URL", which ties the data directory to one node of one store. */
#define IDENTITY_NAME PACK_FOLDER "/node"
#define ID_DIGITS (NODE_BITS / 4)

static bool is_taken(const struct disk_listing *nodes, uint32_t id)
{
    ARRAY_EACH (folder, nodes->entries)
        if (bytes_start_with(bytes_of(folder->name), bytes_of(node_key(id).text)))
            return true;
    return id == 0;
}

static bool write_identity(const struct node *node, struct error *error)
{
    struct disk *disk = node->local;
    struct disk_file *file = disk->remove(disk, UNFINISHED_PACK, error)
                                 ? disk->create(disk, UNFINISHED_PACK, error)
                                 : NULL;
    if (!file)
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "%06" PRIx32 " %s\n", node->id, s3_url(node->options->s3));
    const bool ok = disk->append(disk, file, buffer_bytes(&text), error) &&
                    disk->sync(disk, file, error) &&
                    disk->rename(disk, UNFINISHED_PACK, IDENTITY_NAME, error);
    disk->close(disk, file);
    buffer_free(&text);
    return ok && disk->sync_folder(disk, PACK_FOLDER, error);
}

static bool join(struct node *node, struct error *error)
{
    struct disk_listing nodes = {0};
    const bool ok = s3_list(node->options->s3, NODES_FOLDER, "", &nodes, error);
    while (is_taken(&nodes, node->id))
        node->id = pack_node(branch_random());
    ARRAY_FREE(nodes.entries);
    return ok && write_identity(node, error);
}

static bool read_identity(struct node *node, const struct disk_entry *file, struct error *error)
{
    struct buffer text = {0};
    bool ok = node->local->read(node->local, file->name, 0, file->size, &text, error);
    node->id = pack_node(strtoul(buffer_string(&text), NULL, 16));
    struct bytes rest = buffer_bytes(&text);
    const struct bytes id = bytes_split(&rest, ' ');
    const struct bytes url = bytes_split(&rest, '\n');
    ok = ok &&
         ((id.size == ID_DIGITS && node->id != 0) ||
          FAIL(error, ERROR_DAMAGED, IDENTITY_NAME " is damaged")) &&
         (bytes_equal(url, bytes_of(s3_url(node->options->s3))) ||
          FAIL(error, ERROR_CONFLICT, "the data directory belongs to another store, %.*s",
               (int)MIN(url.size, 200), (const char *)url.data));
    buffer_free(&text);
    return ok;
}

static bool identify(struct node *node, struct error *error)
{
    struct disk_listing listing = {0};
    bool ok = node->local->list(node->local, PACK_FOLDER, &listing, error);
    ARRAY_EACH (file, listing.entries)
        if (ok && strcmp(file->name, IDENTITY_NAME) == 0)
            ok = read_identity(node, file, error);
    ARRAY_FREE(listing.entries);
    return ok && (node->id != 0 || join(node, error));
}

/* A lone server's packs become the start of the node's log, in the same order. */
static bool renumber_packs(const struct node *node, struct error *error)
{
    struct disk *disk = node->local;
    struct pack_files packs = {0};
    bool ok = disk->remove(disk, UNFINISHED_PACK, error) && pack_list(disk, &packs, error);
    for (size_t i = packs.files.count; ok && i-- > 0;) {
        const struct pack_file *file = &packs.files.items[i];
        const uint64_t number = FIRST_SHARED_PACK + (file->number << NODE_BITS) + node->id;
        if (file->number < FIRST_SHARED_PACK)
            ok = disk->rename(disk, file->entry.name, pack_name(number).text, error);
    }
    ARRAY_FREE(packs.files);
    return ok && disk->sync_folder(disk, PACK_FOLDER, error);
}

bool node_open(struct store *store, struct error *error)
{
    struct node *node = store->node = NEW(struct node);
    node->store = store;
    node->options = &store->options.node;
    node->local = store->options.disk;
    node->highest_pack = FIRST_SHARED_PACK;
    pthread_mutex_init(&node->beginning, NULL);
    pthread_mutex_init(&node->lock, NULL);
    monotonic_condition_init(&node->progressed);
    if (!identify(node, error) || !renumber_packs(node, error))
        return false;
    store->node_id = node->id;
    node->cache = cache_open(node->local, node->options->s3, node->options->cache_bytes,
                             2 * store->options.reserve_bytes, error);
    if (node->cache)
        store->options.disk = cache_disk(node->cache);
    return node->cache != NULL;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    cache_close(node->cache);
    ARRAY_FREE(node->queue);
    ARRAY_FREE(node->wanted.keys);
    MAP_FREE(node->peers);
    MAP_FREE(node->dead);
    pthread_cond_destroy(&node->progressed);
    pthread_mutex_destroy(&node->lock);
    pthread_mutex_destroy(&node->beginning);
    free(node);
}

static bool has_pack(const struct pack_numbers *known, uint64_t number)
{
    ARRAY_EACH (pack, known->numbers)
        if (*pack == number)
            return true;
    return false;
}

/* The journal builds on our own packs, of which packs/ has only the last few. A catalog that has
 * the first of those has all before it, and then the bucket can wait. */
static bool catch_up(struct node *node, const struct pack_files *local, struct error *error)
{
    struct store *store = node->store;
    struct pack_numbers known = {0};
    bool ok = catalog_list_packs(store->catalog, &known, error);
    const bool is_usable =
        ok && (known.numbers.count == 0 || known.numbers.items[0] >= FIRST_SHARED_PACK);
    const bool is_enough =
        is_usable && local->files.count > 0 && has_pack(&known, local->files.items[0].number);
    if (is_usable && known.numbers.count > 0)
        node->highest_pack = ARRAY_LAST(known.numbers);
    ARRAY_FREE(known.numbers);
    if (!is_usable && (ok || error->code == ERROR_DAMAGED))
        ok = catalog_clear(store->catalog, error);
    if (!ok || node_follow(node, error))
        return ok;
    if (!is_enough || error->code != ERROR_UNAVAILABLE)
        return false;
    store_report(store, error);
    node->is_failing = true;
    return true;
}

bool node_recover(struct node *node, struct error *error)
{
    struct store *store = node->store;
    struct pack_files local = {0};
    bool ok = pack_list(node->local, &local, error) && catch_up(node, &local, error);
    ARRAY_EACH (file, local.files) {
        bool is_known = false;
        ok = ok && catalog_has_pack(store->catalog, file->number, &is_known, error) &&
             (is_known || catalog_apply_file(store->catalog, &store->options, file, error));
        node_note_pack(node, file->number, file->entry.size);
    }
    ARRAY_FREE(local.files);
    node->published_ns = 0; /* so that the others hear of us at once */
    return ok;
}
