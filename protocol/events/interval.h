/* What an interval has defined, gathered from its records. Zeroed with an id, it is empty. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/resolve/record.h"
#include "protocol/wire/perfetto.h"

/* Where a string is in `interned`. None starts at 0. */
struct string_place {
    uint32_t start;
    uint32_t size;
};

/* Nearly every event looks up names, and writers number them from 1. So the tables of categories,
 * event names and annotation names are arrays by iid, as far as their iids are small. */
struct name_table {
    ARRAY(struct string_place) places;
};

#define NAME_TABLE_COUNT INTERNED_ANNOTATION_NAMES

struct interval {
    uint32_t id;
    uint32_t version; /* rises with each record added */
    struct interval_header header;
    struct buffer interned; /* an InternedData that holds each entry once; it only grows */
    struct name_table names[NAME_TABLE_COUNT]; /* by table, from 1 */
    MAP(uint32_t) entries;                     /* offsets of all others, by table and iid */
    ARRAY(struct buffer) defaults;
};

/* Takes a record of STREAM_DEFINITIONS. Of two entries with one iid, the first counts. */
void interval_add(struct interval *interval, const struct record *record);
void interval_free(struct interval *interval);
size_t interval_memory(const struct interval *interval);

/* The rest take a NULL interval too. A result has no data if the iid is unknown, and lasts until
 * the interval changes. */

/* The whole message, of a table other than those of `names`. */
struct bytes interval_entry(const struct interval *interval, uint32_t table, uint64_t iid);

/* The two halves of interval_string(): for what is in `names`, and what is not. */
static inline const struct string_place *interval_place(const struct interval *interval,
                                                        uint32_t table, uint64_t iid)
{
    const struct name_table *names =
        interval && table - 1 < NAME_TABLE_COUNT ? &interval->names[table - 1] : NULL;
    const bool is_there = names && iid < names->places.count && names->places.items[iid].start != 0;
    return is_there ? &names->places.items[iid] : NULL;
}
struct bytes interval_entry_string(const struct interval *interval, uint32_t table, uint64_t iid);

static inline struct bytes interval_string(const struct interval *interval, uint32_t table,
                                           uint64_t iid)
{
    const struct string_place *place = interval_place(interval, table, iid);
    if (!place)
        return interval_entry_string(interval, table, iid);
    return (struct bytes){interval->interned.data + place->start, place->size};
}
