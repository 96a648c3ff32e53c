/* Which pages a window needs. Outside the window a block's summary stands in for it, key by key,
 * except where a key's extent holds an edge of the window, or a mark from another block, which may
 * pair differently than the summary supposed. For those "live" keys the block's own pages are read.
 */
#pragma once

#include "storage/read/moments.h"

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
    MAP(struct window) live; /* by block and key; closed at both ends */
};

/* Hears of each key that a summarised block uses, with its first use there. */
struct earlier_uses {
    void (*note)(struct earlier_uses *earlier, const struct record *use, struct map_key key,
                 size_t block, struct bytes name);
};

/* Adds the pages to `moments`. */
void plan_window(struct plan *plan, struct window window, struct moments *moments,
                 struct earlier_uses *earlier);
/* Whether a mark outside the window counts, given the page that it came from. */
bool plan_takes(const struct plan *plan, const struct page *page, struct map_key key, int64_t time);
void plan_free(struct plan *plan);
