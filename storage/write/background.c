/* The store's threads. The committer only syncs the journal, so that acknowledgements wait for
 * nothing else. The checkpointer only checkpoints, so that memory is freed however long the
 * compactor takes. A node's courier does all that it has to with the bucket, except read and
 * compact. */
#include "storage/find/digests.h"
#include "storage/node/node.h"

#include <time.h>

#define TICK_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define HURRIES_PER_FOLLOWING 20 /* so that a node's packs follow time, not uploads */

/* These bound the time of a start after a crash, which replays each byte and lists each trace. */
#define JOURNAL_BYTES (32 * MIB)
#define UNSAVED_ENDS ((size_t)8192)

#define THREADS(store)                                                                             \
    {                                                                                              \
        &(store)->committer, &(store)->checkpointer, &(store)->compactor, &(store)->courier        \
    }

void monotonic_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void background_init(struct store *store)
{
    struct background *const threads[] = THREADS(store);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        monotonic_condition_init(&threads[i]->changed);
        pthread_mutex_init(&threads[i]->lock, NULL);
    }
}

void background_free(struct store *store)
{
    struct background *const threads[] = THREADS(store);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_mutex_destroy(&threads[i]->lock);
        pthread_cond_destroy(&threads[i]->changed);
    }
}

void background_wake(struct background *background)
{
    if (atomic_exchange(&background->is_woken, true))
        return;
    pthread_mutex_lock(&background->lock);
    pthread_cond_signal(&background->changed);
    pthread_mutex_unlock(&background->lock);
}

void background_sleep(struct store *store, struct background *background, int64_t ns, bool is_deaf)
{
    const int64_t end = monotonic_ns() + MAX(ns, 0);
    const struct timespec deadline = {end / NS_PER_S, end % NS_PER_S};
    pthread_mutex_lock(&background->lock);
    while (!store->is_stopping && (is_deaf || !background->is_woken))
        if (pthread_cond_timedwait(&background->changed, &background->lock, &deadline) != 0)
            break;
    background->is_woken = false;
    pthread_mutex_unlock(&background->lock);
}

/* Every other node has to index each checkpoint's blocks, so one with the memory makes fewer. */
static uint64_t journal_limit(const struct store *store)
{
    return MAX(JOURNAL_BYTES, store->node ? store->options.memory_bytes / 16 : 0);
}

bool checkpoint_is_urgent(const struct store *store)
{
    const uint64_t journal = journal_written_bytes(store->journal);
    return store->unsaved_bytes >= CHECKPOINT_SHARE(store) || journal > journal_limit(store) ||
           journal > store->journal_room / 2 || store->unsaved_ends >= UNSAVED_ENDS;
}

bool checkpoint_is_overdue(const struct store *store)
{
    return store->unsaved_bytes >= 2 * CHECKPOINT_SHARE(store) ||
           store->unsaved_ends >= 2 * UNSAVED_ENDS;
}

void background_notify(struct store *store)
{
    background_wake(&store->committer);
    if (checkpoint_is_urgent(store))
        background_wake(&store->checkpointer);
}

void store_hurry(struct store *store)
{
    if (store->node) {
        store->is_hurried = true;
        background_wake(&store->checkpointer);
    }
}

static int64_t checkpoint_interval(const struct store *store)
{
    const struct store_options *options = &store->options;
    return MIN(options->checkpoint_ns,
               store->is_hurried ? options->node.follow_ns / HURRIES_PER_FOLLOWING : INT64_MAX);
}

static void *run_committer(void *argument)
{
    struct store *store = argument;
    while (!store->is_stopping) {
        struct error error;
        const bool was_failing = store->is_commit_failing;
        if (!store_commit(store, &error) && !was_failing)
            store_report(store, &error);
        background_sleep(store, &store->committer, TICK_NS, store->is_commit_failing);
    }
    return NULL;
}

static void *run_checkpointer(void *argument)
{
    struct store *store = argument;
    int64_t checkpointed = monotonic_ns();
    while (!store->is_stopping) {
        struct error error;
        const bool was_failing = store->is_checkpoint_failing;
        const int64_t now = monotonic_ns();
        pthread_mutex_lock(&store->upkeep);
        space_keep_ballast(store, true);
        pthread_mutex_unlock(&store->upkeep);
        if (was_failing || checkpoint_is_urgent(store) ||
            now - checkpointed >= checkpoint_interval(store)) {
            store->is_hurried = false;
            checkpointed = now;
            if (!store_checkpoint(store, &error) && !was_failing)
                store_report(store, &error);
        }
        const bool is_failing = store->is_checkpoint_failing;
        const int64_t due_in_ns = checkpoint_interval(store) - (monotonic_ns() - checkpointed);
        background_sleep(store, &store->checkpointer,
                         is_failing ? RETRY_NS : MIN(TICK_NS, due_in_ns), is_failing);
    }
    return NULL;
}

static void *run_compactor(void *argument)
{
    struct store *store = argument;
    const int64_t interval_ns = store->options.compact_ns;
    int64_t compacted = monotonic_ns();
    while (!store->is_stopping) {
        const bool is_stuck = store_pressure(store) >= PRESSURE_DISK;
        const int64_t now = monotonic_ns();
        if (now - compacted >= (is_stuck ? MIN(interval_ns, RETRY_NS) : interval_ns)) {
            struct error error;
            bool is_done = false;
            compacted = now;
            if (!store_compact(store, &is_done, &error) && !is_stuck)
                store_report(store, &error);
        }
        background_sleep(store, &store->compactor, MIN(TICK_NS, interval_ns), true);
    }
    return NULL;
}

static void *run_courier(void *node)
{
    node_run(node);
    return NULL;
}

void store_start(struct store *store)
{
    store->is_started = true;
    if (pthread_create(&store->committer.thread, NULL, run_committer, store) != 0 ||
        pthread_create(&store->checkpointer.thread, NULL, run_checkpointer, store) != 0 ||
        pthread_create(&store->compactor.thread, NULL, run_compactor, store) != 0 ||
        (store->node &&
         pthread_create(&store->courier.thread, NULL, run_courier, store->node) != 0))
        abort();
    digests_start(store->digests);
}

void background_stop(struct store *store)
{
    if (!store->is_started)
        return;
    store->is_stopping = true;
    digests_stop(store->digests);
    struct background *const threads[] = THREADS(store);
    if (store->node)
        node_announce_progress(store->node); /* the compactor may be waiting for the courier */
    for (size_t i = 0; i < COUNT_OF(threads) - !store->node; i++) {
        threads[i]->is_woken = false;
        background_wake(threads[i]);
        pthread_join(threads[i]->thread, NULL);
    }
}
