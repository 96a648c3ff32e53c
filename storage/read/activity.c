/* Events are counted one by one if the window's pages are few. Otherwise each block that has a
 * census gives that instead, so the cost follows the number of blocks. */
#include "storage/read/activity.h"

#include "protocol/events/sightings.h"
#include "storage/block/census.h"
#include "storage/block/rows.h"
#include "storage/read/placement.h"
#include "storage/read/snapshot.h"

#define MAX_EXACT_BYTES (24 * MIB)
/* Bounds the memory. Processes that appear after this many count among the others. */
#define MAX_COUNTED_PROCESSES 2048

struct counter {
    struct sighting_sink sink;
    struct activity *activity;
    struct snapshot *snapshot;
    struct directory directory;
    int64_t from; /* in stored time */
    int64_t to;
    MAP(double *) lanes; /* by process; the activity owns them */
    struct buffer rows;
};

static double *new_lane(const struct activity *activity)
{
    return memory_zeroed(activity->bucket_count, sizeof(double));
}

static double *lane_of(struct counter *counter, struct map_key owner)
{
    struct activity *activity = counter->activity;
    owner = owner_resolve(&counter->directory, owner);
    double *const *known = MAP_FIND(counter->lanes, owner);
    if (known)
        return *known;
    if (owner_kind(owner) != OWNER_PROCESS || activity->processes.count == MAX_COUNTED_PROCESSES)
        return activity->others;
    const uint32_t machine = owner_machine(owner);
    const struct task *task = MAP_FIND(counter->directory.processes, KEY(machine, owner.low));
    const struct bytes name = task ? directory_text(&counter->directory, task->name) : BYTES("");
    const struct process_activity process = {machine, (int64_t)owner.low, string_copy(name), 0,
                                             new_lane(activity)};
    ARRAY_PUSH(activity->processes, process);
    *MAP_AT(counter->lanes, owner) = process.events;
    return process.events;
}

/* Which may not fit in an int64_t. */
static double elapsed(int64_t from, int64_t to)
{
    const double size = (double)((uint64_t)MAX(from, to) - (uint64_t)MIN(from, to));
    return from <= to ? size : -size;
}

/* In buckets from the window's start. */
static double position_of(const struct counter *counter, int64_t time)
{
    return elapsed(counter->from, time) * (double)counter->activity->bucket_count /
           elapsed(counter->from, counter->to);
}

static void count_event(struct sighting_sink *sink, const struct sighting *sighting)
{
    struct counter *counter = CONTAINER_OF(sink, struct counter, sink);
    if (sighting->time < counter->from || sighting->time >= counter->to)
        return;
    const size_t bucket =
        MIN((size_t)position_of(counter, sighting->time), counter->activity->bucket_count - 1);
    lane_of(counter, sighting_owner(sighting))[bucket]++;
    counter->activity->bytes[bucket] += (double)sighting->bytes;
}

/* Shares `amount` among the buckets, as they share the column's time. */
static void spread(const struct counter *counter, const struct census_column *column,
                   uint64_t amount, double *lane)
{
    const double from = position_of(counter, column->first);
    const double to = position_of(counter, saturating_add(column->last, 1));
    const double end = MIN(to, (double)counter->activity->bucket_count);
    for (double at = MAX(from, 0); amount > 0 && at < end;) {
        const size_t bucket = (size_t)at;
        const double next = MIN((double)(bucket + 1), end);
        lane[bucket] += (double)amount * (next - at) / (to - from);
        at = next;
    }
}

static void add_census(struct counter *counter, const struct record *row)
{
    struct census_reader census;
    census_read(&census, row);
    for (size_t i = 0; i < census.column_count; i++)
        spread(counter, &census.columns[i], census.columns[i].bytes, counter->activity->bytes);
    while (census_next_owner(&census)) {
        double *lane = lane_of(counter, census.owner);
        for (size_t i = 0; i < census.column_count; i++)
            spread(counter, &census.columns[i], census.events[i], lane);
    }
    counter->activity->is_exact = false;
}

static void read_page(struct counter *counter, const struct page *page)
{
    snapshot_read(counter->snapshot, page, &counter->rows);
    struct bytes rows = buffer_bytes(&counter->rows);
    for (struct record record = {0}; row_read(&rows, &record);) {
        if (page->stream == STREAM_CONTEXT)
            directory_add(&counter->directory, &record);
        else if (page->stream == STREAM_CENSUS)
            add_census(counter, &record);
        else
            sightings_walk(&record, &counter->sink);
    }
}

