/* Reads chosen pages as single moments in order of their own times, with bundles taken apart. */
#pragma once

#include "protocol/events/bundles.h"
#include "storage/read/cursor.h"

/* Add pages to `cursor` after moments_init(). */
struct moments {
    struct cursor cursor;
    struct bundle_queue bundles;
    struct bundle *bundle; /* where the current moment is, unless it is at the cursor */
    struct moment moment;
    struct track_fields fields;
    const struct page *page; /* that it came from */
    bool skips_bundles;      /* plan_window() adds none of their pages */
    bool is_current;
    uint64_t bundle_count;
};

void moments_init(struct moments *moments, struct snapshot *snapshot, struct workspace *workspace);
/* NULL at the end. The result lasts until the next advance. */
const struct moment *moments_peek(struct moments *moments);
void moments_advance(struct moments *moments);
void moments_free(struct moments *moments);

/* Whether the current moment is the last of its record. */
static inline bool moments_ends_record(const struct moments *moments)
{
    return !moments->bundle || bundle_is_at_last(moments->bundle);
}
