/* Tells a stream's format from its first plain bytes, as soon as they allow. */
#pragma once

#include "protocol/base/bytes.h"
#include "protocol/base/error.h"

/* The format is always known after this many. */
#define SNIFF_BYTES ((size_t)512)

/* The numbers are saved. */
enum trace_format {
    FORMAT_UNDECIDED,
    FORMAT_PERFETTO,
    FORMAT_JSON,
    FORMAT_FTRACE_TEXT
};

/* `is_all` says that nothing follows `head`. Fails, saying what the stream looks like, if it is
 * not a trace. */
bool sniff_format(struct bytes head, bool is_all, enum trace_format *format, struct error *error);
