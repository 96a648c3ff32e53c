#include "storage/find/digests.h"

#include "storage/find/digest.h"

#include <xxhash.h>

/* A search digests a smaller trace in a millisecond or two. */
#define WORTH_PREPARING_BYTES (256 * KIB)
#define WORTH_SAVING_BYTES (512 * MIB)
/* Of a trace as received to its digest. At this it adds about a quarter to what is stored. */
#define LEAST_SAVED_RATIO 64
/* How much is digested after a start: about a minute's work. */
#define WARMING_BYTES (4096 * MIB)
#define WARMING_TRACES 10000
#define MAX_EXPECTED 65536
#define KEPT_OVERHEAD_BYTES 160

struct kept {
    struct heap_node node; /* by when the trace was received */
    struct trace_id id;
    uint64_t version;
    uint8_t *data;
    size_t size;
};

struct digests {
    struct store *store;
    pthread_t thread;
    atomic_bool is_saving;

    pthread_mutex_t lock; /* guards the rest; no other is taken under it */
    pthread_cond_t changed;
    struct id_list expected;
    MAP(struct kept *) kept;
    struct heap by_age;
    size_t memory;
    struct id_list unsaved;
    uint64_t digested_bytes; /* as received */
};

struct digests *digests_new(struct store *store)
{
    struct digests *digests = NEW(struct digests);
    digests->store = store;
    pthread_mutex_init(&digests->lock, NULL);
    pthread_cond_init(&digests->changed, NULL);
    return digests;
}

static void drop_oldest(struct digests *digests)
{
    struct kept *kept = CONTAINER_OF(heap_top(&digests->by_age), struct kept, node);
    heap_pop(&digests->by_age);
    MAP_REMOVE(digests->kept, key_of_bytes(trace_id_bytes(&kept->id)));
    digests->memory -= KEPT_OVERHEAD_BYTES + kept->size;
    free(kept->data);
    free(kept);
}

void digests_free(struct digests *digests)
{
    while (heap_top(&digests->by_age))
        drop_oldest(digests);
    heap_free(&digests->by_age);
    MAP_FREE(digests->kept);
    ARRAY_FREE(digests->expected.ids);
    ARRAY_FREE(digests->unsaved.ids);
    pthread_mutex_destroy(&digests->lock);
    pthread_cond_destroy(&digests->changed);
    free(digests);
}

/* It changes if the upload is resumed. */
static uint64_t version_of(const StoredTrace *trace)
{
    const uint64_t parts[] = {DIGEST_FORMAT, trace->prefix_hash, trace->bytes_received,
                              trace->state};
    return XXH3_64bits(parts, sizeof parts);
}

/* With the lock. Returns the version of the copy, or 0 if there is none. */
static uint64_t copy_kept(const struct digests *digests, struct trace_id id, struct buffer *digest)
{
    struct kept *const *kept = MAP_FIND(digests->kept, key_of_bytes(trace_id_bytes(&id)));
    if (kept)
        buffer_assign(digest, (struct bytes){(*kept)->data, (*kept)->size});
    return kept ? (*kept)->version : 0;
}

bool digests_get(struct digests *digests, const StoredTrace *trace, struct buffer *digest)
{
    const struct trace_id id = trace_id_of(trace->id);
    pthread_mutex_lock(&digests->lock);
    const bool is_kept = copy_kept(digests, id, digest) == version_of(trace);
    pthread_mutex_unlock(&digests->lock);
    if (is_kept)
        return true;
    digest->size = 0;
    if (!catalog_load_digest(digests->store->catalog, id, version_of(trace), digest))
        return false;
    digests->is_saving = true;
    return true;
}

static void keep(struct digests *digests, const StoredTrace *trace, struct bytes digest)
{
    struct kept **slot = MAP_AT(digests->kept, key_of_bytes(message_bytes(trace->id)));
    if (!*slot) {
        *slot = NEW(struct kept);
        **slot = (struct kept){.node.time = trace->received_ns, .id = trace_id_of(trace->id)};
        heap_push(&digests->by_age, &(*slot)->node);
        digests->memory += KEPT_OVERHEAD_BYTES;
    }
    struct kept *kept = *slot;
    digests->memory += digest.size - kept->size;
    free(kept->data);
    kept->data = (uint8_t *)string_copy(digest);
    kept->size = digest.size;
    kept->version = version_of(trace);
}

/* With the lock, which it gives up meanwhile. One that cannot be saved is made again when needed.
 */
