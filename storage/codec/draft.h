/* The contents of a zstd frame, with the places where their kind changes. At such a cut zstd may
 * take new entropy tables, and it can still match all that came before. A zeroed draft is empty. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/memory.h"

struct draft {
    struct buffer contents;
    ARRAY(size_t) cuts;
};

/* Cuts after the contents so far, if at least `least_bytes` have come since the last cut. */
void draft_cut(struct draft *draft, size_t least_bytes);
/* Appends one frame that records its inflated size. */
void draft_compress(const struct draft *draft, int level, struct buffer *out);
void draft_free(struct draft *draft);
