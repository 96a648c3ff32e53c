/* Empties the threads' rings into the sinks, in the order in which the events were recorded. For
 * the library's own thread. */
#pragma once

#include "client/library/sequence.h"
#include "protocol/base/heap.h"

/* A ring, during one run. It has copies of what sits in the thread's busy cache line. */
struct ring_cursor {
    struct heap_node node;
    struct thread *thread;
    bool has_exited;
    const uint8_t *ring;
    size_t mask;
    size_t head;
    size_t tail;
};

struct collector {
    struct stream stream;
    int64_t refresh_ns; /* when the clocks are next written */
    uint64_t events;
    uint64_t dropped;
    ARRAY(struct ring_cursor) cursors;
    struct heap heap;
};

/* Borrows `sinks`. */
void collector_init(struct collector *collector, const struct sinks *sinks, int64_t start_ns);
/* Writes all that was recorded before the call. `must_refresh` also writes the process's name, and
 * forgets the addresses of strings. Returns true if a ring may already be too full to ring the
 * bell again. */
bool collector_run(struct collector *collector, const char *process_name, bool must_refresh);
void collector_free(struct collector *collector);
