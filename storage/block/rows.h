/* Records as rows of bytes: the form they have in buffers and in decoded pages.
 *
 *     kind and flags (1 byte)  time, less the previous row's  interval
 *     [first and last, less time]  [machine]  [size, notes]  size, body
 *
 * Numbers are varints, and times are zigzag-encoded. */
#pragma once

#include "protocol/resolve/record.h"
#include "protocol/wire/encoder.h"

enum {
    ROW_KIND_MASK = 0x0f,
    ROW_HAS_SPAN = 0x10,
    ROW_HAS_MACHINE = 0x20,
    ROW_HAS_NOTES = 0x40,
    ROW_CARRIED = 0x80
};

ALWAYS_INLINE uint8_t *row_put_bytes(uint8_t *at, struct bytes bytes)
{
    return bytes_copy(encode_short_varint_at(at, bytes.size), bytes);
}

static inline size_t row_room(const struct record *record)
{
    return 9 * VARINT_MAX_BYTES + record->notes.size + record->body.size;
}

/* Writes into row_room() bytes, and returns the end. */
ALWAYS_INLINE uint8_t *row_put(uint8_t *restrict at, const struct record *record,
                               int64_t previous_time)
{
    const bool has_span = record->first != record->time || record->last != record->time;
    uint8_t *const flags = at++;
    *flags = (uint8_t)(record->kind | (record->carried ? ROW_CARRIED : 0));
    at = encode_varint_at(at, zigzag_encode(wrapping_sub(record->time, previous_time)));
    at = encode_short_varint_at(at, record->interval);
    if (has_span) {
        *flags |= ROW_HAS_SPAN;
        at = encode_short_varint_at(at, zigzag_encode(wrapping_sub(record->first, record->time)));
        at = encode_varint_at(at, zigzag_encode(wrapping_sub(record->last, record->time)));
    }
    if (record->machine != 0) {
        *flags |= ROW_HAS_MACHINE;
        at = encode_short_varint_at(at, record->machine);
    }
    if (record->notes.size > 0) {
        *flags |= ROW_HAS_NOTES;
        at = row_put_bytes(at, record->notes);
    }
    return row_put_bytes(at, record->body);
}

ALWAYS_INLINE void row_write(struct buffer *out, const struct record *record, int64_t previous_time)
{
    buffer_commit(out, row_put(buffer_reserve(out, row_room(record)), record, previous_time));
}

/* Returns the end of what it read, or NULL. */
static inline const uint8_t *row_get_optional(const uint8_t *at, const uint8_t *end, uint8_t flags,
                                              struct record *record)
{
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t machine = 0;
    if (flags & ROW_HAS_SPAN) {
        at = scan_short_varint_at(at, end, &first);
        at = at ? scan_varint_at(at, end, &last) : NULL;
    }
    if (at && flags & ROW_HAS_MACHINE)
        at = scan_short_varint_at(at, end, &machine);
    record->first = wrapping_add(record->time, zigzag_decode(first));
    record->last = wrapping_add(record->time, zigzag_decode(last));
    record->machine = (uint32_t)machine;
    return at && flags & ROW_HAS_NOTES ? scan_sized_at(at, end, &record->notes) : at;
}

/* Reads the next row into `record`, whose time must be the previous row's, or 0 before the first.
 * Returns false at the end, or at a row that is not whole. */
ALWAYS_INLINE bool row_read(struct bytes *rows, struct record *record)
{
    if (rows->size == 0)
        return false;
    const uint8_t *const end = rows->data + rows->size;
    const uint8_t flags = *rows->data;
    uint64_t step = 0;
    uint64_t interval = 0;
    const uint8_t *at = scan_varint_at(rows->data + 1, end, &step);
    at = at ? scan_short_varint_at(at, end, &interval) : NULL;
    if (!at || (flags & ROW_KIND_MASK) >= RECORD_KIND_COUNT)
        return false;
    record->kind = (enum record_kind)(flags & ROW_KIND_MASK);
    record->carried = flags & ROW_CARRIED;
    record->machine = 0;
    record->interval = (uint32_t)interval;
    record->time = record->first = record->last = wrapping_add(record->time, zigzag_decode(step));
    record->notes = (struct bytes){0};
    if (flags & (ROW_HAS_SPAN | ROW_HAS_MACHINE | ROW_HAS_NOTES))
        at = row_get_optional(at, end, flags, record);
    at = at ? scan_sized_at(at, end, &record->body) : NULL;
    if (at)
        *rows = bytes_between(at, end);
    return at != NULL;
}
