/* A node's part in compaction. It looks after its own packs, and the keeper also after those of
 * nodes that have been silent for a grace period.
 *
 * If such a node is in fact at work, or comes back, no harm is done: the keeper only copies, and
 * both remove only what nobody needs. */
#include "storage/node/state.h"

/* Every round lists every node's folder, so one that stays silent for this long is emptied. */
#define GRACES_UNTIL_STRANDED 24

struct peers {
    ARRAY(struct peer) list;
};

static struct peers departed_in_our_care(struct node *node)
{
    struct peers departed = {0};
    pthread_mutex_lock(&node->lock);
    MAP_EACH (peer, node->peers)
        if (node->options->is_keeper && peer_has_departed(node, peer))
            ARRAY_PUSH(departed.list, *peer);
    pthread_mutex_unlock(&node->lock);
    return departed;
}

bool node_pack_usage(struct node *node, struct pack_usages *usages, struct error *error)
{
    struct catalog *catalog = node->store->catalog;
    struct peers departed = departed_in_our_care(node);
    bool ok = catalog_pack_usage(catalog, node->id, usages, error);
    ARRAY_EACH (peer, departed.list) {
        const size_t first = usages->packs.count;
        const int64_t graces = (monotonic_ns() - peer->heard_ns) / node->options->grace_ns;
        ok = ok && catalog_pack_usage(catalog, peer->id, usages, error);
        for (size_t i = first; i < usages->packs.count; i++)
            usages->packs.items[i].is_stranded = graces >= GRACES_UNTIL_STRANDED;
    }
    ARRAY_FREE(departed.list);
    return ok;
}

static bool abandon_uploads(struct node *node, uint32_t departed, struct error *error)
{
    struct catalog *catalog = node->store->catalog;
    struct branch_list open = {0};
    bool ok = catalog_find_open(catalog, departed, &open, error);
    Manifest *manifest = MESSAGE_NEW(Manifest, manifest);
    ARRAY_EACH (id, open.ids) {
        StoredTrace *trace = NULL;
        struct buffer progress = {0};
        ok = ok && catalog_read(catalog, *id, &trace, &progress, NULL, error);
        if (trace) {
            trace->is_abandoned = trace->state == TRACE_STATE__TRACE_OPEN || trace->is_abandoned;
            manifest_add_trace(manifest, trace, buffer_bytes(&progress));
        }
        buffer_free(&progress);
    }
    ARRAY_FREE(open.ids);
    if (ok && manifest->n_traces > 0)
        return node_publish(node, manifest, error);
    MESSAGE_FREE(manifest);
    return ok;
}

/* Every reader on every node knows all that was in the bucket by this time. */
static int64_t oldest_view(struct node *node)
{
    int64_t view_ns = (int64_t)pins_oldest_view(node->store);
    pthread_mutex_lock(&node->lock);
    MAP_EACH (peer, node->peers)
        if (!peer_has_departed(node, peer))
            view_ns = MIN(view_ns, peer->view_ns);
    pthread_mutex_unlock(&node->lock);
    return view_ns;
}

/* What replaced the pack must be in the bucket first. The grace allows for the nodes' clocks. */
static bool is_removable(struct node *node, uint64_t pack, int64_t view_ns)
{
    const uint64_t newest = node_newest_pack(node);
    if (pack == newest)
        return false; /* it stays in packs/, as ship.c explains */
    struct dead_pack *dead = MAP_AT(node->dead, KEY(0, pack));
    if (dead->newest_pack == 0)
        dead->newest_pack = newest;
    if (dead->since_ns == 0 && node->shipped_pack >= dead->newest_pack)
        dead->since_ns = store_now(node->store);
    return dead->since_ns != 0 && dead->since_ns + node->options->grace_ns <= view_ns;
}

static bool remove_pack(struct node *node, uint64_t pack, struct error *error)
{
    if (!s3_delete(node->options->s3, pack_key(pack).text, error))
        return false;
    cache_forget(node->cache, pack);
    MAP_REMOVE(node->dead, KEY(0, pack));
    return catalog_forget_pack(node->store->catalog, pack, error);
}

bool node_sweep(struct node *node, struct error *error)
{
    const struct bytes no_key = {0};
    node_await(node, &node->shipped_pack, node_newest_pack(node));
    node_await(node, &node->rounds_done, store_request_round(node->store, no_key));
    struct peers departed = departed_in_our_care(node);
    struct pack_usages usages = {0};
    bool ok = true;
    ARRAY_EACH (peer, departed.list)
        ok = ok && abandon_uploads(node, peer->id, error);
    ok = ok && node_pack_usage(node, &usages, error);
    const int64_t view_ns = oldest_view(node);
    ARRAY_EACH (pack, usages.packs)
        if (ok && !node->store->is_stopping && pack->live_bytes == 0 && !pack->is_damaged &&
            is_removable(node, pack->number, view_ns))
            ok = remove_pack(node, pack->number, error);
    ARRAY_FREE(usages.packs);
    ARRAY_FREE(departed.list);
    return ok;
}
