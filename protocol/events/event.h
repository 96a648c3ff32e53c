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
    enum event_scope scope;
    int64_t time;
    int64_t duration;
    struct bytes name;
    struct bytes track;
    uint64_t track_uuid;
    bool has_pid;
    bool has_tid;
    bool has_cpu;
    bool has_thread_time;
    char phase; /* of a legacy track event, or 0 */
    bool has_flows;
    bool has_counters; /* other than thread time */
    int64_t pid;
    int64_t tid;
    int64_t thread_time; /* the CPU time that its thread has used */
    double value;
    uint32_t machine;
    const struct interval *interval;
    const struct directory *directory;

    /* Where its arguments and flows are: here, or in `ftrace`, or in `frame`. */
    struct bytes track_event;          /* the `others` of these: */
    const struct track_fields *fields; /* NULL unless it is a track event */
    const struct legacy_event *legacy; /* or NULL */

    struct bytes process;
    struct bytes thread;
    uint32_t cpu;
    enum log_level level;
    struct bytes message;
    struct ftrace_event ftrace;
    struct bytes frame; /* a frame of Android's frame timeline, of this kind: */
    uint32_t frame_kind;
    struct bytes marker; /* the text of an atrace marker, which `ftrace.tid` wrote */

    struct event_pair pair; /* not read, but set by whoever pairs events */
    ARRAY(struct bytes) categories;
    struct buffer scratch; /* for text that is not in the trace as such */
    struct track_fields own_fields;
};

/* Returns false for a moment that is not an event, such as a sample or a descriptor. Scheduler
 * events must come in order of time: the directory learns from them. `interval` may be NULL. */
bool event_read(struct event *event, const struct moment *moment, const struct interval *interval,
                struct directory *directory);
/* The same without the names of its process and thread. */
bool event_read_briefly(struct event *event, const struct moment *moment,
                        const struct interval *interval, struct directory *directory);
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

/* Takes the extra counter at `index`, which starts as 0, or the next whose track is known. */
bool event_next_counter(const struct event *event, size_t *index, struct extra_counter *counter);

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

/* False for the many track events that have nothing but a type, a name and a track. */
static inline bool event_may_have_args(const struct event *event)
{
    return !event->track_event.data || event->track_event.size > 0;
}

static inline bool event_is_legacy_flow(const struct event *event)
{
    return event->phase == 's' || event->phase == 't' || event->phase == 'f';
}

/* "begin" and so on, or an ftrace event's name. */
struct bytes event_type_name(const struct event *event);
