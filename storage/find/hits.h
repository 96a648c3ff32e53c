/* The longest slices seen so far, as JSON. Of equal ones, those of an earlier trace come first, and
 * then those that began earlier. */
#pragma once

#include "protocol/base/heap.h"
#include "storage/find/digest.h"
#include "storage/find/options.h"

/* Zeroed but for its options, which are borrowed, it is empty. */
struct hits {
    const struct search_options *options;
    struct heap heap; /* the worst is on top */
    size_t memory;
};

/* What a digest says of a trace's hits. */
struct prospect {
    int64_t longest; /* -1 if it has none */
    int64_t time;    /* when that one begins */
    int64_t others;  /* none of the others is longer; -1 if there is none */
};

struct prospect hits_foresee(const struct hits *hits, struct digest_reader *reader);
/* No shorter slice can be a hit any more. */
int64_t hits_threshold(const struct hits *hits);
/* Whether a slice this long could still be one. Traces are numbered in any fixed order. */
bool hits_would_take(const struct hits *hits, int64_t duration, size_t trace_number);
/* From within the scan's add(), for a slice that passes the search's filters. */
void hits_add(struct hits *hits, struct scan *scan, size_t trace_number, const struct event *slice);
/* Appends the reply's member and a comma, and leaves no hits. */
void hits_write(struct hits *hits, struct buffer *out);
void hits_free(struct hits *hits);

/* Appends one hit. `arguments` may be NULL. */
void hit_write(const StoredTrace *trace, const struct event *slice, const struct token *arguments,
               int64_t pad_ns, struct buffer *out);
