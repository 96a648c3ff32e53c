/* Which events a reader wants. A zeroed filter passes everything. */
#pragma once

#include "protocol/base/memory.h"

/* Byte by byte, with a text before those that begin with it. */
static inline int compare_bytes(struct bytes a, struct bytes b)
{
    const size_t shared = MIN(a.size, b.size);
    const int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : COMPARE(a.size, b.size);
}

/* Shell globs, owned. One that begins with `!` excludes. */
struct globs {
    ARRAY(char *) patterns;
};

/* Android's priorities, which Perfetto also uses for log messages in track events. */
enum log_level {
    LEVEL_NONE,
    LEVEL_VERBOSE = 2,
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
    LEVEL_FATAL
};

struct filter {
    struct globs categories;
    struct globs names;
    struct globs processes;
    ARRAY(int64_t) pids;
    enum log_level min_level;
};

struct event;

bool filter_is_empty(const struct filter *filter);
/* An event passes a list of globs if it matches one that includes, or there is none, and matches
 * none that excludes. An ftrace event's name is its type. `min_level` concerns logs alone. */
bool filter_passes(const struct filter *filter, const struct event *event);
/* The same, leaving out `processes` and `pids`. */
bool filter_passes_kind(const struct filter *filter, const struct event *event);

bool globs_pass(const struct globs *globs, struct bytes text);
/* Whether any text might, of those from `first` to `last` in the order of compare_bytes(). */
bool globs_may_pass_between(const struct globs *globs, struct bytes first, struct bytes last);
void globs_free(struct globs *globs);
void filter_free(struct filter *filter);

/* "verbose", "debug", "info", "warn", "error" or "fatal", and the reverse; else LEVEL_NONE. */
const char *log_level_name(enum log_level level);
enum log_level log_level_named(const char *name);
