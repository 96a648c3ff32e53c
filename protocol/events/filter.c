#include "protocol/events/filter.h"

static const char *const level_names[] = {
    [LEVEL_VERBOSE] = "verbose", [LEVEL_DEBUG] = "debug", [LEVEL_INFO] = "info",
    [LEVEL_WARN] = "warn",       [LEVEL_ERROR] = "error", [LEVEL_FATAL] = "fatal",
};

void globs_free(struct globs *globs)
{
    ARRAY_EACH (pattern, globs->patterns)
        free(*pattern);
    ARRAY_FREE(globs->patterns);
}

void filter_free(struct filter *filter)
{
    globs_free(&filter->categories);
    globs_free(&filter->names);
    globs_free(&filter->processes);
    ARRAY_FREE(filter->pids);
}

const char *log_level_name(enum log_level level)
{
    return level_names[MIN(MAX(level, LEVEL_VERBOSE), LEVEL_FATAL)];
}

enum log_level log_level_named(const char *name)
{
    for (int level = LEVEL_VERBOSE; level <= LEVEL_FATAL; level++)
        if (strcmp(level_names[level], name) == 0)
            return (enum log_level)level;
    return LEVEL_NONE;
}
