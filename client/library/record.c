/* All that runs on a traced thread: copying an event into its ring.
 *
 * Room is always held back for the ends of the open slices, so an end is never dropped. A begin
 * that is dropped takes its end with it, and counts as two. */
#include "client/library/session.h"
#include "client/library/sites.h"
#include "client/library/threads.h"
#include "client/upload/system.h"

#define ASYNC_SHARE                                                                                \
    8 /* this part is for ends alone, since async ones have no room of their own                   \
       */

TRACEWELL_THREAD_LOCAL_ size_t tracewell_skipped_;

/* The room left for an entry's arguments. */
struct room {
    uint8_t *at;
    size_t size;
};

static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return timespec_ns(now);
}

int64_t tracewell_now(void)
{
    return now_ns();
}

static bool copy_items(struct room *room, const struct tracewell_arg *list, unsigned depth);

static inline bool copy_arg(struct room *room, const struct tracewell_arg *arg, unsigned depth)
{
    const uint64_t size = arg_size(arg);
    if (size > room->size)
        return false;
    struct tracewell_arg *copy = (struct tracewell_arg *)room->at;
    *copy = *arg;
    if (size > sizeof *arg)
        memcpy(copy + 1, arg->value_.pointer, arg->size_);
    room->at += size;
    room->size -= (size_t)size;
    return arg->type_ != TRACEWELL_ARG_LIST_ || copy_items(room, arg, depth + 1);
}

static bool copy_items(struct room *room, const struct tracewell_arg *list, unsigned depth)
{
    const struct tracewell_arg *items = list->value_.pointer;
    for (uint32_t i = 0; i < list->size_; i++)
        if (depth > MAX_LIST_DEPTH || !copy_arg(room, &items[i], depth))
            return false;
    return true;
}

static inline bool copy_args(struct room *room, struct ring_entry *entry,
                             const struct tracewell_arg *args)
{
    if (entry->kind == TRACEWELL_KIND_LOG_) {
        const struct tracewell_arg message = tracewell_string(NULL, entry->name);
        entry->name = "log";
        if (!copy_arg(room, &message, 0))
            return false;
    }
    for (; args && args->type_ != TRACEWELL_ARG_NONE_; args++)
        if (!copy_arg(room, args, 0))
            return false;
    return true;
}

/* Fails unless `spare_bytes` stay free. */
__attribute__((always_inline)) static inline bool append(struct thread *thread,
                                                         struct ring_entry header,
                                                         const struct tracewell_arg *args,
                                                         size_t spare_bytes)
{
    const size_t head = atomic_load_explicit(&thread->head, memory_order_relaxed);
    const size_t used = head - atomic_load_explicit(&thread->tail, memory_order_acquire);
    if (used + sizeof header + spare_bytes > thread->capacity)
        return false;
    struct ring_entry *entry = (struct ring_entry *)&thread->ring[head & (thread->capacity - 1)];
    struct room room = {(uint8_t *)(entry + 1),
                        MIN(thread->capacity - used - spare_bytes, MAX_ENTRY_BYTES) -
                            sizeof header};
    *entry = header;
    if (!copy_args(&room, entry, args))
        return false;
    const size_t size = (size_t)(room.at - (uint8_t *)entry);
    entry->size = (uint32_t)size;
    entry->time = now_ns();
    atomic_store_explicit(&thread->head, head + size, memory_order_release);
    const size_t mark = thread->capacity / BELL_SHARE;
    if (used < mark && used + size >= mark)
        session_ring_bell();
    return true;
}

static inline void set_recording(struct thread *thread, bool is_recording)
{
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&thread->is_recording, is_recording, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline bool try_record(struct thread *thread, struct ring_entry header,
                              const struct tracewell_arg *args)
{
    const bool is_begin = header.kind == TRACEWELL_KIND_BEGIN_;
    if (atomic_load_explicit(&thread->is_recording, memory_order_relaxed) ||
        (is_begin && thread->depth == MAX_OPEN_SLICES))
        return false;
    set_recording(thread, true);
    const size_t spare_bytes =
        (thread->depth + is_begin) * sizeof header +
        (header.kind == TRACEWELL_KIND_ASYNC_END_ ? 0 : thread->capacity / ASYNC_SHARE);
    const bool is_recorded = append(thread, header, args, spare_bytes);
    if (is_recorded && is_begin) {
        thread->open[thread->depth++] = (struct open_slice){tracewell_skipped_, header.sinks};
        tracewell_skipped_ = 0;
    }
    set_recording(thread, false);
    return is_recorded;
}

bool tracewell_record_(struct tracewell_site_ *site, enum tracewell_kind_ kind, const char *name,
                       const struct tracewell_arg *args)
{
    uint32_t sinks = __atomic_load_n(&site->sinks, __ATOMIC_RELAXED);
    if (sinks == TRACEWELL_UNDECIDED_)
        sinks = site_decide(site);
    struct thread *thread = this_thread;
    if (sinks == 0 || (!thread && session_is_own_thread()))
        return false;
    if (!thread)
        thread = thread_attach();
    const struct ring_entry header = {.kind = (uint8_t)kind,
                                      .sinks = (uint8_t)sinks,
                                      .level = (uint8_t)site->level,
                                      .category = site->category,
                                      .name = name};
    if (try_record(thread, header, args))
        return true;
    atomic_fetch_add_explicit(&thread->dropped, kind == TRACEWELL_KIND_BEGIN_ ? 2 : 1,
                              memory_order_relaxed);
    return false;
}

void tracewell_end_(const struct tracewell_arg *args)
{
    struct thread *thread = this_thread;
    if (!thread || thread->depth == 0)
        return;
    set_recording(thread, true);
    const struct open_slice slice = thread->open[--thread->depth];
    const struct ring_entry header = {.kind = TRACEWELL_KIND_END_, .sinks = slice.sinks};
    /* Its arguments may not fit. */
    if (!args || !append(thread, header, args, thread->depth * sizeof header))
        append(thread, header, NULL, 0);
    tracewell_skipped_ = slice.skipped;
    set_recording(thread, false);
}
