#include "client/command/table.h"

#include "client/command/terminal.h"
#include "protocol/output/csv.h"

#include <stdio.h>

#define MAX_COLUMN_WIDTH 60 /* a longer cell shifts only its own row */

void table_add_column(struct table *table, struct bytes title, bool is_number)
{
    ARRAY_PUSH(table->columns, (struct column){.is_number = is_number});
    table_add_text(table, title);
}

struct buffer *table_add_cell(struct table *table)
{
    ARRAY_PUSH(table->cells, (struct buffer){0});
    return &ARRAY_LAST(table->cells);
}

static void table_free(struct table *table)
{
    ARRAY_EACH (cell, table->cells)
        buffer_free(cell);
    ARRAY_FREE(table->cells);
    ARRAY_FREE(table->columns);
}

void table_print(struct table *table)
{
    const size_t count = table->columns.count;
    for (size_t i = 0; i < table->cells.count; i++) {
        const size_t width = printed_width(buffer_string(&table->cells.items[i]));
        struct column *column = &table->columns.items[i % count];
        column->width = MAX(column->width, MIN(width, MAX_COLUMN_WIDTH));
    }
    struct buffer line = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        const struct column *column = &table->columns.items[i % count];
        const char *text = buffer_string(&table->cells.items[i]);
        if (column->is_number)
            append_padded(&line, "", column->width - MIN(printed_width(text), column->width));
        append_padded(&line, text, column->is_number ? 0 : column->width);
        buffer_append(&line, BYTES("  "));
        if (i % count < count - 1)
            continue;
        while (line.size > 0 && line.data[line.size - 1] == ' ')
            line.size--;
        puts(buffer_string(&line));
        line.size = 0;
    }
    buffer_free(&line);
    table_free(table);
}

void table_print_csv(struct table *table)
{
    const size_t count = table->columns.count;
    struct buffer text = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        struct buffer *cell = &table->cells.items[i];
        const char separator = i % count < count - 1 ? ',' : '\n';
        if (table->columns.items[i % count].is_number)
            buffer_printf(&text, "%s%c", buffer_string(cell), separator);
        else
            csv_write_text(&text, buffer_bytes(cell), separator);
    }
    fputs(buffer_string(&text), stdout);
    buffer_free(&text);
    table_free(table);
}
