/* The memory that all the traces of one download share. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/limits.h"
#include "protocol/base/list.h"

#define WORK_PER_TURN (4 * MIB)

struct workspace {
    size_t page_budget; /* for the rows that cursors hold */
    size_t width;       /* how many pages are, or soon will be, open at once */
    size_t page_bytes;
    struct buffer decoded; /* a whole page, of which a cursor may keep only a slice */

    size_t cache_budget; /* for decoded pages of definitions */
    size_t cache_bytes;
    struct list cache; /* least recently used first */

    size_t interval_bytes;
    uint64_t work; /* roughly the bytes handled, so that a download can take turns */
};

static inline void workspace_init(struct workspace *workspace, size_t memory_bytes)
{
    *workspace =
        (struct workspace){.page_budget = memory_bytes / 2, .cache_budget = memory_bytes / 8};
    list_init(&workspace->cache);
}

static inline size_t workspace_memory(const struct workspace *workspace)
{
    return workspace->page_bytes + workspace->decoded.capacity + workspace->cache_bytes +
           workspace->interval_bytes;
}
