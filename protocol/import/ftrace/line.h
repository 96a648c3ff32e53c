/* One line of the kernel's trace text, taken apart. The TGID and the flags are optional:
 *
 *     kworker/u16:1-77    (   77) [004] d..2   316.196720: sched_waking: comm=sh pid=9 ...
 */
#pragma once

#include "protocol/base/bytes.h"

/* The text points into the line. */
struct ftrace_line {
    struct bytes task; /* empty if the kernel did not know the name */
    int32_t tid;
    int32_t tgid; /* or 0 */
    uint32_t cpu;
    int64_t time_ns;
    struct bytes event; /* empty for a line of the function tracer and the like */
    struct bytes fields;
};

/* Returns NULL, or what is wrong with the line. */
const char *ftrace_line_parse(struct bytes text, struct ftrace_line *line);

/* Without the white space at either end. */
struct bytes ftrace_trim(struct bytes text);
/* Removes and returns the next run of bytes that are not spaces. */
struct bytes ftrace_take_word(struct bytes *text);
