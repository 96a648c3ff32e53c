/* Selections in memory. An upload cannot wait for the catalog to say whether a tail wants it. */
#pragma once

#include "storage/selection.h"

/* The copy owns its strings. */
struct selection selection_copy(const struct selection *selection);
void selection_free_copy(struct selection *copy);
bool selections_equal(const struct selection *a, const struct selection *b);

/* Whether it matches the trace while that is open, leaving out `since` and `until`. */
bool selection_names(const struct selection *selection, const StoredTrace *trace);
/* Whether the trace's events so far meet `since` and `until`. */
bool selection_overlaps(const struct selection *selection, const TraceFacts *facts,
                        int64_t wall_offset_ns);
