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

static inline uint8_t *row_put_bytes(uint8_t *at, struct bytes bytes)
{
    at = encode_varint_at(at, bytes.size);
    return bytes.size > 0 ? mempcpy(at, bytes.data, bytes.size) : at;
}

static inline void row_write(struct buffer *out, const struct record *record, int64_t previous_time)
{
    const bool has_span = record->first != record->time || record->last != record->time;
    const bool has_machine = record->machine != 0;
    uint8_t *at =
        buffer_reserve(out, 9 * VARINT_MAX_BYTES + record->notes.size + record->body.size);
    *at++ = (uint8_t)(record->kind | (has_span ? ROW_HAS_SPAN : 0) |
                      (has_machine ? ROW_HAS_MACHINE : 0) |
                      (record->notes.size > 0 ? ROW_HAS_NOTES : 0) |
                      (record->carried ? ROW_CARRIED : 0));
    at = encode_varint_at(at, zigzag_encode(wrapping_sub(record->time, previous_time)));
    at = encode_varint_at(at, record->interval);
    if (has_span) {
        at = encode_varint_at(at, zigzag_encode(wrapping_sub(record->first, record->time)));
        at = encode_varint_at(at, zigzag_encode(wrapping_sub(record->last, record->time)));
    }
    if (has_machine)
        at = encode_varint_at(at, record->machine);
    if (record->notes.size > 0)
        at = row_put_bytes(at, record->notes);
    buffer_commit(out, row_put_bytes(at, record->body));
}

static inline bool row_get_bytes(struct bytes *rows, struct bytes *bytes)
{
    uint64_t size = 0;
    if (!scan_varint(rows, &size) || size > rows->size)
        return false;
    *bytes = bytes_take(rows, size);
    return true;
}

/* Reads the next row into `record`, whose time must be the previous row's, or 0 before the first.
 * Returns false at the end, or at a row that is not whole. */
static inline bool row_read(struct bytes *rows, struct record *record)
{
    if (rows->size == 0)
        return false;
    const uint8_t flags = *bytes_take(rows, 1).data;
    uint64_t step = 0;
    uint64_t interval = 0;
    uint64_t first = 0;
    uint64_t last = 0;
    uint64_t machine = 0;
    record->notes = (struct bytes){0};
    if ((flags & ROW_KIND_MASK) >= RECORD_KIND_COUNT || !scan_varint(rows, &step) ||
        !scan_varint(rows, &interval) ||
        (flags & ROW_HAS_SPAN && !(scan_varint(rows, &first) && scan_varint(rows, &last))) ||
        (flags & ROW_HAS_MACHINE && !scan_varint(rows, &machine)) ||
        (flags & ROW_HAS_NOTES && !row_get_bytes(rows, &record->notes)) ||
        !row_get_bytes(rows, &record->body))
        return false;
    record->kind = (enum record_kind)(flags & ROW_KIND_MASK);
    record->carried = flags & ROW_CARRIED;
    record->machine = (uint32_t)machine;
    record->interval = (uint32_t)interval;
    record->time = wrapping_add(record->time, zigzag_decode(step));
    record->first = wrapping_add(record->time, zigzag_decode(first));
    record->last = wrapping_add(record->time, zigzag_decode(last));
    return true;
}
