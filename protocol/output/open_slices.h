/* What a writer keeps of each slice between its begin and its end, which were paired already.
 * Zeroed, it is empty. */
#pragma once

#include "protocol/events/event.h"

/* Its buffers start empty, and they and all else but `id` are the writer's to use. */
struct open_slice {
    uint64_t id;
    int64_t time;
    bool is_on_thread;
    bool has_thread_time;
    int64_t thread_time;
    uint32_t pid;
    uint64_t track_id;
    struct buffer head;
    struct buffer args;
    struct buffer held;
};

/* Those past `depth` only keep their buffers for reuse. */
struct slice_stack {
    ARRAY(struct open_slice) slices;
    size_t depth;
};

struct open_slices {
    MAP(struct slice_stack) stacks;
    struct slice_stack spare; /* the memory of the last one removed, for the next one added */
};

/* Results last until the next begin or end. */

/* The slice that is innermost or outermost on a stack, or NULL. */
struct open_slice *open_slices_inner(const struct open_slices *open, struct map_key stack);
struct open_slice *open_slices_outer(const struct open_slices *open, struct map_key stack);

/* Returns NULL for a begin that Perfetto ignores. */
struct open_slice *open_slices_begin(struct open_slices *open, const struct event *event);
/* Returns the slice that the event ends, or NULL. With a slice, it sets any `inner` to the one that
 * is then innermost. */
struct open_slice *open_slices_end(struct open_slices *open, const struct event *event,
                                   struct open_slice **inner);

void open_slice_free(struct open_slice *slice);
size_t open_slices_memory(const struct open_slices *open);
void open_slices_free(struct open_slices *open);
