/* Distributions of durations, each under a key. Counts, totals and extremes are exact, and the rest
 * is counted in buckets whose middles are within 1% of all that they hold.
 *
 * A bucket includes its upper edge, and every number of two significant digits is an edge. So how
 * many durations exceed 16 ms or 8.3 ms is known exactly. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/map.h"

struct cell {
    uint32_t row;
    uint32_t bucket;
    uint64_t count;
};

struct sums {
    uint64_t count;
    int64_t total;
    int64_t min;
    int64_t max;
};

struct distribution {
    struct sums sums;
    size_t key_offset;
    size_t key_size;
    const struct cell *cells; /* in rising order, after distributions_finish() */
    size_t cell_count;
};

/* Zeroed, there are none. Rows are numbered from 0 in order of their first use. */
struct distributions {
    MAP(struct distribution) rows;
    MAP(struct cell) cells;
    struct buffer keys;
};

/* Durations are not negative. */
uint32_t bucket_of(int64_t duration);
/* The longest duration that it holds. */
int64_t bucket_edge(uint32_t bucket);

static inline struct sums sums_of(int64_t duration)
{
    return (struct sums){1, duration, duration, duration};
}

uint32_t distributions_row(struct distributions *all, struct bytes key);
/* Durations are added with both of these. The first returns whether they hold the row's longest. */
bool distributions_add_sums(struct distributions *all, uint32_t row, struct sums sums);
void distributions_add_cell(struct distributions *all, struct cell cell);
/* Nothing may be added afterwards. */
void distributions_finish(struct distributions *all);
size_t distributions_memory(const struct distributions *all);
void distributions_free(struct distributions *all);

struct bytes distribution_key(const struct distributions *all, const struct distribution *row);
/* The shortest duration that this many percent do not exceed. */
int64_t distribution_percentile(const struct distribution *row, unsigned percent);
