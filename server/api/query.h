/* The parameters in a URL's query, checked and turned into what the store takes. */
#pragma once

#include "storage/find/options.h"
#include "storage/ingest.h"
#include "storage/read/download.h"
#include "storage/tail/tail.h"

/* A route names the ones that it accepts. */
enum parameter_group {
    UPLOAD_PARAMETERS = 1 << 0,
    SELECTORS = 1 << 1,
    PAGING = 1 << 2,
    READ_OPTIONS = 1 << 3,
    FILTERS = 1 << 4,
    MERGE_OPTIONS = 1 << 5,
    TAIL_OPTIONS = 1 << 6,
    ACTIVITY_OPTIONS = 1 << 7,
    SEARCH_OPTIONS = 1 << 8,
};

/* It points into itself, so it must not move. */
struct query {
    struct selection selection; /* also holds an upload's source and labels */
    struct list_cursor cursor;
    size_t limit;
    size_t buckets;
    struct download_options download;
    struct tail_options tail;
    struct search_options search;
    struct filter filter;
    ARRAY(char *) strings; /* that the above borrow */
};

/* Fails on a parameter that is unknown, wrongly repeated or bad. Free the query either way. */
bool query_parse(struct query *query, struct bytes text, unsigned groups, struct error *error);
void query_free(struct query *query);

/* As the `cursor` parameter takes it. */
void cursor_append(struct buffer *out, struct list_cursor cursor);
