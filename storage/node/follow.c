/* Following the other nodes' logs. Usually each folder is listed from the last pack that we
 * applied. At the start and once in each grace period all of it is, which also shows what has been
 * removed.
 */
#include "storage/node/state.h"

#define TRIES 10

bool peer_has_departed(const struct node *node, const struct peer *peer)
{
    return node->followed_ns - peer->heard_ns > node->options->grace_ns;
}

/* Needs the node's lock. */
static struct peer *peer_of(struct node *node, uint32_t id)
{
    struct peer *peer = MAP_AT(node->peers, KEY(0, id));
    if (peer->id == 0)
        *peer = (struct peer){.id = id, .heard_ns = monotonic_ns()};
    return peer;
}

static bool list_log(struct node *node, uint32_t id, bool is_whole, struct pack_files *packs,
                     struct error *error)
{
    struct pack_key after = {""};
    pthread_mutex_lock(&node->lock);
    if (id != node->id && peer_of(node, id)->newest_pack != 0 && !is_whole)
        after = pack_key(peer_of(node, id)->newest_pack);
    pthread_mutex_unlock(&node->lock);
    struct disk_listing listing = {0};
    const bool ok = s3_list(node->options->s3, node_key(id).text, after.text, &listing, error);
    ARRAY_EACH (object, listing.entries) {
        const uint64_t number = strtoull(strrchr(object->name, '/') + 1, NULL, 10);
        if (number >= FIRST_SHARED_PACK && strcmp(object->name, pack_key(number).text) == 0)
            ARRAY_PUSH(packs->files, pack_file_of(number, object->size));
    }
    ARRAY_FREE(listing.entries);
    return ok;
}

static bool list_logs(struct node *node, bool is_whole, struct pack_files *packs,
                      struct error *error)
{
    struct disk_listing folders = {0};
    bool ok = s3_list(node->options->s3, NODES_FOLDER, "", &folders, error);
    ARRAY_EACH (folder, folders.entries) {
        const uint32_t id = pack_node(strtoul(folder->name + sizeof NODES_FOLDER, NULL, 16));
        if (ok && id != 0 && (id != node->id || is_whole))
            ok = list_log(node, id, is_whole, packs, error);
    }
    node->listings = MAX((int64_t)folders.entries.count, 1);
    ARRAY_FREE(folders.entries);
    pack_files_sort(packs);
    return ok;
}

static void note_applied(struct node *node, uint64_t pack, const Manifest *manifest)
{
    pthread_mutex_lock(&node->lock);
    node->highest_pack = MAX(node->highest_pack, pack);
    struct peer *peer = pack_node(pack) != node->id ? peer_of(node, pack_node(pack)) : NULL;
    if (peer && pack > peer->newest_pack) {
        peer->newest_pack = pack;
        peer->heard_ns = monotonic_ns();
        peer->view_ns = manifest ? manifest->view_ns : peer->view_ns;
    }
    pthread_mutex_unlock(&node->lock);
}

static bool apply(struct node *node, const struct pack_file *file, struct error *error)
{
    struct store *store = node->store;
    bool is_known = false;
    if (!catalog_has_pack(store->catalog, file->number, &is_known, error))
        return false;
    Manifest *manifest =
        is_known ? NULL : pack_read_manifest(store->options.disk, &file->entry, error);
    if (!is_known && !manifest) {
        if (error->code != ERROR_DAMAGED)
            return false;
        store_report(store, error);
    }
    const bool ok =
        is_known || store_apply_pack(store, file->number, file->entry.size, manifest, error);
    if (ok)
        note_applied(node, file->number, manifest);
    MESSAGE_FREE(manifest);
    return ok;
}

/* A pack may be removed between its listing and its reading, as when there is much to catch up
 * with. The rest are applied all the same, so that the next try has little to do. */
static bool apply_all(struct node *node, const struct pack_files *packs, struct error *error)
{
    bool ok = true;
    ARRAY_EACH (file, packs->files) {
        struct error failure;
        if (apply(node, file, &failure))
            continue;
        *error = failure;
        ok = false;
        if (failure.code != ERROR_DISK)
            break;
    }
    return ok;
}

/* A node that was away may have missed a whole pack's life, and with it the news that made an older
 * one needless. So whatever still rests on a pack that is gone goes too. */
static bool forget_removed(struct node *node, const struct pack_files *present, struct error *error)
{
    struct catalog *catalog = node->store->catalog;
    struct pack_numbers known = {0};
    bool ok = catalog_list_packs(catalog, &known, error);
    size_t at = 0;
    ARRAY_EACH (pack, known.numbers) {
        while (at < present->files.count && present->files.items[at].number < *pack)
            at++;
        const bool is_present =
            at < present->files.count && present->files.items[at].number == *pack;
        if (ok && !is_present && (pack_node(*pack) != node->id || *pack <= node->shipped_pack)) {
            cache_forget(node->cache, *pack);
            ok = catalog_forget_pack(catalog, *pack, error);
        }
    }
    ARRAY_FREE(known.numbers);
    return ok;
}

/* Silence tells nothing of a peer while we cannot hear it, or it cannot reach the bucket either. */
static void note_following(struct node *node, bool ok, int64_t began_ns)
{
    pthread_mutex_lock(&node->lock);
    if (ok)
        node->followed_ns = began_ns;
    MAP_EACH (peer, node->peers)
        if (node->is_failing)
            peer->heard_ns = began_ns;
    pthread_mutex_unlock(&node->lock);
}

static bool follow_once(struct node *node, struct error *error)
{
    const int64_t began_ns = monotonic_ns();
    const int64_t view_ns = store_now(node->store);
    const uint64_t shipped = node->shipped_pack;
    const bool is_whole =
        node->reconciled_ns == 0 || began_ns - node->reconciled_ns >= node->options->grace_ns;
    struct pack_files packs = {0};
    bool ok = list_logs(node, is_whole, &packs, error);
    ok = ok && apply_all(node, &packs, error) && (!is_whole || forget_removed(node, &packs, error));
    ARRAY_FREE(packs.files);
    note_following(node, ok, began_ns);
    if (!ok) {
        if (error->code == ERROR_DISK)
            node->reconciled_ns = 0; /* we may have gone past a pack */
        return false;
    }
    if (is_whole)
        node->reconciled_ns = began_ns;
    node->confirmed_pack = shipped;
    pins_note_view(node->store, (uint64_t)view_ns);
    return true;
}

/* What replaced a removed pack is in the next listing. */
bool node_follow(struct node *node, struct error *error)
{
    for (int tries = 1; !follow_once(node, error); tries++)
        if (error->code != ERROR_DISK || tries == TRIES)
            return false;
    return true;
}
