/* A program's configuration, completed from the environment and checked. */
#pragma once

#include "client/include/tracewell.h"
#include "protocol/base/error.h"
#include "protocol/events/filter.h"

#define MAX_SINKS 8 /* an entry has a bit for each */

/* Its strings are borrowed from the program and the environment. Those that name nothing are NULL,
 * except `source`. It points into itself, so it must stay where it is. */
struct settings {
    struct tracewell_config config;
    struct tracewell_sink sinks[MAX_SINKS];
    char host[256];
};

/* `config` may be NULL. */
bool settings_read(struct settings *settings, const struct tracewell_config *config,
                   struct error *error);
/* From globs separated by commas, or NULL. The caller frees the result. */
struct filter filter_of(const char *categories, enum tracewell_level min_level);
