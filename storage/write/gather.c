/* Rewrites a trace's blocks with the columnar codec, and gathers neighbours that are small or that
 * overlap into one, in order of time. A trickling device gets a block at every checkpoint, and a
 * trace that is read while open gets one at every read.
 *
 * A step plans, encodes and publishes. Encoding is slow, so it holds no lock and yields to uploads.
 * The blocks that it reads stay where they are, since only compaction moves any. */
#include "storage/block/buffers.h"
#include "storage/node/node.h"
#include "storage/write/trace.h"

#include <sys/resource.h>
#include <unistd.h>

#define TRACES_PER_STEP 512
#define PLAIN_BYTES_PER_STEP (16 * MIB)

/* An open trace waits for this many, so that its bytes are rewritten only a few times. */
#define OPEN_TRACE_BLOCKS 8
/* Overlapping blocks become one of up to this many times the usual size. */
#define OVERLAPPING_BLOCKS 4

/* A tenth of a contested core. With less, a stop could wait long for one block. */
#define ENCODER_NICENESS 10

struct run {
    const struct block *blocks;
    size_t count;
    struct block gathered; /* has no memory until it is made */
};

/* What a step does for one trace. */
struct plan {
    struct branch_id id;
    StoredTrace *trace;            /* NULL if it is gone, or must wait */
    struct branch_infos relatives; /* only on a node */
    struct block_list list;
    ARRAY(struct run) runs;
    bool is_whole; /* nothing is left for the next step */
    int64_t saved_bytes;
};

struct gathering {
    struct store *store;
    ARRAY(struct plan) plans;
    uint64_t plain_bytes;
    struct record_sink sink;
    struct buffers buffers;
    struct error failure; /* of the encoder */
};

struct event_times {
    int64_t middle;
    int64_t last;
};

/* Damage shows when the block is read, and until then it overlaps nothing. */
static struct event_times event_times(struct disk *disk, const struct block *block)
{
    struct event_times times = {INT64_MAX, INT64_MIN};
    struct page_list list = {0};
    struct error ignored;
    MESSAGE_FREE(block_read_header(disk, block, &list, &ignored));
    size_t count = 0;
    ARRAY_EACH (page, list.pages)
        if (page->stream == STREAM_EVENTS)
            list.pages.items[count++] = *page;
    if (count > 0)
        times = (struct event_times){list.pages.items[count / 2].time,
                                     list.pages.items[count - 1].last};
    ARRAY_FREE(list.pages);
    return times;
}

/* A window reads all of a block that it cuts, so a large one joins only if half of its events come
 * before the end of the block before it. Then the window would have read both. */
static bool joins(const struct store *store, const struct block *next, uint64_t run_bytes)
{
    const struct store_options *options = &store->options;
    const uint64_t total = run_bytes + next->plain_size;
    if (next->first_number != next[-1].last_number + 1)
        return false;
    if (total <= options->block_bytes)
        return true;
    return !next->is_compact && next->plain_size >= options->block_bytes / 2 &&
           total <= MIN(OVERLAPPING_BLOCKS * options->block_bytes, options->memory_bytes / 16) &&
           event_times(options->disk, next).middle < event_times(options->disk, next - 1).last;
}

/* A run that may grow also waits until it has doubled. */
static bool is_due(const struct run *run, uint64_t run_bytes, bool may_grow)
{
    if (!may_grow)
        return run->count > 1 || !run->blocks->is_compact;
    return run->count >= OPEN_TRACE_BLOCKS && run_bytes >= 2 * run->blocks->plain_size;
}

static bool is_fork(const struct plan *plan, const struct block *block)
{
    ARRAY_EACH (branch, plan->relatives.branches)
        if (branch->parent == plan->id.number && branch->first_block == block->first_number)
            return true;
    return false;
}

