/* Reads chosen pages as single moments in order of their own times, with bundles taken apart. */
#pragma once

#include "protocol/events/bundles.h"
#include "storage/read/lookahead.h"

/* Add pages to `cursor` after moments_init(). */
struct moments {
    struct cursor cursor;
    struct lookahead *lookahead; /* if it has taken over the cursor's pages, and then: */
    const struct foreseen *foreseen;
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
/* For a read that goes on to the last of the pages that were added. */
void moments_look_ahead(struct moments *moments);
const struct moment *moments_find_next(struct moments *moments);
void moments_advance(struct moments *moments);
void moments_free(struct moments *moments);

/* NULL at the end. The result lasts until the next advance. */
static inline const struct moment *moments_peek(struct moments *moments)
{
    return moments->is_current ? &moments->moment : moments_find_next(moments);
}

/* The current moment's first mark, or NULL. It lasts as long as the moment and `storage`. */
static inline const struct mark *moments_mark(const struct moments *moments, struct marks *storage)
{
    if (moments->foreseen && !moments->bundle)
        return moments->foreseen->has_mark ? &moments->foreseen->mark : NULL;
    marks_read(&moments->moment, storage);
    return storage->count > 0 ? storage->items : NULL;
}

/* Whether the current moment is the last of its record. */
static inline bool moments_ends_record(const struct moments *moments)
{
    return !moments->bundle || bundle_is_at_last(moments->bundle);
}
