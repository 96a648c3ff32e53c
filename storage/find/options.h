/* What a search asks for. docs/find.md gives the meaning of each part. */
#pragma once

#include "storage/read/download.h"

#define MAX_SEARCH_RESULTS 10000

struct argument_filter {
    const char *key; /* borrowed */
    struct globs values;
};

enum grouping_kind {
    BY_NAME,
    BY_PROCESS,
    BY_SOURCE,
    BY_TRACE,
    BY_LABEL,
    BY_ARGUMENT
};

/* Both strings are borrowed. */
struct grouping {
    enum grouping_kind kind;
    const char *title; /* as the user spelled it */
    const char *key;   /* of a label or an argument */
};

enum measure {
    MEASURE_TOTAL, /* these five are durations */
    MEASURE_MEDIAN,
    MEASURE_P90,
    MEASURE_P99,
    MEASURE_MAX,
    MEASURE_COUNT,
    MEASURE_OVER,
    MEASURE_KIND_COUNT
};

extern const char *const measure_names[MEASURE_KIND_COUNT];

struct search_options {
    const struct selection *selection; /* these two are borrowed, and not NULL */
    const struct filter *filter;
    ARRAY(struct argument_filter) arguments;
    struct edge from; /* EDGE_NONE or EDGE_WALL */
    struct edge to;
    int64_t min_duration_ns;
    int64_t pad_ns;
    size_t limit;

    ARRAY(struct grouping) groupings; /* none for a list of hits */
    bool has_over;
    int64_t over_ns;
    bool has_sort;
    enum measure sort;
    bool is_ascending;
};

void search_options_add_argument(struct search_options *options, const char *key, const char *glob);
/* Takes such as "name" or "label:model". Fails for anything else, a repeat, or one too many. */
bool search_options_add_grouping(struct search_options *options, const char *title);
/* Fails if parts of it contradict each other. */
bool search_options_check(const struct search_options *options, struct error *error);
void search_options_free(struct search_options *options);
