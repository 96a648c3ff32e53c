/* What an interval has defined, gathered from its records. Zeroed with an id, it is empty. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/resolve/record.h"

/* Offsets into `interned`. */
struct interned_entry {
    uint32_t start; /* of its field */
    uint32_t string_start;
    uint32_t string_size;
};

struct interval {
    uint32_t id;
    uint32_t version; /* rises with each record added */
    struct interval_header header;
    struct buffer interned; /* an InternedData that holds each entry once; it only grows */
    MAP(struct interned_entry) entries; /* by table and iid */
    ARRAY(struct buffer) defaults;
};

/* Takes a record of STREAM_DEFINITIONS. Of two entries with one iid, the first counts. */
void interval_add(struct interval *interval, const struct record *record);
void interval_free(struct interval *interval);
size_t interval_memory(const struct interval *interval);

/* These take a NULL interval too. The result has no data if the iid is unknown, and lasts until
 * the interval changes. */
struct bytes interval_entry(const struct interval *interval, uint32_t table, uint64_t iid);

static inline struct bytes interval_string(const struct interval *interval, uint32_t table,
                                           uint64_t iid)
{
    const struct interned_entry *entry =
        interval ? MAP_FIND(interval->entries, KEY(table, iid)) : NULL;
    if (!entry)
        return (struct bytes){0};
    return (struct bytes){interval->interned.data + entry->string_start, entry->string_size};
}
