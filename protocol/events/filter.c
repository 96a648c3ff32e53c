#include "protocol/events/filter.h"

#include "protocol/events/event.h"

#include <fnmatch.h>

static const char *const level_names[] = {
    [LEVEL_VERBOSE] = "verbose", [LEVEL_DEBUG] = "debug", [LEVEL_INFO] = "info",
    [LEVEL_WARN] = "warn",       [LEVEL_ERROR] = "error", [LEVEL_FATAL] = "fatal",
};

/* Most globs begin with plain text, and most texts differ there. */
static struct bytes plain_start(const char *glob)
{
    return (struct bytes){(const uint8_t *)glob, strcspn(glob, "*?[\\")};
}

static bool glob_matches(const char *glob, struct bytes text)
{
    const struct bytes plain = plain_start(glob);
    if (!bytes_start_with(text, plain))
        return false;
    if (!glob[plain.size])
        return text.size == plain.size;
    char small[256];
    char *string = text.size < sizeof small ? small : memory_resize(NULL, text.size + 1, 1);
    if (text.size > 0)
        memcpy(string, text.data, text.size);
    string[text.size] = 0;
    const bool matches = fnmatch(glob, string, 0) == 0;
    if (string != small)
        free(string);
    return matches;
}

/* Chrome writes several categories as one, with commas. */
static bool any_matches(const char *glob, const struct bytes *texts, size_t count, bool are_lists)
{
    for (size_t i = 0; i < count; i++) {
        if (!texts[i].data)
            continue;
        if (glob_matches(glob, texts[i]))
            return true;
        for (struct bytes rest = texts[i]; are_lists && rest.size > 0;) {
            const struct bytes part = bytes_split(&rest, ',');
            if (part.size < texts[i].size && glob_matches(glob, part))
                return true;
        }
    }
    return false;
}

static bool texts_pass(const struct globs *globs, const struct bytes *texts, size_t count,
                       bool are_lists)
{
    bool includes = false;
    bool is_included = false;
    ARRAY_EACH (pattern, globs->patterns) {
        if (**pattern != '!') {
            includes = true;
            is_included = is_included || any_matches(*pattern, texts, count, are_lists);
        } else if (any_matches(*pattern + 1, texts, count, are_lists)) {
            return false;
        }
    }
    return is_included || !includes;
}

bool globs_pass(const struct globs *globs, struct bytes text)
{
    return globs->patterns.count == 0 || texts_pass(globs, &text, 1, false);
}

bool globs_may_pass_between(const struct globs *globs, struct bytes first, struct bytes last)
{
    bool includes = false;
    ARRAY_EACH (pattern, globs->patterns) {
        if (**pattern == '!')
            continue;
        const struct bytes plain = plain_start(*pattern);
        includes = true;
        if (compare_bytes(plain, last) <= 0 &&
            (compare_bytes(first, plain) <= 0 || bytes_start_with(first, plain)))
            return true;
    }
    return !includes;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter || (filter->categories.patterns.count == 0 &&
                       filter->names.patterns.count == 0 && filter->processes.patterns.count == 0 &&
                       filter->pids.count == 0 && filter->min_level == LEVEL_NONE);
}

bool filter_passes_kind(const struct filter *filter, const struct event *event)
{
    const struct bytes name = event->type == EVENT_FTRACE ? event_type_name(event) : event->name;
    return (event->type != EVENT_LOG || event->level >= filter->min_level) &&
           globs_pass(&filter->names, name) &&
           texts_pass(&filter->categories, event->categories.items, event->categories.count, true);
}

bool filter_passes(const struct filter *filter, const struct event *event)
{
    bool has_pid = filter->pids.count == 0;
    ARRAY_EACH (pid, filter->pids)
        has_pid = has_pid || (event->has_pid && event->pid == *pid);
    return has_pid && globs_pass(&filter->processes, event->process) &&
           filter_passes_kind(filter, event);
}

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
