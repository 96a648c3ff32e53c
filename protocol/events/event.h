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

/* Whose own track an event is on. */
enum event_scope {
    SCOPE_TRACK, /* nobody's: it is on a track of its own */
    SCOPE_THREAD,
    SCOPE_PROCESS,
    SCOPE_GLOBAL
};

/* What a begin and the end that closes it share. */
struct event_pair {
    struct map_key stack;
    uint64_t slice; /* from 1; 0 if an end closes nothing, or a begin is too deep */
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
    uint64_t track_uuid;
    enum event_scope scope;
    struct event_pair pair; /* not read, but set by whoever pairs events */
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
    bool has_thread_time;
    int64_t thread_time; /* the CPU time that its thread has used */

    /* Where its arguments and flows are. At most one of the three is set. */
    struct bytes track_event;
    struct ftrace_event ftrace;
    struct bytes frame; /* a frame of Android's frame timeline, of this kind: */
    uint32_t frame_kind;
    struct bytes legacy; /* the track event's LegacyEvent */
    bool has_flows;      /* these two spare readers a search of the track event */
    bool has_counters;   /* other than thread time */
    struct bytes marker; /* the text of an atrace marker, which `ftrace.tid` wrote */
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

struct extra_counter {
    uint64_t uuid;
    const struct track *track;
    double value;
};

/* Takes the next extra counter from `rest`, which starts as the event's `track_event`. */
bool event_next_counter(const struct event *event, struct bytes *rest,
                        struct extra_counter *counter);

static inline bool is_flow_field(uint32_t number)
{
    return number == EVENT_FLOW_IDS || number == EVENT_TERMINATING_FLOW_IDS ||
           number == EVENT_OLD_FLOW_IDS || number == EVENT_OLD_TERMINATING_FLOW_IDS;
}

/* An extra counter as an event of its own. It borrows from `event`, and needs no freeing. */
struct event event_of_counter(const struct event *event, const struct extra_counter *counter);

/* Its categories with commas between them, in `storage` if there are several. */
struct bytes event_category(const struct event *event, struct buffer *storage);

static inline bool event_is_on_thread(const struct event *event)
{
    const char phase = event->phase;
    const bool is_async =
        phase == 'b' || phase == 'e' || phase == 'n' || phase == 'S' || phase == 'F';
    return event->scope == SCOPE_THREAD && !is_async;
}

static inline bool event_is_legacy_flow(const struct event *event)
{
    return event->phase == 's' || event->phase == 't' || event->phase == 'f';
}

/* "begin" and so on, or an ftrace event's name. */
struct bytes event_type_name(const struct event *event);
