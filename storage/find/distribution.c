#include "storage/find/distribution.h"

#include <xxhash.h>

/* Up to this, each duration has its own bucket. Above it, the edges of a decade are 100 to 250 in
 * steps of 2, to 500 in steps of 5, and to 1000 in steps of 10. */
#define EXACT_NS 1000
#define FIRST_OF_FIVES 75
#define FIRST_OF_TENS 125
#define BUCKETS_PER_DECADE 175

uint32_t bucket_of(int64_t duration)
{
    if (duration <= EXACT_NS)
        return (uint32_t)duration;
    uint32_t first = EXACT_NS + 1;
    int64_t digits = (duration - 1) / 10;
    for (; digits >= 1000; digits /= 10)
        first += BUCKETS_PER_DECADE;
    return first + (uint32_t)(digits < 250   ? (digits - 100) / 2
                              : digits < 500 ? FIRST_OF_FIVES + (digits - 250) / 5
                                             : FIRST_OF_TENS + (digits - 500) / 10);
}

int64_t bucket_edge(uint32_t bucket)
{
    if (bucket <= EXACT_NS)
        return bucket;
    const uint32_t above = bucket - EXACT_NS - 1;
    const int64_t step = above % BUCKETS_PER_DECADE + 1;
    int64_t edge = step <= FIRST_OF_FIVES  ? 100 + step * 2
                   : step <= FIRST_OF_TENS ? 250 + (step - FIRST_OF_FIVES) * 5
                                           : 500 + (step - FIRST_OF_TENS) * 10;
    for (uint32_t decade = 0; decade <= above / BUCKETS_PER_DECADE; decade++)
        edge = saturating_mul(edge, 10);
    return edge;
}

uint32_t distributions_row(struct distributions *all, struct bytes key)
{
    const XXH128_hash_t hash = XXH3_128bits(key.data, key.size);
    const size_t known = MAP_COUNT(all->rows);
    struct distribution *row = MAP_AT(all->rows, KEY(hash.high64, hash.low64));
    if (MAP_COUNT(all->rows) > known) {
        *row = (struct distribution){{.min = INT64_MAX, .max = -1}, all->keys.size, key.size, 0, 0};
        buffer_append(&all->keys, key);
    }
    return (uint32_t)(row - all->rows.values);
}

bool distributions_add_sums(struct distributions *all, uint32_t row, struct sums sums)
{
    struct sums *old = &all->rows.values[row].sums;
    const bool is_longest = sums.max > old->max;
    *old = (struct sums){old->count + sums.count, saturating_add(old->total, sums.total),
                         MIN(old->min, sums.min), MAX(old->max, sums.max)};
    return is_longest;
}

void distributions_add_cell(struct distributions *all, struct cell cell)
{
    struct cell *old = MAP_AT(all->cells, KEY(cell.row, cell.bucket));
    *old = (struct cell){cell.row, cell.bucket, old->count + cell.count};
}

static int compare_cells(const void *a, const void *b)
{
    const struct cell *x = a;
    const struct cell *y = b;
    return x->row != y->row ? COMPARE(x->row, y->row) : COMPARE(x->bucket, y->bucket);
}

void distributions_finish(struct distributions *all)
{
    if (MAP_COUNT(all->cells) > 1)
        qsort(all->cells.values, MAP_COUNT(all->cells), sizeof(struct cell), compare_cells);
    MAP_EACH (cell, all->cells) {
        struct distribution *row = &all->rows.values[cell->row];
        if (row->cell_count++ == 0)
            row->cells = cell;
    }
}

size_t distributions_memory(const struct distributions *all)
{
    const size_t indexing = sizeof(struct map_key) + 2 * sizeof(uint32_t);
    return all->rows.index.capacity * (indexing + sizeof(struct distribution)) +
           all->cells.index.capacity * (indexing + sizeof(struct cell)) + all->keys.capacity;
}

void distributions_free(struct distributions *all)
{
    MAP_FREE(all->rows);
    MAP_FREE(all->cells);
    buffer_free(&all->keys);
}

struct bytes distribution_key(const struct distributions *all, const struct distribution *row)
{
    return row->key_size > 0 ? (struct bytes){all->keys.data + row->key_offset, row->key_size}
                             : (struct bytes){0};
}

int64_t distribution_percentile(const struct distribution *row, unsigned percent)
{
    const uint64_t rank = (row->sums.count * percent + 99) / 100;
    if (rank == row->sums.count)
        return row->sums.max;
    if (rank == 1)
        return row->sums.min;
    const struct cell *cell = row->cells;
    for (uint64_t seen = cell->count; seen < rank; seen += cell->count)
        cell++;
    const int64_t edge = bucket_edge(cell->bucket);
    const int64_t width = cell->bucket > 0 ? edge - bucket_edge(cell->bucket - 1) : 0;
    return MIN(MAX(edge - width / 2, row->sums.min), row->sums.max);
}
