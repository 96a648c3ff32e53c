#include "protocol/events/interval.h"

#include "protocol/wire/scanner.h"

#define ENTRY_MEMORY_BYTES 32

/* Gaps may not make an array much larger than what the interval has defined. */
#define BYTES_PER_PLACE 4
#define FIRST_PLACES 64

/* Returns false if it does not belong in an array. */
static bool add_name(struct interval *interval, struct field entry, uint64_t iid)
{
    if (entry.number > NAME_TABLE_COUNT ||
        iid >= FIRST_PLACES + interval->interned.size / BYTES_PER_PLACE)
        return false;
    struct name_table *names = &interval->names[entry.number - 1];
    while (names->places.count <= iid)
        ARRAY_PUSH(names->places, (struct string_place){0});
    struct bytes text = {entry.bytes.data, 0};
    struct field string;
    if (scan_next(&entry.bytes, INTERNED_STRING, &string) && string.bytes.data)
        text = string.bytes;
    names->places.items[iid] = (struct string_place){
        (uint32_t)(interval->interned.size + (size_t)(text.data - entry.whole.data)),
        (uint32_t)text.size};
    return true;
}

static void add_entries(struct interval *interval, struct bytes interned)
{
    for (struct field entry; scan_field(&interned, &entry);) {
        struct bytes rest = entry.bytes;
        struct field iid;
        if (!scan_next(&rest, INTERNED_IID, &iid) ||
            interval_place(interval, entry.number, iid.value) ||
            MAP_FIND(interval->entries, KEY(entry.number, iid.value)))
            continue;
        if (!add_name(interval, entry, iid.value))
            *MAP_AT(interval->entries, KEY(entry.number, iid.value)) =
                (uint32_t)interval->interned.size;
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
    for (size_t i = 0; i < NAME_TABLE_COUNT; i++)
        ARRAY_FREE(interval->names[i].places);
    MAP_FREE(interval->entries);
    ARRAY_EACH (defaults, interval->defaults)
        buffer_free(defaults);
    ARRAY_FREE(interval->defaults);
}

size_t interval_memory(const struct interval *interval)
{
    size_t places = 0;
    for (size_t i = 0; i < NAME_TABLE_COUNT; i++)
        places += interval->names[i].places.capacity;
    return sizeof *interval + interval->interned.capacity + places * sizeof(struct string_place) +
           MAP_COUNT(interval->entries) * ENTRY_MEMORY_BYTES;
}

struct bytes interval_entry(const struct interval *interval, uint32_t table, uint64_t iid)
{
    const uint32_t *offset = interval ? MAP_FIND(interval->entries, KEY(table, iid)) : NULL;
    if (!offset)
        return (struct bytes){0};
    struct bytes rest = {interval->interned.data + *offset, interval->interned.size - *offset};
    struct field entry;
    return scan_field(&rest, &entry) ? entry.bytes : (struct bytes){0};
}

struct bytes interval_entry_string(const struct interval *interval, uint32_t table, uint64_t iid)
{
    struct bytes entry = interval_entry(interval, table, iid);
    struct field string;
    if (scan_next(&entry, INTERNED_STRING, &string) && string.bytes.data)
        return string.bytes;
    return entry.data ? BYTES("") : entry;
}
