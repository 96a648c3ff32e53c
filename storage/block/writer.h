/* Builds one block from records that come in their final order within each stream. */
#pragma once

#include "storage/block/block.h"
#include "storage/block/codec.h"

struct block_writer;

struct block_writer *block_writer_new(bool summarises, enum effort effort);
void block_writer_add(struct block_writer *writer, const struct record *record);
/* Frees the writer. The block is in memory, and has no numbers yet. */
struct block block_writer_finish(struct block_writer *writer);