static void plan_runs(struct gathering *gathering, struct plan *plan)
{
    const size_t count = plan->trace ? plan->list.blocks.count : 0;
    size_t at = 0;
    while (at < count && plan->list.blocks.items[at].first_number < plan->trace->first_block)
        at++; /* its ancestors' */
    while (at < count && gathering->plain_bytes < PLAIN_BYTES_PER_STEP) {
        const struct block *first = &plan->list.blocks.items[at];
        struct run run = {.blocks = first};
        uint64_t bytes = 0;
        do
            bytes += first[run.count++].plain_size;
        while (++at < count && !is_fork(plan, &first[run.count]) &&
               joins(gathering->store, &first[run.count], bytes));
        if (is_due(&run, bytes, plan->trace->state == TRACE_STATE__TRACE_OPEN && at == count)) {
            ARRAY_PUSH(plan->runs, run);
            gathering->plain_bytes += bytes;
        }
    }
    plan->is_whole = at == count;
}

/* A node gathers only blocks whose forks it knows: see node/branches.c. Nor may it drop the waiting
 * records that it has retried, if a fork has yet to. */
static bool find_forks(struct store *store, struct plan *plan, struct error *error)
{
    const uint64_t confirmed = node_confirmed_pack(store->node);
    if (!catalog_list_branches(store->catalog, plan->id.trace, &plan->relatives, error))
        return false;
    bool must_wait = false;
    ARRAY_EACH (branch, plan->relatives.branches) {
        must_wait |= branch->id.number == plan->id.number && branch->pack > confirmed;
        if (branch->parent == plan->id.number && branch->first_block > 0 &&
            plan->trace->waiting_from > 0)
            block_list_free(&plan->list);
    }
    if (must_wait) {
        MESSAGE_FREE(plan->trace);
        plan->trace = NULL;
    }
    return true;
}

static bool plan_step(struct gathering *gathering, struct error *error)
{
    struct store *store = gathering->store;
    struct branch_list *queue = &store->ungathered;
    while (queue->ids.count > 0 && gathering->plans.count < TRACES_PER_STEP &&
           gathering->plain_bytes < PLAIN_BYTES_PER_STEP) {
        ARRAY_PUSH(gathering->plans, (struct plan){.id = queue->ids.items[--queue->ids.count]});
        struct plan *plan = &ARRAY_LAST(gathering->plans);
        if (!catalog_read(store->catalog, plan->id, &plan->trace, NULL, &plan->list, error) ||
            (store->node && plan->trace && !find_forks(store, plan, error)))
            return false;
        plan_runs(gathering, plan);
    }
    return true;
}

static void add_record(struct record_sink *sink, const struct record *record)
{
    buffers_add(&CONTAINER_OF(sink, struct gathering, sink)->buffers, record);
}

/* A damaged block stays as it is, so that it goes on being reported. */
static void encode_run(struct gathering *gathering, const StoredTrace *trace, struct run *run)
{
    const struct store_options *options = &gathering->store->options;
    for (const struct block *block = run->blocks; block < run->blocks + run->count; block++) {
        const unsigned retried =
            block->last_number < trace->waiting_from ? 1U << STREAM_WAITING : 0;
        struct error error;
        if (!block_replay(options->disk, block, ~retried, &gathering->sink, &error)) {
            buffers_free(&gathering->buffers);
            if (error.code != ERROR_DAMAGED)
                gathering->failure = error;
            return;
        }
    }
    run->gathered = buffers_seal(&gathering->buffers, options->block_bytes, EFFORT_SMALL);
    run->gathered.first_number = run->blocks[0].first_number;
    run->gathered.last_number = run->blocks[run->count - 1].last_number;
}

static void encode(struct gathering *gathering)
{
    ARRAY_EACH (plan, gathering->plans) {
        ARRAY_EACH (run, plan->runs) {
            if (gathering->store->is_stopping || gathering->failure.code != ERROR_NONE)
                plan->is_whole = false;
            else
                encode_run(gathering, plan->trace, run);
        }
    }
}

