/* Rewrites a trace's blocks with the columnar codec, and gathers neighbouring small ones into one,
 * in order of time. A trickling device gets a block at every checkpoint, and a trace that is read
 * while open gets one at every read. */
#include "storage/block/buffers.h"
#include "storage/write/trace.h"

#define TRACES_PER_STEP 1024
/* About half a second of encoding, for which a checkpoint may have to wait. */
#define PLAIN_BYTES_PER_STEP (6 * MIB)

/* An open trace waits for this many, so that its bytes are rewritten only a few times. */
#define OPEN_TRACE_BLOCKS 8

struct gathering {
    struct store *store;
    struct pack_writer writer;
    struct record_sink sink;
    struct buffers buffers;
    uint64_t plain_bytes; /* rewritten in this step */
    int64_t saved_bytes;  /* from the current trace */
};

static void add_record(struct record_sink *sink, uint32_t lane, const struct record *record)
{
    buffers_add(&CONTAINER_OF(sink, struct gathering, sink)->buffers, lane, record);
}

/* A damaged block stays as it is, so that it goes on being reported. */
static bool gather_run(struct gathering *gathering, const StoredTrace *trace,
                       const struct block *run, size_t count, struct error *error)
{
    uint64_t size = 0;
    for (const struct block *block = run; block < run + count; block++) {
        const unsigned retried =
            block->last_number < trace->waiting_from ? 1U << STREAM_WAITING : 0;
        size += block->size;
        if (!block_replay(gathering->store->options.disk, block, ~retried, &gathering->sink,
                          error)) {
            buffers_free(&gathering->buffers);
            return error->code == ERROR_DAMAGED;
        }
    }
    struct block gathered =
        buffers_seal(&gathering->buffers, gathering->store->options.block_bytes, EFFORT_SMALL);
    gathered.first_number = run[0].first_number;
    gathered.last_number = run[count - 1].last_number;
    gathering->plain_bytes += gathered.plain_size;
    gathering->saved_bytes += (int64_t)size - (int64_t)gathered.size;
    const bool ok = pack_add_block(&gathering->writer, trace_id_of(trace->id), &gathered, error);
    block_release(&gathered);
    return ok;
}

/* How many blocks from `first` on fit in one. */
static size_t measure_run(const struct store *store, const struct block *first, size_t available)
{
    size_t count = 1;
    uint64_t total = first->plain_size;
    while (count < available && first[count].first_number == first[count - 1].last_number + 1 &&
           total + first[count].plain_size <= store->options.block_bytes)
        total += first[count++].plain_size;
    return count;
}

/* A run that may grow also waits until it has doubled. */
static bool is_due(const struct block *run, size_t count, bool may_grow)
{
    if (!may_grow)
        return count > 1 || !run->is_compact;
    uint64_t added = 0;
    for (size_t i = 1; i < count; i++)
        added += run[i].plain_size;
    return count >= OPEN_TRACE_BLOCKS && added >= run->plain_size;
}

/* Sets `is_done` unless the step's allowance ran out first. */
static bool gather_trace(struct gathering *gathering, struct trace_id id, bool *is_done,
                         struct error *error)
{
    StoredTrace *trace = NULL;
    struct block_list list = {0};
    bool ok = catalog_read(gathering->store->catalog, id, &trace, NULL, &list, error);
    size_t at = 0;
    while (ok && trace && at < list.blocks.count && gathering->plain_bytes < PLAIN_BYTES_PER_STEP) {
        const struct block *run = &list.blocks.items[at];
        const size_t count = measure_run(gathering->store, run, list.blocks.count - at);
        at += count;
        const bool may_grow = trace->state == TRACE_STATE__TRACE_OPEN && at == list.blocks.count;
        ok = !is_due(run, count, may_grow) || gather_run(gathering, trace, run, count, error);
    }
    *is_done = !trace || at == list.blocks.count;
    block_list_free(&list);
    MESSAGE_FREE(trace);
    return ok;
}

struct saving {
    struct trace_id id;
    int64_t bytes;
};

/* Only a figure for display, so it waits for the next checkpoint and is not journalled. */
static void note_saving(struct store *store, const struct saving *saving)
{
    struct error ignored;
    struct trace *trace = store_lock_trace(store, saving->id, &ignored);
    if (trace) {
        trace_note_saving(trace, saving->bytes);
        store_unlock_trace(store, trace);
    }
}

bool store_gather(struct store *store, bool *is_done, struct error *error)
{
    struct gathering gathering = {.store = store, .sink = {add_record}};
    struct id_list due = {0};
    struct id_list finished = {0};
    ARRAY(struct saving) savings = {0};
    store_start_pack(store, &gathering.writer);
    bool ok = catalog_find_ungathered(store->catalog, TRACES_PER_STEP, &due, error);
    bool is_finished = true;
    for (size_t i = 0; ok && is_finished && i < due.ids.count; i++) {
        gathering.saved_bytes = 0;
        ok = gather_trace(&gathering, due.ids.items[i], &is_finished, error);
        if (is_finished)
            ARRAY_PUSH(finished.ids, due.ids.items[i]);
        if (gathering.saved_bytes != 0)
            ARRAY_PUSH(savings, (struct saving){due.ids.items[i], gathering.saved_bytes});
    }
    ok = ok && (gathering.writer.manifest->n_blocks == 0 ||
                store_publish_pack(store, &gathering.writer, error));
    for (size_t i = 0; ok && i < savings.count; i++)
        note_saving(store, &savings.items[i]);
    ok = ok && catalog_mark_gathered(store->catalog, &finished, error);
    *is_done = due.ids.count == 0;
    pack_writer_free(&gathering.writer);
    ARRAY_FREE(savings);
    ARRAY_FREE(finished.ids);
    ARRAY_FREE(due.ids);
    return ok;
}
