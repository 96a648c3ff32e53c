/* Walks the events inside a payload that has times of its own: ftrace and log bundles, and a few
 * others whose events matter here only for their times. */
#pragma once

#include "protocol/wire/scanner.h"

enum inner_kind {
    INNER_OTHER,
    INNER_FTRACE,
    INNER_SWITCH,
    INNER_WAKING,
    INNER_LOG
};

/* The columns of a compact scheduler event, after its time. A switch has no flags. */
enum {
    COLUMN_PID,
    COLUMN_PRIO,
    COLUMN_COMM,
    COLUMN_STATE_OR_CPU,
    COLUMN_FLAGS,
    COLUMN_COUNT
};

struct inner_event {
    enum inner_kind kind;
    uint32_t clock_id; /* of `time`; 0 if that is trace time */
    int64_t time;
    struct bytes bytes; /* an FtraceEvent or LogEvent, or the task name of a compact event */
    bool has_flags;
    uint64_t columns[COLUMN_COUNT];
};

struct inner_visitor {
    void (*visit)(struct inner_visitor *visitor, const struct inner_event *event);
};

/* The CompactSched field of each column, for switches and for wakings; 0 for none. */
extern const uint32_t compact_columns[2][COLUMN_COUNT];

/* Visits the events in the order that Perfetto reads them. Times that count from the packet's are
 * given from `packet_time`. */
void inner_walk(const struct field *payload, int64_t packet_time, struct inner_visitor *visitor);

/* The clock of an ftrace bundle's times, or 0 if Perfetto does not know it. */
uint32_t inner_ftrace_clock(struct bytes bundle);
