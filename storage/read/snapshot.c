#include "storage/read/snapshot.h"

#include "storage/write/trace.h"

#include <inttypes.h>

#define INTERVAL_MEMORY_BYTES 64

/* The first damage is recorded with the trace, so that its description says that data is missing.
 */
static void note_damage(struct snapshot *snapshot, const struct error *damage)
{
    struct store *store = snapshot->store;
    const struct trace_id id = trace_id_of(snapshot->trace->id);
    struct error error = *damage;
    error_prefix(&error, "trace %s", trace_id_format(id).text);
    store_report(store, &error);
    struct trace *trace = store_lock_trace(store, id, &error);
    if (!trace)
        return;
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_DAMAGE;
    entry.damage = (char *)damage->message;
    uint64_t ticket = 0;
    if (!facts_has_problem(trace->stored->facts, PROBLEM_DAMAGED))
        trace_change(trace, &entry, (struct bytes){0}, &ticket, &error);
    store_unlock_trace(store, trace);
}

static void note_failure(struct snapshot *snapshot, const struct error *error)
{
    if (error->code == ERROR_DAMAGED)
        note_damage(snapshot, error);
    else if (snapshot->failure.code == ERROR_NONE)
        snapshot->failure = *error;
}

static void link_page(struct snapshot *snapshot, struct interval_index *index, size_t page)
{
    ARRAY_PUSH(snapshot->interval_pages, (struct interval_page){.page = (uint32_t)page});
    const uint32_t link = (uint32_t)snapshot->interval_pages.count;
    *(index->last != 0 ? &snapshot->interval_pages.items[index->last - 1].next : &index->first) =
        link;
    index->last = link;
}

/* Definitions are sorted by interval, so a page's times are the range of ids that it holds. */
static void index_intervals(struct snapshot *snapshot, const BlockHeader *header, size_t first_page)
{
    uint32_t id = 0;
    for (size_t i = 0; i < MIN(header->n_interval_steps, header->n_interval_uses); i++) {
        id += header->interval_steps[i];
        struct interval_index *index = MAP_AT(snapshot->intervals, KEY(0, id));
        index->uses += header->interval_uses[i] / 2;
        for (size_t at = first_page;
             header->interval_uses[i] % 2 != 0 && at < snapshot->pages.pages.count; at++) {
            const struct page *page = &snapshot->pages.pages.items[at];
            if (page->stream == STREAM_DEFINITIONS && page->first <= id && id <= page->last)
                link_page(snapshot, index, at);
        }
    }
}

int64_t snapshot_shift(const struct snapshot *snapshot, const struct page *page)
{
    const bool has_times = page->stream == STREAM_EVENTS || page->stream == STREAM_BUNDLES ||
                           page->stream == STREAM_SUMMARY || page->stream == STREAM_EXTENTS;
    return has_times ? snapshot->trace->facts->shift_ns : 0;
}

static void shift_pages(struct snapshot *snapshot)
{
    ARRAY_EACH (page, snapshot->pages.pages) {
        const int64_t shift = snapshot_shift(snapshot, page);
        page->time = saturating_add(page->time, shift);
        page->first = saturating_add(page->first, shift);
        page->last = saturating_add(page->last, shift);
    }
}

static void read_headers(struct snapshot *snapshot)
{
    struct error error;
    uint64_t present = 0;
    ARRAY_EACH (block, snapshot->blocks.blocks) {
        const size_t first_page = snapshot->pages.pages.count;
        BlockHeader *header =
            block_read_header(snapshot->store->options.disk, block, &snapshot->pages, &error);
        ARRAY_PUSH(snapshot->is_summarised, header && header->is_summarised);
        if (header)
            index_intervals(snapshot, header, first_page);
        else
            note_failure(snapshot, &error);
        MESSAGE_FREE(header);
        present += block->last_number - block->first_number + 1;
    }
    if (present < snapshot->trace->block_count) {
        error_set(&error, ERROR_DAMAGED,
                  "%" PRIu64 " of its blocks are in packs that are missing or damaged",
                  snapshot->trace->block_count - present);
        note_damage(snapshot, &error);
    }
}

struct snapshot *snapshot_take(struct trace *trace, struct error *error)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    snapshot->store = trace->store;
    pin_packs(trace->store, &snapshot->pin);
    if (!trace_list_blocks(trace, &snapshot->blocks, error)) {
        snapshot_close(snapshot);
        return NULL;
    }
    snapshot->trace = MESSAGE_COPY(StoredTrace, trace->stored);
    return snapshot;
}

bool snapshot_load(struct snapshot *snapshot, struct error *error)
{
    read_headers(snapshot);
    shift_pages(snapshot);
    if (snapshot->failure.code == ERROR_NONE)
        return true;
    *error = snapshot->failure;
    return false;
}

struct snapshot *snapshot_open(struct store *store, struct trace_id id, struct error *error)
{
    struct trace *trace = store_lock_trace(store, id, error);
    if (!trace)
        return NULL;
    struct snapshot *snapshot = snapshot_take(trace, error);
    store_unlock_trace(store, trace);
    if (snapshot && snapshot_load(snapshot, error))
        return snapshot;
    snapshot_close(snapshot);
    return NULL;
}

void snapshot_close(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    unpin_packs(snapshot->store, &snapshot->pin);
    MESSAGE_FREE(snapshot->trace);
    block_list_free(&snapshot->blocks);
    ARRAY_FREE(snapshot->is_summarised);
    ARRAY_FREE(snapshot->pages.pages);
    MAP_FREE(snapshot->intervals);
    ARRAY_FREE(snapshot->interval_pages);
    free(snapshot);
}

size_t snapshot_memory(const struct snapshot *snapshot)
{
    return snapshot->blocks.blocks.capacity * sizeof(struct block) +
           snapshot->pages.pages.capacity * sizeof(struct page) +
           MAP_COUNT(snapshot->intervals) * INTERVAL_MEMORY_BYTES;
}

void snapshot_read(struct snapshot *snapshot, const struct page *page, struct buffer *rows)
{
    struct error error;
    rows->size = 0;
    if (snapshot->failure.code == ERROR_NONE &&
        !page_read(snapshot->store->options.disk, page, rows, &error)) {
        rows->size = 0;
        note_failure(snapshot, &error);
    }
}
