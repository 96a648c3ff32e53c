/* One trace as it was at one moment: its description and its pages. Later uploads, compaction and
 * even a delete leave a snapshot whole. One thread at a time may use it. */
#pragma once

#include "storage/write/core.h"

struct interval_page {
    uint32_t page; /* a position in `pages` */
    uint32_t next; /* in `interval_pages`, plus one; or 0 */
};

struct interval_index {
    uint64_t uses;  /* by records */
    uint32_t first; /* in `interval_pages`, plus one; or 0 */
    uint32_t last;
};

struct snapshot {
    struct store *store;
    StoredTrace *trace;
    struct block_list blocks;
    ARRAY(bool) is_summarised; /* for each block */
    struct page_list pages;    /* in order of arrival within each stream */
    MAP(struct interval_index) intervals;
    ARRAY(struct interval_page) interval_pages; /* where each interval's definitions are */
    struct reader_pin pin;
    struct error failure; /* the first, after which pages read as empty */
};

struct snapshot *snapshot_open(struct store *store, struct trace_id id, struct error *error);
/* The same in two steps: the first needs the trace's lock, and the second must be without it. */
struct snapshot *snapshot_take(struct trace *trace, struct error *error);
bool snapshot_load(struct snapshot *snapshot, struct error *error);
void snapshot_close(struct snapshot *snapshot);
size_t snapshot_memory(const struct snapshot *snapshot);
/* These two need only its `store` and `trace`. */

/* Trace time less the times in a page's rows. The snapshot's pages and its cursors allow for it. */
int64_t snapshot_shift(const struct snapshot *snapshot, const struct page *page);

/* Replaces `rows`. A damaged page is empty and becomes a problem of the trace; any other failure is
 * kept in `failure`. */
void snapshot_read(struct snapshot *snapshot, const struct page *page, struct buffer *rows);

static inline size_t snapshot_block_of(const struct snapshot *snapshot, const struct page *page)
{
    return (size_t)(page->block - snapshot->blocks.blocks.items);
}
