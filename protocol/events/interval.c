#include "protocol/events/interval.h"

#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"

#define ENTRY_MEMORY_BYTES 40

static void add_entries(struct interval *interval, struct bytes interned)
{
    for (struct field entry; scan_field(&interned, &entry);) {
        struct bytes rest = entry.bytes;
        struct field iid;
        if (!scan_next(&rest, INTERNED_IID, &iid))
            continue;
        const size_t known = MAP_COUNT(interval->entries);
        struct interned_entry *added = MAP_AT(interval->entries, KEY(entry.number, iid.value));
        if (MAP_COUNT(interval->entries) == known)
            continue;
        added->start = (uint32_t)interval->interned.size;
        struct field string;
        if (scan_next(&entry.bytes, INTERNED_STRING, &string) && string.bytes.data) {
            added->string_start = added->start + (uint32_t)(string.bytes.data - entry.whole.data);
            added->string_size = (uint32_t)string.bytes.size;
        }
        buffer_append(&interval->interned, entry.whole);
    }
}

void interval_add(struct interval *interval, const struct record *record)
{
    interval->version++;
    if (record->kind == RECORD_INTERVAL) {
        interval->header = interval_header_read(record->body);
    } else if (record->kind == RECORD_INTERNED) {
        add_entries(interval, record->body);
    } else {
        struct buffer defaults = {0};
        buffer_append(&defaults, record->body);
        ARRAY_PUSH(interval->defaults, defaults);
    }
}

void interval_free(struct interval *interval)
{
    buffer_free(&interval->interned);
    MAP_FREE(interval->entries);
    ARRAY_EACH (defaults, interval->defaults)
        buffer_free(defaults);
    ARRAY_FREE(interval->defaults);
}

size_t interval_memory(const struct interval *interval)
{
    return sizeof *interval + interval->interned.capacity +
           MAP_COUNT(interval->entries) * ENTRY_MEMORY_BYTES;
}

struct bytes interval_entry(const struct interval *interval, uint32_t table, uint64_t iid)
{
    const struct interned_entry *found =
        interval ? MAP_FIND(interval->entries, KEY(table, iid)) : NULL;
    if (!found)
        return (struct bytes){0};
    struct bytes rest = buffer_bytes(&interval->interned);
    bytes_take(&rest, found->start);
    struct field entry;
    return scan_field(&rest, &entry) ? entry.bytes : (struct bytes){0};
}
