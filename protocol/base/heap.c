#include "protocol/base/heap.h"

void heap_push(struct heap *heap, struct heap_node *node)
{
    ARRAY_PUSH(heap->nodes, node);
    struct heap_node **nodes = heap->nodes.items;
    size_t at = heap->nodes.count - 1;
    for (; at > 0 && heap_precedes(node, nodes[(at - 1) / 2]); at = (at - 1) / 2)
        nodes[at] = nodes[(at - 1) / 2];
    nodes[at] = node;
}

void heap_top_changed(struct heap *heap)
{
    struct heap_node **nodes = heap->nodes.items;
    struct heap_node *node = nodes[0];
    const size_t count = heap->nodes.count;
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && heap_precedes(nodes[child + 1], nodes[child]);
        if (!heap_precedes(nodes[child], node))
            break;
        nodes[at] = nodes[child];
        at = child;
    }
    nodes[at] = node;
}

void heap_pop(struct heap *heap)
{
    heap->nodes.items[0] = heap->nodes.items[--heap->nodes.count];
    if (heap->nodes.count > 0)
        heap_top_changed(heap);
}

void heap_free(struct heap *heap)
{
    ARRAY_FREE(heap->nodes);
}
