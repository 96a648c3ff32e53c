/* The records of one trace that are not in a block yet, in order of arrival. They are sorted when
 * they are sealed, at a cost that is the same for one sequence as for thousands. Zeroed buffers are
 * empty. */
#pragma once

#include "storage/block/block.h"
#include "storage/block/codec.h"

struct buffers {
    ARRAY(struct buffer) chunks;
    size_t count;  /* of records */
    size_t size;   /* about what they take as rows */
    size_t memory; /* allocated */
};

void buffers_add(struct buffers *buffers, const struct record *record);
/* Moves everything into a block, in order of time and arrival. One that is much smaller
 * than `full_size` gets no summary, since reading it whole costs as little. */
struct block buffers_seal(struct buffers *buffers, size_t full_size, enum effort effort);
/* What the buffers take while they are being sealed. */
size_t buffers_sealing_memory(const struct buffers *buffers);
/* Appends a block in memory with one stream of `block`, unless that is empty. */
bool buffers_extract(struct disk *disk, const struct block *block, enum stream stream,
                     struct block_list *extracts, struct error *error);
void buffers_free(struct buffers *buffers);
