/* Output that one trace of a merge has written before it is due.
 *
 * Taking one step of each trace in turn would find none of their state in the processor's cache.
 * So each takes many steps at once, and the merge interleaves what they wrote. A zeroed stock is
 * empty. */
#pragma once

#include "storage/read/source.h"

struct stock {
    struct buffer pieces; /* each a `struct piece_head` and the bytes of one step */
    size_t taken;
};

/* Steps the source until about `size` bytes are in stock, it ends, or it has had its turn. The
 * stock must be empty. */
void stock_fill(struct stock *stock, struct source *source, size_t size);
/* The time of the first piece; false if there is none. */
bool stock_peek(const struct stock *stock, int64_t *time);
/* Moves the first piece to `out`. */
void stock_take(struct stock *stock, struct buffer *out);
