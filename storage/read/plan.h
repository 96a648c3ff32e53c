/* Which pages a window needs. Outside the window a block's summary stands in for it, key by key,
 * except where a key's extent holds an edge of the window, or a mark from another block, which may
 * pair differently than the summary supposed. For those "live" keys the block's own pages are read.
 */
#pragma once

#include "storage/read/moments.h"
#include "storage/read/track_names.h"

struct window {
    int64_t from; /* half open, in trace time */
    int64_t to;
};

#define WHOLE_TRACE ((struct window){INT64_MIN, INT64_MAX})

static inline bool window_is_whole(struct window window)
{
    return window.from == INT64_MIN && window.to == INT64_MAX;
}

struct plan {
    const struct snapshot *snapshot;
    MAP(bool) live; /* by block and key */
};

/* Adds the pages to `moments`, and tells `names` of the earlier uses of tracks that they leave out.
 */
void plan_window(struct plan *plan, struct window window, struct moments *moments,
                 struct track_names *names);
/* Whether a mark outside the window counts, given the page that it came from. */
bool plan_takes(const struct plan *plan, const struct page *page, struct map_key key);
void plan_free(struct plan *plan);