static void save_next(struct digests *digests)
{
    const struct trace_id id = digests->unsaved.ids.items[--digests->unsaved.ids.count];
    struct buffer digest = {0};
    struct error ignored;
    const uint64_t version = copy_kept(digests, id, &digest);
    pthread_mutex_unlock(&digests->lock);
    if (version != 0 && store_pressure(digests->store) != PRESSURE_DISK)
        catalog_save_digest(digests->store->catalog, id, version, buffer_bytes(&digest), &ignored);
    buffer_free(&digest);
    pthread_mutex_lock(&digests->lock);
}

void digests_put(struct digests *digests, const StoredTrace *trace, struct bytes digest)
{
    if (trace->state == TRACE_STATE__TRACE_OPEN)
        return;
    pthread_mutex_lock(&digests->lock);
    keep(digests, trace, digest);
    if (trace->bytes_received >= MAX(WORTH_PREPARING_BYTES, digest.size * LEAST_SAVED_RATIO)) {
        ARRAY_PUSH(digests->unsaved.ids, trace_id_of(trace->id));
        digests->digested_bytes += trace->bytes_received;
    }
    if (digests->digested_bytes >= WORTH_SAVING_BYTES)
        digests->is_saving = true;
    while (digests->is_saving && digests->unsaved.ids.count > 0)
        save_next(digests);
    while (digests->memory > DIGEST_SHARE(digests->store))
        drop_oldest(digests);
    pthread_mutex_unlock(&digests->lock);
}

void digests_expect(struct digests *digests, const StoredTrace *trace)
{
    if (trace->bytes_received < WORTH_PREPARING_BYTES)
        return;
    pthread_mutex_lock(&digests->lock);
    if (digests->expected.ids.count < MAX_EXPECTED)
        ARRAY_PUSH(digests->expected.ids, trace_id_of(trace->id));
    pthread_cond_signal(&digests->changed);
    pthread_mutex_unlock(&digests->lock);
}

/* Nothing depends on this: a search makes any digest that it lacks, and reports what fails. */
static void prepare(struct digests *digests, struct trace_id id)
{
    struct error ignored;
    struct buffer digest = {0};
    StoredTrace *trace = store_describe(digests->store, id, &ignored);
    const bool is_needed =
        trace && trace->state != TRACE_STATE__TRACE_OPEN && !digests_get(digests, trace, &digest);
    struct snapshot *snapshot = is_needed ? snapshot_open(digests->store, id, &ignored) : NULL;
    struct digest_maker *maker = snapshot ? digest_maker_new(snapshot) : NULL;
    bool is_done = false;
    for (bool ok = maker != NULL; ok && !is_done && !digests->store->is_stopping;)
        ok = digest_maker_step(maker, &digest, &is_done, &ignored) &&
             digest_maker_memory(maker) <= DIGEST_SHARE(digests->store);
    if (is_done)
        digests_put(digests, digest_maker_trace(maker), buffer_bytes(&digest));
    digest_maker_free(maker);
    buffer_free(&digest);
    MESSAGE_FREE(trace);
}

static void expect_latest(struct digests *digests)
{
    const struct selection finished = {.states = ~(1U << TRACE_STATE__TRACE_OPEN)};
    const struct list_cursor start = {0};
    struct trace_list list = {0};
    struct error ignored;
    uint64_t bytes = 0;
    store_list(digests->store, &finished, start, WARMING_TRACES, &list, &ignored);
    ARRAY_EACH (trace, list.traces)
        if ((bytes += (*trace)->bytes_received) <= WARMING_BYTES)
            digests_expect(digests, *trace);
    trace_list_free(&list);
}

/* The last one expected goes first, so a new trace need not wait for a backlog. */
static void *run(void *argument)
{
    struct digests *digests = argument;
    if (!digests->store->node) /* each node would fetch them all from the bucket */
        expect_latest(digests);
    pthread_mutex_lock(&digests->lock);
    while (!digests->store->is_stopping) {
        if (digests->expected.ids.count == 0) {
            pthread_cond_wait(&digests->changed, &digests->lock);
            continue;
        }
        const struct trace_id id = digests->expected.ids.items[--digests->expected.ids.count];
        pthread_mutex_unlock(&digests->lock);
        prepare(digests, id);
        pthread_mutex_lock(&digests->lock);
    }
    pthread_mutex_unlock(&digests->lock);
    return NULL;
}

void digests_start(struct digests *digests)
{
    if (pthread_create(&digests->thread, NULL, run, digests) != 0)
        abort();
}

void digests_stop(struct digests *digests)
{
    pthread_mutex_lock(&digests->lock);
    pthread_cond_signal(&digests->changed);
    pthread_mutex_unlock(&digests->lock);
    pthread_join(digests->thread, NULL);
}
