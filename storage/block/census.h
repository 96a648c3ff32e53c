/* A block's census says roughly when its events happened and whose they are, in a few hundred
 * bytes, so that a chart of a large trace need not read the events.
 *
 * Time is cut into columns whose width is a power of two: the smallest with which the events occupy
 * at most CENSUS_COLUMNS. Each column's count is exact, and a sample divides it among the owners.
 * STREAM_CENSUS is one row, which covers the times of the events. Its body is varints:
 *
 *     log2(width)  columns  { number less the previous one's (zigzag)  KiB }...
 *     { the owner's key: high, low  { events in each column }... }...                          */
#pragma once

#include "protocol/base/map.h"
#include "storage/block/block.h"

#define CENSUS_COLUMNS 32

struct census;

struct census *census_new(void);
/* Takes all of a block's records. */
void census_add(struct census *census, const struct record *record);
/* Gives `sink` the row, if there were events. Frees the census. */
void census_finish(struct census *census, struct page_sink *sink);

struct census_column {
    int64_t first; /* stored times, both included */
    int64_t last;
    uint64_t bytes;
};

struct census_reader {
    size_t column_count;
    struct census_column columns[CENSUS_COLUMNS];
    struct bytes rest;

    /* Set by census_next_owner(). */
    struct map_key owner;
    uint64_t events[CENSUS_COLUMNS];
};

/* Borrows the row's body. */
void census_read(struct census_reader *reader, const struct record *row);
bool census_next_owner(struct census_reader *reader);
