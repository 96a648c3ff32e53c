/* The records of one trace that are not in a block yet, in a buffer for each sequence.
 *
 * A sequence is nearly in order already, so its buffer is a few sorted runs, and sealing is a merge
 * of all runs. Zeroed buffers are empty. */
#pragma once

#include "protocol/base/map.h"
#include "storage/block/block.h"
#include "storage/block/codec.h"

struct lane;

struct buffers {
    MAP(struct lane) lanes; /* by stream and the sink's lane */
    uint64_t arrivals;
    size_t size;   /* of the rows */
    size_t memory; /* allocated */
};

void buffers_add(struct buffers *buffers, uint32_t lane_number, const struct record *record);
/* Moves everything into a block, in order of time and arrival. One that is much smaller
 * than `full_size` gets no summary, since reading it whole costs as little. */
struct block buffers_seal(struct buffers *buffers, size_t full_size, enum effort effort);
/* Appends a block in memory with one stream of `block`, unless that is empty. */
bool buffers_extract(struct disk *disk, const struct block *block, enum stream stream,
                     struct block_list *extracts, struct error *error);
void buffers_free(struct buffers *buffers);
