/* Rows of text, printed in aligned columns or as CSV. A zeroed table is empty. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/memory.h"

struct column {
    bool is_number; /* aligned on the right, and not quoted in CSV */
    size_t width;
};

struct table {
    ARRAY(struct column) columns;
    ARRAY(struct buffer) cells; /* row by row, the titles first */
};

/* All columns come before any cell. */
void table_add_column(struct table *table, struct bytes title, bool is_number);
/* The next cell, to be filled before the one after is asked for. */
struct buffer *table_add_cell(struct table *table);

static inline void table_add_text(struct table *table, struct bytes text)
{
    buffer_append(table_add_cell(table), text);
}

/* Both write to standard output, and free the table. */
void table_print(struct table *table);
void table_print_csv(struct table *table);
