/* The traced threads, each with a ring that it fills and the collector empties.
 *
 * An entry is a `struct ring_entry` and then its arguments. A copied string follows its argument,
 * padded to eight bytes, and a list's items follow the list. An entry never wraps: one that begins
 * near the end runs on into spare room, and the next begins as if it had wrapped. */
#pragma once

#include "client/include/tracewell.h"
#include "protocol/base/limits.h"
#include "protocol/base/list.h"

#include <stdatomic.h>

#define MAX_ENTRY_BYTES (64 * KIB)
#define MAX_OPEN_SLICES 512 /* as deep as Perfetto goes */
#define MAX_LIST_DEPTH 8
#define MAX_NAME_BYTES 128 /* of a thread or the process */
#define BELL_SHARE 4       /* the collector is woken when this part of a ring has filled */

struct ring_entry {
    uint32_t size; /* with its arguments */
    uint8_t kind;
    uint8_t sinks;
    uint8_t level;
    int64_t time;
    const char *category;
    const char *name; /* a log message has its text as its first argument instead */
};

struct open_slice {
    size_t skipped; /* tracewell_skipped_ when it began */
    uint8_t sinks;
};

struct name {
    char text[MAX_NAME_BYTES];
};

struct thread {
    /* Written by the thread. */
    uint8_t *ring;
    size_t capacity; /* a power of two */
    atomic_size_t head;
    atomic_size_t dropped;
    atomic_bool is_recording; /* so that a signal handler does not write over its entry */
    size_t depth;
    struct open_slice open[MAX_OPEN_SLICES];

    /* Written by the collector. `open` keeps these out of the cache line of `head`. */
    atomic_size_t tail;
    struct writer *writer;

    int32_t tid;
    atomic_bool has_exited;
    atomic_bool is_renamed;
    struct name name; /* these two are under the lock of the list */
    struct list link;
};

/* NULL before the thread's first event. */
extern TRACEWELL_THREAD_LOCAL_ struct thread *this_thread;

static inline bool arg_has_text(const struct tracewell_arg *arg)
{
    return arg->type_ == TRACEWELL_ARG_STRING_ || arg->type_ == TRACEWELL_ARG_NAME_ ||
           arg->type_ == TRACEWELL_ARG_TRACK_;
}

/* In a ring, without a list's items. */
static inline uint64_t arg_size(const struct tracewell_arg *arg)
{
    return sizeof *arg + (arg_has_text(arg) ? ((uint64_t)arg->size_ + 7) & ~UINT64_C(7) : 0);
}

/* Cuts long text between two characters. */
struct name name_of(const char *text);

/* Gives the calling thread a ring, and sets `this_thread`. */
struct thread *thread_attach(void);

/* Between these two, a thread that exits is left for the collector, which alone may call the three
 * functions after them. Opening discards what the rings hold. */
void threads_open(size_t ring_bytes);
void threads_close(void);
/* From NULL to NULL. */
struct thread *threads_next(const struct thread *thread);
struct name thread_take_name(struct thread *thread);
void thread_free(struct thread *thread);

/* In the child of a fork, where none of them exists. */
void threads_forget(void);
