/* The encoder's third step: gives each hole a column, chooses how each column is predicted, and
 * fills the columns. */
#pragma once

#include "protocol/base/map.h"
#include "storage/codec/patterns.h"

struct column {
    enum spelling spelling;
    enum mode mode;
    uint32_t field; /* numbers a path */
    uint16_t phase; /* that all of its values have, or 0 */
    uint64_t tick;  /* that most of its differences are multiples of, or 0 */
    uint32_t value_count;
    uint64_t cost_bits[MODE_COUNT]; /* an estimate for each mode */
    ARRAY(int64_t) differences;     /* until they are written */
    struct buffer parts[PART_COUNT];
    uint32_t number; /* for the caller, who chooses their order */
};

struct columns {
    MAP(struct column) columns;
};

/* Sets the `column` of every hole but lengths. */
struct columns columns_fill(const struct tokens *tokens, struct patterns *patterns);
void columns_free(struct columns *columns);
