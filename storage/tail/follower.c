#include "storage/tail/follower.h"

#include "protocol/base/limit_hits.h"
#include "storage/block/rows.h"
#include "storage/read/cursor.h"
#include "storage/tail/recorder.h"

/* Beyond this many, slices are evidently not being ended, and all are forgotten. */
#define MAX_OPEN_SLICES 65536
#define OPEN_SLICE_MEMORY_BYTES 512

/* An offset guessed from arrival improves a little with most pieces. Following each step would only
 * make wall times jitter. */
#define ARRIVAL_TOLERANCE_NS NS_PER_S

struct live_interval {
    struct interval interval;
    size_t users; /* its sequence until a clear, waiting records, and open slices */
};

struct waiting {
    int64_t time;
    size_t offset; /* of its row */
};

/* One batch's records, other than bundles, in order of time. */
struct run {
    struct heap_node node;
    struct batch *batch;
    ARRAY(struct waiting) records;
    size_t next;
};

static struct live_interval *find_interval(const struct follower *follower, uint32_t id)
{
    struct live_interval *const *live = MAP_FIND(follower->live, KEY(0, id));
    return live ? *live : NULL;
}

static const struct interval *get_interval(struct interval_source *source, uint32_t id)
{
    const struct live_interval *live =
        find_interval(CONTAINER_OF(source, struct follower, intervals), id);
    return live ? &live->interval : NULL;
}

static void use_interval(struct follower *follower, uint32_t id)
{
    struct live_interval *live = find_interval(follower, id);
    if (live)
        live->users++;
}

static void release_interval(struct follower *follower, uint32_t id)
{
    struct live_interval *live = find_interval(follower, id);
    if (!live || --live->users > 0)
        return;
    if (follower->recorder)
        recorder_end_interval(follower->recorder, id);
    follower->interval_bytes -= interval_memory(&live->interval);
    interval_free(&live->interval);
    free(live);
    MAP_REMOVE(follower->live, KEY(0, id));
}

/* An interval's first record is its header, and ends the one before it on its sequence. */
static struct live_interval *start_interval(struct follower *follower, const struct record *header)
{
    const uint32_t sequence = interval_header_read(header->body).sequence_id;
    uint32_t *current = MAP_AT(follower->current, KEY(header->machine, sequence));
    release_interval(follower, *current);
    *current = header->interval;
    struct live_interval *live = NEW(struct live_interval);
    *live = (struct live_interval){.interval.id = header->interval, .users = 1};
    *MAP_AT(follower->live, KEY(0, header->interval)) = live;
    follower->interval_bytes += interval_memory(&live->interval);
    return live;
}

static void define(struct follower *follower, const struct record *record)
{
    struct live_interval *live = find_interval(follower, record->interval);
    if (!live && record->kind != RECORD_INTERVAL)
        return; /* its header was in a damaged page */
    if (!live)
        live = start_interval(follower, record);
    follower->interval_bytes -= interval_memory(&live->interval);
    interval_add(&live->interval, record);
    follower->interval_bytes += interval_memory(&live->interval);
}

static void learn(struct follower *follower, const struct record *record)
{
    const enum stream stream = record_stream(record->kind);
    if (stream == STREAM_CONTEXT)
        directory_add(&follower->directory, record);
    if (stream == STREAM_DEFINITIONS)
        define(follower, record);
    else if (follower->recorder)
        recorder_learn(follower->recorder, record);
}

