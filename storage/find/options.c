#include "storage/find/options.h"

#define MAX_GROUPINGS 8

const char *const measure_names[MEASURE_KIND_COUNT] = {
    [MEASURE_TOTAL] = "total", [MEASURE_COUNT] = "count", [MEASURE_MEDIAN] = "median",
    [MEASURE_P90] = "p90",     [MEASURE_P99] = "p99",     [MEASURE_MAX] = "max",
    [MEASURE_OVER] = "over",
};

void search_options_add_argument(struct search_options *options, const char *key, const char *glob)
{
    size_t at = 0;
    while (at < options->arguments.count && strcmp(options->arguments.items[at].key, key) != 0)
        at++;
    if (at == options->arguments.count)
        ARRAY_PUSH(options->arguments, (struct argument_filter){.key = key});
    ARRAY_PUSH(options->arguments.items[at].values.patterns, string_copy(bytes_of(glob)));
}

bool search_options_add_grouping(struct search_options *options, const char *title)
{
    static const char *const words[] = {
        [BY_NAME] = "name",   [BY_PROCESS] = "process", [BY_SOURCE] = "source",
        [BY_TRACE] = "trace", [BY_LABEL] = "label:",    [BY_ARGUMENT] = "arg:"};
    ARRAY_EACH (grouping, options->groupings)
        if (strcmp(grouping->title, title) == 0)
            return false;
    for (enum grouping_kind kind = BY_NAME; kind <= BY_ARGUMENT; kind++) {
        if (!bytes_start_with(bytes_of(title), bytes_of(words[kind])))
            continue;
        const char *key = title + strlen(words[kind]);
        ARRAY_PUSH(options->groupings, (struct grouping){kind, title, key});
        return options->groupings.count <= MAX_GROUPINGS && (key[0] != 0) == (kind >= BY_LABEL);
    }
    return false;
}

bool search_options_check(const struct search_options *options, struct error *error)
{
    if (options->groupings.count == 0 && (options->has_over || options->has_sort))
        return FAIL(error, ERROR_BAD_REQUEST, "parameter \"%s\" needs \"group_by\"",
                    options->has_over ? "over" : "sort");
    if (options->sort == MEASURE_OVER && !options->has_over)
        return FAIL(error, ERROR_BAD_REQUEST, "sort=over needs the parameter \"over\"");
    return options->from.kind == EDGE_NONE || options->to.kind == EDGE_NONE ||
           options->from.ns <= options->to.ns ||
           FAIL(error, ERROR_BAD_REQUEST, "parameter \"from\" is later than \"to\"");
}

void search_options_free(struct search_options *options)
{
    ARRAY_EACH (argument, options->arguments)
        globs_free(&argument->values);
    ARRAY_FREE(options->arguments);
    ARRAY_FREE(options->groupings);
}
