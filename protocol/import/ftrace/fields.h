/* Turns the text of an event into its message in Perfetto's format. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/map.h"
#include "protocol/import/ftrace/line.h"

/* The kernel symbols of one bundle. Zeroed, it is empty. */
struct symbols {
    MAP(uint32_t) iids; /* by hash */
    struct buffer interned;
};

/* Whether the event holds what a program wrote to trace_marker; if so, `text` is that. */
bool ftrace_marker_text(const struct ftrace_line *line, struct bytes *text);

/* Appends the FtraceEvent's fields after its time and pid. An event that has no message becomes a
 * generic one, with every field. Returns false if that was done to one that has a message, because
 * its text is in no known form. */
bool ftrace_encode_fields(const struct ftrace_line *line, struct symbols *symbols,
                          struct buffer *out);
