/* Our packs' way into the bucket: one at a time and in order, so that what the bucket has is always
 * a whole state of this node. */
#include "storage/node/state.h"

/* Later than every pack that we know of, so that a copy outranks its original on every node. */
uint64_t node_next_pack(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    const uint64_t sequence = (node->highest_pack >> NODE_BITS) + 1;
    pthread_mutex_unlock(&node->lock);
    return sequence << NODE_BITS | node->id;
}

uint64_t node_newest_pack(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    const uint64_t pack = node->newest_pack;
    pthread_mutex_unlock(&node->lock);
    return pack;
}

void node_note_pack(struct node *node, uint64_t pack, uint64_t size)
{
    pthread_mutex_lock(&node->lock);
    ARRAY_PUSH(node->queue, (struct shipment){pack, size, 0});
    node->store->pack_bytes += size;
    node->newest_pack = pack;
    node->highest_pack = MAX(node->highest_pack, pack);
    node->published_ns = monotonic_ns();
    pthread_mutex_unlock(&node->lock);
    background_wake(&node->store->courier);
}

void node_note_checkpoint(struct node *node, uint64_t ticket)
{
    pthread_mutex_lock(&node->lock);
    if (node->queue.count > 0)
        ARRAY_LAST(node->queue).ticket = ticket;
    else
        node->shipped_ticket = ticket;
    pthread_mutex_unlock(&node->lock);
}

static bool peek(struct node *node, struct shipment *next)
{
    pthread_mutex_lock(&node->lock);
    const bool has_next = node->queue.count > 0;
    if (has_next)
        *next = node->queue.items[0];
    pthread_mutex_unlock(&node->lock);
    return has_next;
}

static void pop(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    struct shipment *first = node->queue.items;
    node->store->pack_bytes -= node->kept.size;
    node->kept = *first;
    node->shipped_pack = first->pack;
    node->shipped_ticket = MAX(node->shipped_ticket, first->ticket);
    memmove(first, first + 1, --node->queue.count * sizeof *first);
    pthread_mutex_unlock(&node->lock);
    node_announce_progress(node);
}

/* Leaving packs/ is the only record that a pack was uploaded. The newest stays, to show at the next
 * start whether the catalog is current, and is then uploaded again. */
bool node_ship(struct node *node, uint64_t last, int64_t deadline_ns, struct error *error)
{
    for (struct shipment next;
         peek(node, &next) && next.pack <= last && monotonic_ns() < deadline_ns;) {
        const struct pack_name name = pack_name(next.pack);
        const struct s3_body body = {{NULL, next.size}, node->local, name.text};
        if (!s3_put(node->options->s3, pack_key(next.pack).text, &body, error) ||
            (node->kept.pack != 0 &&
             !cache_adopt(node->cache, node->kept.pack, node->kept.size, error)))
            return false;
        pop(node);
    }
    return true;
}

bool node_ship_all(struct node *node, struct error *error)
{
    return node_ship(node, UINT64_MAX, INT64_MAX, error);
}

uint64_t store_shared(const struct store *store)
{
    return store->node ? store->node->shipped_ticket : store_durable(store);
}

void node_add_usage(struct node *node, struct store_usage *usage)
{
    pthread_mutex_lock(&node->lock);
    ARRAY_EACH (shipment, node->queue)
        usage->unshared_bytes += shipment->size;
    pthread_mutex_unlock(&node->lock);
    usage->is_node = true;
    usage->cache_bytes = cache_bytes(node->cache);
    usage->bucket = s3_totals(node->options->s3);
}
