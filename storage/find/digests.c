#include "storage/find/digests.h"

#include "storage/find/digest.h"

/* A search digests a smaller trace in a millisecond or two. */
#define WORTH_PREPARING_BYTES (256 * KIB)
/* How much is digested after a start: about a minute's work. */
#define WARMING_BYTES (4096 * MIB)
#define WARMING_TRACES 10000
#define MAX_EXPECTED 65536
#define KEPT_OVERHEAD_BYTES 160

struct kept {
    struct heap_node node; /* by when the trace was received */
    struct trace_id id;
    uint64_t bytes_received; /* these two change if the upload is resumed */
    TraceState state;
    uint8_t *data;
    size_t size;
};

struct digests {
    struct store *store;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest; no other is taken under it */
    pthread_cond_t changed;
    struct id_list expected;
    MAP(struct kept *) kept;
    struct heap by_age;
    size_t memory;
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
    pthread_mutex_destroy(&digests->lock);
    pthread_cond_destroy(&digests->changed);
    free(digests);
}

bool digests_get(struct digests *digests, const StoredTrace *trace, struct buffer *digest)
{
    pthread_mutex_lock(&digests->lock);
    struct kept *const *kept = MAP_FIND(digests->kept, key_of_bytes(message_bytes(trace->id)));
    const bool is_current =
        kept && (*kept)->bytes_received == trace->bytes_received && (*kept)->state == trace->state;
    if (is_current)
        buffer_assign(digest, (struct bytes){(*kept)->data, (*kept)->size});
    pthread_mutex_unlock(&digests->lock);
    return is_current;
}

void digests_put(struct digests *digests, const StoredTrace *trace, struct bytes digest)
{
    if (trace->state == TRACE_STATE__TRACE_OPEN)
        return;
    const struct trace_id id = trace_id_of(trace->id);
    pthread_mutex_lock(&digests->lock);
    struct kept **slot = MAP_AT(digests->kept, key_of_bytes(trace_id_bytes(&id)));
    if (!*slot) {
        *slot = NEW(struct kept);
        **slot = (struct kept){.node.time = trace->received_ns, .id = id};
        heap_push(&digests->by_age, &(*slot)->node);
        digests->memory += KEPT_OVERHEAD_BYTES;
    }
    struct kept *kept = *slot;
    digests->memory += digest.size - kept->size;
    free(kept->data);
    kept->data = (uint8_t *)string_copy(digest);
    kept->size = digest.size;
    kept->bytes_received = trace->bytes_received;
    kept->state = trace->state;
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
