/* A moment as people see it: with its type, names, thread and process. */
#pragma once

#include "protocol/events/directory.h"
#include "protocol/events/filter.h"
#include "protocol/events/ftrace.h"
#include "protocol/events/interval.h"
#include "protocol/events/moment.h"
#include "protocol/wire/perfetto.h"

enum event_type {
    EVENT_BEGIN,
    EVENT_END,
    EVENT_INSTANT,
    EVENT_COMPLETE,
    EVENT_COUNTER,
    EVENT_STATE,
    EVENT_LOG,
    EVENT_FTRACE
};

/* Everything is borrowed from the moment, its interval and the directory. Text that does not apply
 * has no data. Reuse one event for many moments, and free it at the end. */
struct event {
    enum event_type type;
    int64_t time;
    int64_t duration;
    struct bytes name;
    ARRAY(struct bytes) categories;
    struct bytes track;
    bool has_pid;
    bool has_tid;
    bool has_cpu;
    int64_t pid;
    int64_t tid;
    uint32_t cpu;
    struct bytes process;
    struct bytes thread;
    double value;
    enum log_level level;
    struct bytes message;
    char phase; /* of a legacy track event, or 0 */

    /* Where its arguments and flows are. At most one of the three is set. */
    struct bytes track_event;
    struct ftrace_event ftrace;
    struct bytes frame; /* a frame of Android's frame timeline, of this kind: */
    uint32_t frame_kind;
    const struct interval *interval;
    const struct directory *directory;
    uint32_t machine;

    struct buffer scratch; /* for text that is not in the trace as such */
};

/* Returns false for a moment that is not an event, such as a sample or a descriptor. Scheduler
 * events must come in order of time: the directory learns from them. `interval` may be NULL. */
bool event_read(struct event *event, const struct moment *moment, const struct interval *interval,
                struct directory *directory);
void event_free(struct event *event);

/* Dropping some of a CPU's switches would show tasks running that were not. */
static inline bool event_is_scheduling(const struct event *event)
{
    return event->type == EVENT_FTRACE &&
           (event->ftrace.kind == FTRACE_SCHED_SWITCH ||
            event->ftrace.kind == FTRACE_TASK_NEWTASK || event->ftrace.kind == FTRACE_TASK_RENAME);
}

/* "begin" and so on, or an ftrace event's name. */
struct bytes event_type_name(const struct event *event);
