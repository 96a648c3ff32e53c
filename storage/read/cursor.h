/* Reads chosen pages of a snapshot as one run of records, holding only the pages at its position.
 */
#pragma once

#include "protocol/base/heap.h"
#include "storage/read/snapshot.h"
#include "storage/read/workspace.h"

enum cursor_order {
    CURSOR_BY_ARRIVAL, /* one page after another */
    CURSOR_BY_TIME,    /* merged by the records' places */
    CURSOR_BY_FIRST,   /* the same, but a bundle comes no later than its first event */
};

struct cursor_page {
    struct heap_node start;
    const struct page *page;
};

struct cursor {
    struct snapshot *snapshot; /* these two are borrowed */
    struct workspace *workspace;
    enum cursor_order order;
    ARRAY(struct cursor_page) pages;
    size_t next_page;
    bool is_started;
    struct heap open;
};

/* Where a cursor stands. It lasts until the cursor moves. */
struct position {
    struct heap_node
        node; /* no later record has an earlier time, or under CURSOR_BY_FIRST `first` */
    struct record record;
    const struct page *page;
};

void cursor_init(struct cursor *cursor, struct snapshot *snapshot, struct workspace *workspace,
                 enum cursor_order order);
/* Before the first cursor_peek(), and in the snapshot's order. */
void cursor_add_page(struct cursor *cursor, const struct page *page);
void cursor_add_stream(struct cursor *cursor, uint32_t stream);

/* NULL at the end. */
const struct position *cursor_peek(struct cursor *cursor);
void cursor_advance(struct cursor *cursor);
/* Leaves an empty cursor. */
void cursor_free(struct cursor *cursor);
