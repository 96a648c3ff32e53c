#include "client/library/collector.h"

#include "client/library/encode.h"

/* Clocks drift, and a sequence that a full spool has cut comes back only with its next clear. */
#define REFRESH_NS (30 * NS_PER_S)
#define STEP_EVENTS 1024        /* after which the rings get their room back */
#define WRITE_BYTES (256 * KIB) /* of packets, held back at most */

void collector_init(struct collector *collector, const struct sinks *sinks, int64_t start_ns)
{
    *collector = (struct collector){0};
    stream_init(&collector->stream, sinks, start_ns);
}

static bool has_plenty(const struct sinks *sinks)
{
    for (size_t i = 0; i < sinks->count; i++)
        if (sinks->items[i]->pending.size >= WRITE_BYTES)
            return true;
    return false;
}

static void list_threads(struct collector *collector)
{
    collector->cursors.count = 0;
    for (struct thread *thread = threads_next(NULL); thread; thread = threads_next(thread)) {
        ARRAY_PUSH(collector->cursors,
                   (struct ring_cursor){.thread = thread,
                                        .has_exited = atomic_load(&thread->has_exited),
                                        .ring = thread->ring,
                                        .mask = thread->capacity - 1,
                                        .tail = atomic_load(&thread->tail)});
        ARRAY_LAST(collector->cursors).head = atomic_load(&thread->head);
        if (!thread->writer)
            thread->writer = writer_new(&collector->stream, thread->tid, thread_take_name(thread));
        else if (atomic_load(&thread->is_renamed))
            writer_rename(thread->writer, thread_take_name(thread));
    }
}

static const struct ring_entry *entry_at(const struct ring_cursor *cursor)
{
    return (const struct ring_entry *)&cursor->ring[cursor->tail & cursor->mask];
}

static bool has_entry_by(struct ring_cursor *cursor, int64_t time)
{
    cursor->node.time = cursor->tail != cursor->head ? entry_at(cursor)->time : INT64_MAX;
    return cursor->node.time <= time;
}

static void give_room_back(const struct collector *collector)
{
    ARRAY_EACH (cursor, collector->cursors)
        atomic_store_explicit(&cursor->thread->tail, cursor->tail, memory_order_release);
}

/* What led to an event from before `cutoff` was in its ring by then, whichever thread's that is.
 * So an async end never comes before its begin. */
static void merge(struct collector *collector, int64_t cutoff)
{
    ARRAY_EACH (cursor, collector->cursors)
        if (has_entry_by(cursor, cutoff))
            heap_push(&collector->heap, &cursor->node);
    for (struct heap_node *top; (top = heap_top(&collector->heap));) {
        struct ring_cursor *cursor = CONTAINER_OF(top, struct ring_cursor, node);
        encode_entry(cursor->thread->writer, entry_at(cursor));
        cursor->tail += entry_at(cursor)->size;
        if (has_entry_by(cursor, cutoff))
            heap_top_changed(&collector->heap);
        else
            heap_pop(&collector->heap);
        if (++collector->events % STEP_EVENTS == 0)
            give_room_back(collector);
        if (has_plenty(collector->stream.sinks))
            sinks_write(collector->stream.sinks);
    }
    give_room_back(collector);
}

/* Returns whether its ring is filling. */
static bool settle(struct collector *collector, const struct ring_cursor *cursor)
{
    struct thread *thread = cursor->thread;
    const size_t dropped = atomic_exchange(&thread->dropped, 0);
    if (dropped > 0)
        encode_loss(thread->writer, dropped, tracewell_now());
    collector->dropped += dropped;
    const size_t used = atomic_load(&thread->head) - cursor->tail;
    if (cursor->has_exited && used == 0) {
        writer_free(thread->writer);
        thread_free(thread);
    }
    return used > cursor->mask / BELL_SHARE / 2;
}

static void refresh(struct collector *collector, const char *process_name)
{
    stream_refresh(&collector->stream, process_name);
    collector->refresh_ns = tracewell_now() + REFRESH_NS;
}

bool collector_run(struct collector *collector, const char *process_name, bool must_refresh)
{
    const int64_t now = tracewell_now();
    if (now >= collector->refresh_ns)
        refresh(collector, process_name);
    list_threads(collector);
    merge(collector, now);
    bool is_behind = false;
    ARRAY_EACH (cursor, collector->cursors)
        is_behind |= settle(collector, cursor);
    if (must_refresh) /* last, since the entries just read may hold the addresses to forget */
        refresh(collector, process_name);
    sinks_write(collector->stream.sinks);
    return is_behind;
}

void collector_free(struct collector *collector)
{
    for (struct thread *thread = threads_next(NULL); thread; thread = threads_next(thread)) {
        writer_free(thread->writer);
        thread->writer = NULL;
    }
    ARRAY_FREE(collector->cursors);
    heap_free(&collector->heap);
    stream_free(&collector->stream);
}