static void *run_encoder(void *gathering)
{
    setpriority(PRIO_PROCESS, (id_t)gettid(), ENCODER_NICENESS);
    encode(gathering);
    return NULL;
}

/* A thread cannot raise its priority again, and one that takes locks must not have a low one. */
static bool encode_step(struct gathering *gathering, struct error *error)
{
    pthread_t encoder = 0;
    if (!gathering->store->is_started)
        encode(gathering);
    else if (pthread_create(&encoder, NULL, run_encoder, gathering) != 0 ||
             pthread_join(encoder, NULL) != 0)
        abort();
    if (gathering->failure.code != ERROR_NONE)
        *error = gathering->failure;
    return gathering->failure.code == ERROR_NONE;
}

/* A checkpoint may have deleted the trace since it was planned, or added to it. */
static bool write_plan(struct store *store, struct plan *plan, struct pack_writer *writer,
                       struct branch_list *finished, struct error *error)
{
    StoredTrace *now = NULL;
    bool ok = !plan->trace || catalog_read(store->catalog, plan->id, &now, NULL, NULL, error);
    if (!now)
        return ok;
    if (plan->is_whole && now->block_count == plan->trace->block_count &&
        now->state == plan->trace->state)
        ARRAY_PUSH(finished->ids, plan->id);
    MESSAGE_FREE(now);
    ARRAY_EACH (run, plan->runs) {
        if (!run->gathered.memory)
            continue;
        ok = ok && pack_add_block(writer, plan->id, &run->gathered, error);
        plan->saved_bytes -= (int64_t)run->gathered.size;
        for (size_t i = 0; i < run->count; i++)
            plan->saved_bytes += (int64_t)run->blocks[i].size;
    }
    return ok;
}

/* Only a figure for display, so it waits for the next checkpoint and is not journalled. */
static void note_saving(struct store *store, const struct plan *plan)
{
    struct error ignored;
    struct trace *trace = registry_acquire(store, plan->id, &ignored);
    if (trace) {
        pthread_mutex_lock(&trace->lock);
        if (!trace->is_deleted)
            trace_note_saving(trace, plan->saved_bytes);
        store_unlock_trace(store, trace);
    }
}

static bool publish_step(struct gathering *gathering, struct error *error)
{
    struct store *store = gathering->store;
    struct pack_writer writer;
    struct branch_list finished = {0};
    bool ok = true;
    pthread_mutex_lock(&store->upkeep);
    store_start_pack(store, &writer);
    ARRAY_EACH (plan, gathering->plans)
        ok = ok && write_plan(store, plan, &writer, &finished, error);
    ok = ok && (writer.manifest->n_blocks == 0 || store_publish_pack(store, &writer, error));
    ARRAY_EACH (plan, gathering->plans)
        if (ok && plan->saved_bytes != 0)
            note_saving(store, plan);
    ok = ok && catalog_mark_gathered(store->catalog, &finished, error);
    pack_writer_free(&writer);
    space_measure(store);
    pthread_mutex_unlock(&store->upkeep);
    ARRAY_FREE(finished.ids);
    return ok;
}

bool store_gather(struct store *store, struct error *error)
{
    struct gathering gathering = {.store = store, .sink = {add_record}};
    const bool ok = plan_step(&gathering, error) && encode_step(&gathering, error) &&
                    publish_step(&gathering, error);
    ARRAY_EACH (plan, gathering.plans) {
        if (ok && !plan->is_whole)
            ARRAY_PUSH(store->ungathered.ids, plan->id);
        ARRAY_EACH (run, plan->runs)
            block_release(&run->gathered);
        ARRAY_FREE(plan->runs);
        ARRAY_FREE(plan->relatives.branches);
        block_list_free(&plan->list);
        MESSAGE_FREE(plan->trace);
    }
    ARRAY_FREE(gathering.plans);
    return ok;
}
