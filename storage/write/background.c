/* The store's two threads. The committer only syncs the journal, so that acknowledgements never
 * wait for the keeper, which checkpoints and compacts. */
#include "storage/write/core.h"

#include <time.h>

#define TICK_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S

/* Bounds the time that replay takes after a crash. */
#define JOURNAL_BYTES (32 * MIB)

void background_init(struct background *background)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&background->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&background->lock, NULL);
}

void background_free(struct background *background)
{
    pthread_mutex_destroy(&background->lock);
    pthread_cond_destroy(&background->changed);
}

static void wake(struct background *background)
{
    if (atomic_exchange(&background->is_woken, true))
        return;
    pthread_mutex_lock(&background->lock);
    pthread_cond_signal(&background->changed);
    pthread_mutex_unlock(&background->lock);
}

/* While `is_deaf`, only the time or a stop ends the sleep. */
static void sleep_for(struct store *store, struct background *background, int64_t ns, bool is_deaf)
{
    const int64_t end = monotonic_ns() + ns;
    const struct timespec deadline = {end / NS_PER_S, end % NS_PER_S};
    pthread_mutex_lock(&background->lock);
    while (!store->is_stopping && (is_deaf || !background->is_woken))
        if (pthread_cond_timedwait(&background->changed, &background->lock, &deadline) != 0)
            break;
    background->is_woken = false;
    pthread_mutex_unlock(&background->lock);
}

bool checkpoint_is_urgent(const struct store *store)
{
    const uint64_t journal = journal_written_bytes(store->journal);
    return store->unsaved_bytes >= CHECKPOINT_SHARE(store) || journal > JOURNAL_BYTES ||
           journal > store->journal_room / 2;
}

void background_notify(struct store *store)
{
    wake(&store->committer);
    if (checkpoint_is_urgent(store))
        wake(&store->keeper);
}

static void *run_committer(void *argument)
{
    struct store *store = argument;
    while (!store->is_stopping) {
        struct error error;
        const bool was_failing = store->is_commit_failing;
        if (!store_commit(store, &error) && !was_failing)
            store_report(store, &error);
        sleep_for(store, &store->committer, TICK_NS, store->is_commit_failing);
    }
    return NULL;
}

static void *run_keeper(void *argument)
{
    struct store *store = argument;
    const struct store_options *options = &store->options;
    const int64_t tick_ns = MIN(TICK_NS, MIN(options->checkpoint_ns, options->compact_ns));
    int64_t checkpointed = monotonic_ns();
    int64_t compacted = checkpointed;
    while (!store->is_stopping) {
        struct error error;
        const bool was_failing = store->is_checkpoint_failing;
        const bool is_full = store_pressure(store) == PRESSURE_DISK;
        const int64_t now = monotonic_ns();
        pthread_mutex_lock(&store->upkeep);
        space_keep_ballast(store, true);
        pthread_mutex_unlock(&store->upkeep);
        if (was_failing || checkpoint_is_urgent(store) ||
            now - checkpointed >= options->checkpoint_ns) {
            checkpointed = now;
            if (!store_checkpoint(store, &error) && !was_failing)
                store_report(store, &error);
        }
        if (now - compacted >= options->compact_ns || (is_full && now - compacted >= RETRY_NS)) {
            bool is_done = false;
            if (!store_compact(store, &is_done, &error) && !is_full)
                store_report(store, &error);
            compacted = monotonic_ns();
        }
        const bool is_failing = store->is_checkpoint_failing;
        sleep_for(store, &store->keeper, is_failing ? RETRY_NS : tick_ns, is_failing);
    }
    return NULL;
}

void store_start(struct store *store)
{
    if (pthread_create(&store->committer.thread, NULL, run_committer, store) != 0 ||
        pthread_create(&store->keeper.thread, NULL, run_keeper, store) != 0)
        abort();
    store->is_started = true;
}

void background_stop(struct store *store)
{
    if (!store->is_started)
        return;
    store->is_stopping = true;
    struct background *const threads[] = {&store->committer, &store->keeper};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i]->is_woken = false;
        wake(threads[i]);
        pthread_join(threads[i]->thread, NULL);
    }
}
