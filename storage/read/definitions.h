/* Loads a snapshot's intervals when they are first needed, and drops each after its last record. */
#pragma once

#include "protocol/events/pairing.h"
#include "storage/read/snapshot.h"
#include "storage/read/workspace.h"

struct cached_page;

struct loaded_interval {
    struct interval interval;
    struct interval_index *index; /* the snapshot's, or NULL */
    size_t memory;
};

struct definitions {
    struct interval_source source;
    struct snapshot *snapshot; /* these two are borrowed */
    struct workspace *workspace;
    MAP(struct loaded_interval *) loaded;
    struct loaded_interval *recent;   /* the last one asked for, or NULL */
    MAP(struct cached_page *) cached; /* by position in the snapshot */
    bool overflows;                   /* its own pages have pushed each other out of the cache */
};

void definitions_init(struct definitions *definitions, struct snapshot *snapshot,
                      struct workspace *workspace);
void definitions_free(struct definitions *definitions);

/* The slow halves of the inline functions below. */
const struct interval *definitions_find(struct definitions *definitions, uint32_t id);
bool definitions_count_off(struct definitions *definitions, uint32_t id);

/* NULL for id 0. The result lasts until definitions_used() returns true for it. */
static inline const struct interval *definitions_get(struct definitions *definitions, uint32_t id)
{
    const struct loaded_interval *recent = definitions->recent;
    return recent && recent->interval.id == id ? &recent->interval
                                               : definitions_find(definitions, id);
}

/* Counts one more, for a record that is kept for later. */
void definitions_hold(struct definitions *definitions, uint32_t id);

/* Counts off one of the snapshot's records of the interval. Returns true after the last. */
static inline bool definitions_used(struct definitions *definitions, uint32_t id)
{
    const struct loaded_interval *recent = definitions->recent;
    if (!recent || recent->interval.id != id || !recent->index || recent->index->uses <= 1)
        return definitions_count_off(definitions, id);
    recent->index->uses--;
    return false;
}