static bool has_events(const struct page *page)
{
    return page->stream == STREAM_EVENTS || page->stream == STREAM_BUNDLES;
}

static bool is_in_window(const struct counter *counter, const struct page *page)
{
    const int64_t shift = snapshot_shift(counter->snapshot, page);
    return saturating_sub(page->first, shift) < counter->to &&
           saturating_sub(page->last, shift) >= counter->from;
}

static void read_pages(struct counter *counter)
{
    const struct snapshot *snapshot = counter->snapshot;
    bool *has_census = memory_zeroed(snapshot->blocks.blocks.count, sizeof *has_census);
    uint64_t event_bytes = 0;
    ARRAY_EACH (page, snapshot->pages.pages) {
        has_census[snapshot_block_of(snapshot, page)] |= page->stream == STREAM_CENSUS;
        event_bytes += has_events(page) && is_in_window(counter, page) ? page->plain_size : 0;
        if (page->stream == STREAM_CONTEXT)
            read_page(counter, page);
    }
    ARRAY_EACH (page, snapshot->pages.pages) {
        const bool takes_census =
            event_bytes > MAX_EXACT_BYTES && has_census[snapshot_block_of(snapshot, page)];
        if ((takes_census ? page->stream == STREAM_CENSUS : has_events(page)) &&
            is_in_window(counter, page))
            read_page(counter, page);
    }
    free(has_census);
}

static int compare_totals(const void *a, const void *b)
{
    const struct process_activity *x = a;
    const struct process_activity *y = b;
    return x->total != y->total ? COMPARE(y->total, x->total) : COMPARE(x->pid, y->pid);
}

static void keep_busiest(struct activity *activity)
{
    ARRAY_EACH (process, activity->processes)
        for (size_t i = 0; i < activity->bucket_count; i++)
            process->total += process->events[i];
    ARRAY_SORT(activity->processes, compare_totals);
    for (; activity->processes.count > 0; activity->processes.count--) {
        const struct process_activity *last = &ARRAY_LAST(activity->processes);
        if (activity->processes.count <= MAX_ACTIVITY_PROCESSES && last->total > 0)
            break;
        for (size_t i = 0; i < activity->bucket_count; i++)
            activity->others[i] += last->events[i];
        free(last->name);
        free(last->events);
    }
}

static bool choose_window(struct activity *activity, const StoredTrace *trace,
                          const struct download_options *options, struct error *error)
{
    struct placements placements = {0};
    const bool ok = place_trace(trace, options, &placements, error);
    const struct window window = placements.traces.items[0].window;
    placements_free(&placements);
    const int64_t end = saturating_add(trace->facts->end_ns, trace->facts->has_events);
    activity->from_ns =
        window.from != INT64_MIN ? window.from : MIN(trace->facts->start_ns, window.to);
    activity->to_ns = window.to != INT64_MAX ? window.to : MAX(end, activity->from_ns);
    return ok;
}

static void count(struct activity *activity, struct snapshot *snapshot)
{
    const int64_t shift = snapshot->trace->facts->shift_ns;
    struct counter counter = {.sink = {count_event},
                              .activity = activity,
                              .snapshot = snapshot,
                              .from = saturating_sub(activity->from_ns, shift),
                              .to = saturating_sub(activity->to_ns, shift)};
    if (counter.from < counter.to)
        read_pages(&counter);
    keep_busiest(activity);
    directory_free(&counter.directory);
    MAP_FREE(counter.lanes);
    buffer_free(&counter.rows);
}

bool activity_read(struct activity *activity, struct store *store, struct trace_id id,
                   const struct download_options *options, size_t bucket_count, struct error *error)
{
    *activity = (struct activity){.bucket_count = bucket_count, .is_exact = true};
    activity->bytes = new_lane(activity);
    activity->others = new_lane(activity);
    struct snapshot *snapshot = snapshot_open(store, id, error);
    bool ok = snapshot && choose_window(activity, snapshot->trace, options, error);
    if (ok)
        count(activity, snapshot);
    if (ok && snapshot->failure.code != ERROR_NONE) {
        *error = snapshot->failure;
        ok = false;
    }
    snapshot_close(snapshot);
    return ok;
}

void activity_free(struct activity *activity)
{
    ARRAY_EACH (process, activity->processes) {
        free(process->name);
        free(process->events);
    }
    ARRAY_FREE(activity->processes);
    free(activity->bytes);
    free(activity->others);
}