struct follower *follower_new(struct hub *hub, struct recorder *recorder)
{
    struct follower *follower = NEW(struct follower);
    follower->hub = hub;
    follower->recorder = recorder;
    follower->released_ns = INT64_MIN;
    follower->intervals.get = get_interval;
    follower->pairing =
        (struct pairing){.intervals = &follower->intervals, .directory = &follower->directory};
    return follower;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Only the pages that hold something still in force are read. */
static void choose_pages(const struct follower *follower, const struct past *past,
                         struct cursor *cursor)
{
    const struct snapshot *snapshot = past->snapshot;
    bool *defines = memory_zeroed(snapshot->pages.pages.count + 1, sizeof *defines);
    ARRAY_EACH (id, past->intervals) {
        const struct interval_index *index = MAP_FIND(snapshot->intervals, KEY(0, *id));
        for (uint32_t link = index ? index->first : 0; link != 0;
             link = snapshot->interval_pages.items[link - 1].next)
            defines[snapshot->interval_pages.items[link - 1].page] = true;
    }
    ARRAY_EACH (page, snapshot->pages.pages) {
        const bool is_for_perfetto =
            page->stream == STREAM_CLOCKS || (page->stream == STREAM_BUNDLES && page->has_carried);
        if (defines[page - snapshot->pages.pages.items] || page->stream == STREAM_CONTEXT ||
            (follower->recorder && is_for_perfetto))
            cursor_add_page(cursor, page);
    }
    free(defines);
}

bool follower_recall(struct follower *follower, struct past *past, struct error *error)
{
    *error = past->failure;
    if (!past->snapshot)
        return error->code == ERROR_NONE;
    if (!snapshot_load(past->snapshot, error))
        return false;
    struct workspace workspace;
    struct cursor cursor;
    workspace_init(&workspace, TAIL_SHARE(follower->hub->store));
    cursor_init(&cursor, past->snapshot, &workspace, CURSOR_BY_ARRIVAL);
    ARRAY_SORT(past->intervals, compare_ids);
    choose_pages(follower, past, &cursor);
    for (const struct position *at; (at = cursor_peek(&cursor)) != NULL; cursor_advance(&cursor))
        if (at->page->stream != STREAM_DEFINITIONS ||
            bsearch(&at->record.interval, past->intervals.items, past->intervals.count,
                    sizeof(uint32_t), compare_ids))
            learn(follower, &at->record);
    cursor_free(&cursor);
    buffer_free(&workspace.decoded);
    *error = past->snapshot->failure;
    return error->code == ERROR_NONE;
}

void follower_describe(struct follower *follower, const StoredTrace *trace)
{
    /* Live records are not shifted, since a later one may call for more. */
    struct wall_offset wall = wall_offset_at(trace, INT64_MAX);
    wall.offset_ns = saturating_add(wall.offset_ns, trace->facts->shift_ns);
    if (!follower->trace)
        json_origin_init(&follower->origin, trace_id_format(trace_id_of(trace->id)).text,
                         trace->source, wall.offset_ns);
    /* Before the first event there is nothing to guess from. */
    const bool keeps_guess =
        wall.origin == WALL_ARRIVAL && follower->wall_origin == WALL_ARRIVAL &&
        follower->trace->facts->has_events &&
        saturating_sub(follower->origin.wall_offset_ns, wall.offset_ns) < ARRIVAL_TOLERANCE_NS;
    if (!keeps_guess)
        follower->origin.wall_offset_ns = wall.offset_ns;
    follower->wall_origin = wall.origin;
    MESSAGE_FREE(follower->trace);
    follower->trace = MESSAGE_COPY(StoredTrace, trace);
    if (follower->recorder)
        recorder_describe(follower->recorder, follower->trace, follower->origin.wall_offset_ns);
}

static int compare_waiting(const void *a, const void *b)
{
    const struct waiting *x = a;
    const struct waiting *y = b;
    return x->time != y->time ? COMPARE(x->time, y->time) : COMPARE(x->offset, y->offset);
}

static size_t run_memory(const struct run *run)
{
    return run->records.capacity * sizeof(struct waiting);
}

static void place_run(struct run *run)
{
    run->node.time = run->records.items[run->next].time;
}

static void hold_run(struct follower *follower, const struct run *gathered, bool is_sorted)
{
    struct run *run = NEW(struct run);
    *run = *gathered;
    if (!is_sorted)
        ARRAY_SORT(run->records, compare_waiting);
    run->batch->references++;
    run->node.arrival = follower->arrivals++;
    follower->hub->queued_bytes += run_memory(run);
    place_run(run);
    heap_push(&follower->runs, &run->node);
}

static void free_run(struct follower *follower, struct run *run)
{
    follower->hub->queued_bytes -= run_memory(run);
    batch_release(follower->hub, run->batch);
    ARRAY_FREE(run->records);
    free(run);
}

static void account(struct follower *follower, size_t memory)
{
    follower->hub->store->read_bytes += memory - follower->memory;
    follower->memory = memory;
}

static bool check_memory(struct follower *follower, struct error *error)
{
    const struct store *store = follower->hub->store;
    account(follower, sizeof *follower + follower->interval_bytes +
                          directory_memory(&follower->directory) +
                          MAP_COUNT(follower->open_slices) * OPEN_SLICE_MEMORY_BYTES +
                          (follower->recorder ? recorder_memory(follower->recorder) : 0));
    return store->read_bytes <= store->options.memory_bytes ||
           FAIL_AT(LIMIT_MEMORY_BUDGET, error, ERROR_UNAVAILABLE,
                   "memory_budget: this tail needs more memory than the server has free");
}

bool follower_take(struct follower *follower, struct batch *batch, int64_t *last_ns,
                   struct error *error)
{
    struct run run = {.batch = batch};
    bool is_sorted = true;
    for (struct bytes rows = buffer_bytes(&batch->rows); rows.size > 0;) {
        const size_t offset = batch->rows.size - rows.size;
        struct record record = {0};
        row_read(&rows, &record);
        if (record_stream(record.kind) >= STREAM_DEFINITIONS) {
            learn(follower, &record);
        } else if (last_ns && bundle_can_be_cut(&record)) {
            use_interval(follower, record.interval);
            bundle_queue_push(&follower->bundles, &record, follower->arrivals++, 0);
            follower->hub->queued_bytes += record.body.size;
            *last_ns = MAX(*last_ns, MAX(record.first, record.last));
        } else if (last_ns) {
            const struct waiting waiting = {record.time, offset};
            is_sorted = is_sorted && (run.records.count == 0 ||
                                      compare_waiting(&ARRAY_LAST(run.records), &waiting) < 0);
            use_interval(follower, record.interval);
            ARRAY_PUSH(run.records, waiting);
            *last_ns = MAX(*last_ns, record.time);
        }
    }
    if (run.records.count > 0)
        hold_run(follower, &run, is_sorted);
    return check_memory(follower, error);
}

bool follower_peek(struct follower *follower, struct moment *moment)
{
    const struct heap_node *first = heap_top(&follower->runs);
    struct bundle *bundle = bundle_queue_top(&follower->bundles);
    if (bundle && (!first || bundle->node.time < first->time)) {
        *moment = bundle_moment(bundle);
    } else if (first) {
        const struct run *run = CONTAINER_OF(first, struct run, node);
        struct bytes row = buffer_bytes(&run->batch->rows);
        bytes_take(&row, run->records.items[run->next].offset);
        follower->record.time = 0;
        row_read(&row, &follower->record);
        *moment = (struct moment){.record = &follower->record, .time = first->time};
    }
    return bundle || first;
}

void follower_advance(struct follower *follower, const struct moment *moment)
{
    if (!moment->bundle || bundle_is_at_last(moment->bundle)) {
        release_interval(follower, moment->record->interval);
        if (moment->bundle)
            follower->hub->queued_bytes -= moment->record->body.size;
    }
    if (moment->bundle) {
        bundle_queue_advance(&follower->bundles);
        return;
    }
    struct run *run = CONTAINER_OF(heap_top(&follower->runs), struct run, node);
    if (++run->next < run->records.count) {
        place_run(run);
        heap_top_changed(&follower->runs);
    } else {
        heap_pop(&follower->runs);
        free_run(follower, run);
    }
}

static void forget_slices(struct follower *follower)
{
    MAP_EACH (slice, follower->open_slices)
        release_interval(follower, slice->interval);
    MAP_FREE(follower->open_slices);
    ledger_free(&follower->pairing.ledger);
}

struct open_slice *follower_begin_slice(struct follower *follower, const struct moment *moment,
                                        const struct mark *mark)
{
    if (MAP_COUNT(follower->open_slices) == MAX_OPEN_SLICES)
        forget_slices(follower);
    const struct entry *begin = pairing_begin(&follower->pairing, moment, mark);
    if (!begin)
        return NULL;
    struct open_slice *slice = MAP_AT(follower->open_slices, KEY(0, begin->arrival));
    slice->interval = begin->record.interval; /* pairing may need its names */
    use_interval(follower, slice->interval);
    return slice;
}

bool follower_end_slice(struct follower *follower, const struct moment *moment,
                        const struct mark *mark, struct open_slice *closed)
{
    const struct entry *begin = pairing_end(&follower->pairing, moment, mark);
    if (!begin)
        return false;
    *closed = *MAP_AT(follower->open_slices, KEY(0, begin->arrival));
    MAP_REMOVE(follower->open_slices, KEY(0, begin->arrival));
    release_interval(follower, closed->interval);
    return true;
}

void follower_free(struct follower *follower)
{
    ARRAY_EACH (node, follower->runs.nodes)
        free_run(follower, CONTAINER_OF(*node, struct run, node));
    ARRAY_EACH (node, follower->bundles.heap.nodes)
        follower->hub->queued_bytes -= CONTAINER_OF(*node, struct bundle, node)->record.body.size;
    MAP_EACH (live, follower->live) {
        interval_free(&(*live)->interval);
        free(*live);
    }
    account(follower, 0);
    heap_free(&follower->runs);
    bundle_queue_free(&follower->bundles);
    MAP_FREE(follower->live);
    MAP_FREE(follower->current);
    MAP_FREE(follower->open_slices);
    pairing_free(&follower->pairing);
    directory_free(&follower->directory);
    json_origin_free(&follower->origin);
    recorder_free(follower->recorder);
    MESSAGE_FREE(follower->trace);
    free(follower);
}
