#include "protocol/output/open_slices.h"

#define STACK_MEMORY_BYTES 1024

struct open_slice *open_slices_inner(const struct open_slices *open, struct map_key stack)
{
    const struct slice_stack *found = MAP_FIND(open->stacks, stack);
    return found && found->depth > 0 ? &found->slices.items[found->depth - 1] : NULL;
}

struct open_slice *open_slices_outer(const struct open_slices *open, struct map_key stack)
{
    const struct slice_stack *found = MAP_FIND(open->stacks, stack);
    return found && found->depth > 0 ? found->slices.items : NULL;
}

/* Android repeats the S of a wake lock, and means the first one. */
static bool cannot_nest(const struct event *event)
{
    return event->marker.size > 0 && (event->marker.data[0] == 'S' || event->marker.data[0] == 'F');
}

struct open_slice *open_slices_begin(struct open_slices *open, const struct event *event)
{
    if (event->pair.slice == 0)
        return NULL;
    struct slice_stack *stack = MAP_AT(open->stacks, event->pair.stack);
    if (stack->depth > 0 && cannot_nest(event))
        return NULL;
    if (stack->slices.count == 0) {
        *stack = open->spare;
        open->spare = (struct slice_stack){0};
    }
    if (stack->depth == stack->slices.count)
        ARRAY_PUSH(stack->slices, (struct open_slice){0});
    struct open_slice *slice = &stack->slices.items[stack->depth++];
    slice->id = event->pair.slice;
    slice->head.size = slice->args.size = slice->held.size = 0;
    return slice;
}

void open_slice_free(struct open_slice *slice)
{
    buffer_free(&slice->head);
    buffer_free(&slice->args);
    buffer_free(&slice->held);
}

static void stack_free(struct slice_stack *stack)
{
    ARRAY_EACH (slice, stack->slices)
        open_slice_free(slice);
    ARRAY_FREE(stack->slices);
}

struct open_slice *open_slices_end(struct open_slices *open, const struct event *event,
                                   struct open_slice **inner)
{
    struct slice_stack *stack =
        event->pair.slice != 0 ? MAP_FIND(open->stacks, event->pair.stack) : NULL;
    for (size_t i = stack ? stack->depth : 0; i-- > 0;) {
        struct open_slice *slices = stack->slices.items;
        if (slices[i].id != event->pair.slice && !cannot_nest(event))
            continue;
        const size_t depth = --stack->depth;
        if (i < depth) {
            const struct open_slice ended = slices[i];
            memmove(&slices[i], &slices[i + 1], (depth - i) * sizeof *slices);
            slices[depth] = ended;
        }
        if (inner)
            *inner = depth > 0 ? &slices[depth - 1] : NULL;
        /* Threads use their stacks again at once, and asynchronous slices mostly never. */
        if (depth == 0 && event->scope != SCOPE_THREAD) {
            stack_free(&open->spare);
            open->spare = *stack;
            MAP_REMOVE(open->stacks, event->pair.stack);
        }
        return &slices[depth];
    }
    return NULL;
}

size_t open_slices_memory(const struct open_slices *open)
{
    return MAP_COUNT(open->stacks) * STACK_MEMORY_BYTES;
}

void open_slices_free(struct open_slices *open)
{
    MAP_EACH (stack, open->stacks)
        stack_free(stack);
    MAP_FREE(open->stacks);
    stack_free(&open->spare);
}
