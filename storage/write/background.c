/* The store's three threads. The committer only syncs the journal, so that acknowledgements wait
 * for nothing else. The keeper only checkpoints, so that memory is freed however long the compactor
 * takes. */
#include "storage/write/core.h"

#include <time.h>

#define TICK_NS (250 * NS_PER_MS)
#define RETRY_NS NS_PER_S

/* These bound the time of a start after a crash, which replays each byte and lists each trace. */
#define JOURNAL_BYTES (32 * MIB)
#define UNSAVED_ENDS ((size_t)8192)

#define THREADS(store)                                                                             \
    {                                                                                              \
        &(store)->committer, &(store)->keeper, &(store)->compactor                                 \
    }

void background_init(struct store *store)
{
    struct background *const threads[] = THREADS(store);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_cond_init(&threads[i]->changed, &monotonic);
        pthread_mutex_init(&threads[i]->lock, NULL);
    }
    pthread_condattr_destroy(&monotonic);
}

void background_free(struct store *store)
{
    struct background *const threads[] = THREADS(store);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_mutex_destroy(&threads[i]->lock);
        pthread_cond_destroy(&threads[i]->changed);
    }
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
           journal > store->journal_room / 2 || store->unsaved_ends >= UNSAVED_ENDS;
}

bool checkpoint_is_overdue(const struct store *store)
{
    return store->unsaved_bytes >= 2 * CHECKPOINT_SHARE(store) ||
           store->unsaved_ends >= 2 * UNSAVED_ENDS;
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
    const int64_t tick_ns = MIN(TICK_NS, options->checkpoint_ns);
    int64_t checkpointed = monotonic_ns();
    while (!store->is_stopping) {
        struct error error;
        const bool was_failing = store->is_checkpoint_failing;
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
        const bool is_failing = store->is_checkpoint_failing;
        sleep_for(store, &store->keeper, is_failing ? RETRY_NS : tick_ns, is_failing);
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
        sleep_for(store, &store->compactor, MIN(TICK_NS, interval_ns), true);
    }
    return NULL;
}

void store_start(struct store *store)
{
    store->is_started = true;
    if (pthread_create(&store->committer.thread, NULL, run_committer, store) != 0 ||
        pthread_create(&store->keeper.thread, NULL, run_keeper, store) != 0 ||
        pthread_create(&store->compactor.thread, NULL, run_compactor, store) != 0)
        abort();
}

void background_stop(struct store *store)
{
    if (!store->is_started)
        return;
    store->is_stopping = true;
    struct background *const threads[] = THREADS(store);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        threads[i]->is_woken = false;
        wake(threads[i]);
        pthread_join(threads[i]->thread, NULL);
    }
}
