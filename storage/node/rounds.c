/* The node's thread. It uploads packs as they come, and in each round it follows the other nodes
 * and takes over the uploads that have come to us from them.
 *
 * A request waits for a round that begins after it, and so sees all that was in the bucket by then.
 * One round serves all who wait, and rounds are paced, so their number follows time and not load.
 */
#include "storage/node/state.h"

#define TICK_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define SHIPPING_TURN_NS (500 * NS_PER_MS) /* so that a backlog does not hold up the rounds */
#define LISTINGS_PER_INTERVAL 50
#define INTERVALS_SAVED_UP 2
#define HEARTBEATS_PER_GRACE 4

void node_announce_progress(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    pthread_cond_broadcast(&node->progressed);
    pthread_mutex_unlock(&node->lock);
    node->store->options.host->progressed(node->store->options.host);
}

void node_await(struct node *node, const atomic_uint_fast64_t *counter, uint64_t value)
{
    const int64_t end = monotonic_ns() + STORE_BUCKET_WAIT_NS;
    const struct timespec deadline = {end / NS_PER_S, end % NS_PER_S};
    pthread_mutex_lock(&node->lock);
    while (*counter < value && !node->is_failing && !node->store->is_stopping)
        if (pthread_cond_timedwait(&node->progressed, &node->lock, &deadline) != 0)
            break;
    pthread_mutex_unlock(&node->lock);
}

uint64_t store_request_round(struct store *store, struct bytes upload_key)
{
    struct node *node = store->node;
    struct upload_key key;
    if (!node)
        return 0;
    pthread_mutex_lock(&node->lock);
    if (upload_key.size == sizeof key.bytes && !node->is_failing) {
        memcpy(key.bytes, upload_key.data, sizeof key.bytes);
        ARRAY_PUSH(node->wanted.keys, key);
    }
    node->is_round_wanted = true;
    const uint64_t round = node->rounds_begun + 1;
    pthread_mutex_unlock(&node->lock);
    background_wake(&store->courier);
    return round;
}

uint64_t store_rounds(const struct store *store)
{
    return store->node ? store->node->rounds_done : 0;
}

bool store_is_cut_off(const struct store *store)
{
    return store->node && store->node->is_failing;
}

/* A new branch counts once it is in the bucket and a later following has found no reason against
 * it: see branches.c. */
static bool run_round(struct node *node, struct error *error)
{
    pthread_mutex_lock(&node->lock);
    const uint64_t round = ++node->rounds_begun;
    struct upload_keys wanted = node->wanted;
    node->wanted = (struct upload_keys){0};
    node->is_round_wanted = false;
    pthread_mutex_unlock(&node->lock);

    const int64_t interval_ns = node->options->follow_ns;
    node->paid_ns = MAX(node->paid_ns, monotonic_ns() - INTERVALS_SAVED_UP * interval_ns) +
                    node->listings * interval_ns / LISTINGS_PER_INTERVAL;
    bool did_publish = false;
    bool ok = node_follow(node, error) && node_take_over(node, &wanted, &did_publish, error);
    if (ok && did_publish)
        ok =
            node_ship(node, node_newest_pack(node), monotonic_ns() + STORE_BUCKET_WAIT_NS, error) &&
            node_follow(node, error);
    ARRAY_FREE(wanted.keys);
    node->rounds_done = round;
    return ok;
}

/* The time until the next round, which may be negative. */
static int64_t round_due_in(struct node *node)
{
    pthread_mutex_lock(&node->lock);
    const int64_t due_ns = node->is_failing        ? 0
                           : node->is_round_wanted ? node->paid_ns
                                                   : node->followed_ns + node->options->follow_ns;
    pthread_mutex_unlock(&node->lock);
    return due_ns - monotonic_ns();
}

/* An empty pack says that we are still here, and how old a view our readers have. */
static void beat_if_quiet(struct node *node)
{
    struct error error;
    pthread_mutex_lock(&node->lock);
    const bool is_quiet =
        node->published_ns == 0 ||
        monotonic_ns() - node->published_ns >= node->options->grace_ns / HEARTBEATS_PER_GRACE;
    if (is_quiet)
        node->published_ns = monotonic_ns();
    pthread_mutex_unlock(&node->lock);
    if (is_quiet && !node_publish(node, MESSAGE_NEW(Manifest, manifest), &error))
        store_report(node->store, &error);
}

void node_run(struct node *node)
{
    struct store *store = node->store;
    while (!store->is_stopping) {
        struct error error;
        if (!node->is_failing)
            beat_if_quiet(node);
        cache_trim(node->cache);
        const bool ok = node_ship(node, UINT64_MAX, monotonic_ns() + SHIPPING_TURN_NS, &error) &&
                        (round_due_in(node) > 0 || run_round(node, &error));
        if (!ok && !node->is_failing) {
            error_prefix(&error, "keeping uploads on the local disk until the bucket works again");
            store_report(store, &error);
        }
        node->is_failing = !ok;
        node_announce_progress(node);
        if (!ok)
            background_sleep(store, &store->courier, RETRY_NS, true);
        else if (node->shipped_pack == node_newest_pack(node))
            background_sleep(store, &store->courier, MIN(round_due_in(node), TICK_NS), false);
    }
}
