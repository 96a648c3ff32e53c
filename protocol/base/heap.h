/* The priority queue behind every merge by time. Nodes sit inside their owners. */
#pragma once

#include "protocol/base/memory.h"

/* Tracewell's one order: by time, then tie rank, then arrival. */
struct heap_node {
    int64_t time;
    uint64_t rank;
    uint64_t arrival;
};

struct heap {
    ARRAY(struct heap_node *) nodes;
};

static inline bool heap_precedes(const struct heap_node *a, const struct heap_node *b)
{
    if (a->time != b->time)
        return a->time < b->time;
    return a->rank != b->rank ? a->rank < b->rank : a->arrival < b->arrival;
}

/* The first node, or NULL. */
static inline struct heap_node *heap_top(const struct heap *heap)
{
    return heap->nodes.count > 0 ? heap->nodes.items[0] : NULL;
}

void heap_push(struct heap *heap, struct heap_node *node);
void heap_pop(struct heap *heap);
/* Restores the order after the caller has changed the first node. */
void heap_top_changed(struct heap *heap);
void heap_free(struct heap *heap);
