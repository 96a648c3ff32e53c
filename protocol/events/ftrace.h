/* Reading an FtraceEvent, and the names of ftrace's events and their fields. */
#pragma once

#include "protocol/wire/scanner.h"

struct ftrace_event {
    int64_t tid;
    uint32_t kind; /* the number of the field that holds its own fields */
    struct bytes fields;
};

struct ftrace_event ftrace_read(struct bytes event);

/* These return NULL for a number that they do not know. */
const char *ftrace_event_name(uint32_t kind);
const char *ftrace_field_name(uint32_t kind, uint32_t field);
