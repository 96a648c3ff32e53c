/* Reading an FtraceEvent, and the names of ftrace's events and their fields. */
#pragma once

#include "protocol/wire/scanner.h"

#define KERNEL_VERSION(major, minor) ((uint32_t)(major) << 16 | (uint32_t)(minor))

/* What imported text that was no `name=value` is kept under. */
#define FTRACE_UNNAMED_FIELD BYTES("text")

enum {
    GENERIC_EVENT_NAME = 1,
    GENERIC_FIELDS = 2
};

enum {
    GENERIC_FIELD_NAME = 1,
    GENERIC_FIELD_STRING = 3,
    GENERIC_FIELD_INT = 4
};

struct ftrace_event {
    int64_t tid;
    uint32_t kind; /* the number of the field that holds its own fields */
    struct bytes fields;
    struct bytes extras; /* a generic event beside it, of imported fields that its message lacks */
};

struct ftrace_pair {
    struct bytes name; /* no data if it is not known */
    struct field value;
};

struct ftrace_event ftrace_read(struct bytes event);
/* Takes the next field from `fields`, which are those of an event of this kind. */
bool ftrace_next_pair(uint32_t kind, struct bytes *fields, struct ftrace_pair *pair);
/* Whether the field holds the iid of a kernel symbol. */
bool ftrace_is_symbol(uint32_t kind, uint32_t field);

/* NULL for a number that it does not know. */
const char *ftrace_event_name(uint32_t kind);
