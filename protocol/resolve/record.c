#include "protocol/resolve/record.h"

#include "protocol/wire/encoder.h"

enum {
    NOTE_STAMP_OFFSET = 1,
    NOTE_UNSTAMPED = 2,
    NOTE_NAMES_CLOCK = 3,
    NOTE_CLOCK_RECORDS = 4,
    NOTE_DEFAULTS = 5,
    NOTE_PROFILE_BASE = 6,
    NOTE_SHIFTS = 7,
    NOTE_DEFAULT_CLOCK = 8,
    NOTE_SCOPE = 9,
    NOTE_END,
};

enum {
    HEADER_SEQUENCE_ID = 1,
    HEADER_IS_FIRST = 2,
    HEADER_KEEPS_ID = 3,
    HEADER_PID = 4,
    HEADER_TID = 5,
    HEADER_THREAD_TIME = 6,
};

void record_copy(struct record *copy, const struct record *record, struct buffer *storage)
{
    *copy = *record;
    storage->size = 0;
    uint8_t *const notes = buffer_reserve(storage, copy->notes.size + copy->body.size);
    uint8_t *const body = copy->notes.size > 0 ? bytes_copy(notes, copy->notes) : notes;
    buffer_commit(storage, bytes_copy(body, copy->body));
    copy->notes.data = notes;
    copy->body.data = body;
}

static void encode_unless_zero(struct buffer *out, uint32_t number, uint64_t value)
{
    if (value != 0)
        encode_uint(out, number, value);
}

struct bytes notes_write(const struct notes *notes, struct buffer *out)
{
    out->size = 0;
    encode_unless_zero(out, NOTE_STAMP_OFFSET, zigzag_encode(notes->stamp_offset));
    encode_unless_zero(out, NOTE_UNSTAMPED, notes->unstamped);
    encode_unless_zero(out, NOTE_NAMES_CLOCK, notes->names_clock);
    encode_unless_zero(out, NOTE_CLOCK_RECORDS, notes->clock_records);
    encode_unless_zero(out, NOTE_DEFAULTS, notes->defaults);
    if (notes->has_profile_base)
        encode_int(out, NOTE_PROFILE_BASE, notes->profile_base_us);
    if (notes->shifts.size > 0)
        encode_bytes(out, NOTE_SHIFTS, notes->shifts);
    encode_unless_zero(out, NOTE_DEFAULT_CLOCK, notes->default_clock);
    encode_unless_zero(out, NOTE_SCOPE, (uint64_t)notes->scope);
    return buffer_bytes(out);
}

struct notes notes_read(struct bytes encoded)
{
    struct notes notes = {0};
    if (encoded.size == 0)
        return notes;
    uint64_t values[NOTE_END] = {0};
    for (struct field field; scan_field(&encoded, &field);) {
        if (field.number < NOTE_END)
            values[field.number] = field.value;
        if (field.number == NOTE_SHIFTS)
            notes.shifts = field.bytes;
        notes.has_profile_base |= field.number == NOTE_PROFILE_BASE;
    }
    notes.stamp_offset = zigzag_decode(values[NOTE_STAMP_OFFSET]);
    notes.unstamped = values[NOTE_UNSTAMPED];
    notes.names_clock = values[NOTE_NAMES_CLOCK];
    notes.clock_records = values[NOTE_CLOCK_RECORDS];
    notes.defaults = (uint32_t)values[NOTE_DEFAULTS];
    notes.profile_base_us = (int64_t)values[NOTE_PROFILE_BASE];
    notes.default_clock = (uint32_t)values[NOTE_DEFAULT_CLOCK];
    notes.scope = (int64_t)values[NOTE_SCOPE];
    return notes;
}

struct bytes interval_header_write(const struct interval_header *header, struct buffer *out)
{
    out->size = 0;
    encode_uint(out, HEADER_SEQUENCE_ID, header->sequence_id);
    encode_unless_zero(out, HEADER_IS_FIRST, header->is_first);
    encode_unless_zero(out, HEADER_KEEPS_ID, header->keeps_id);
    if (header->has_thread) {
        encode_int(out, HEADER_PID, header->pid);
        encode_int(out, HEADER_TID, header->tid);
        encode_int(out, HEADER_THREAD_TIME, header->thread_time);
    }
    return buffer_bytes(out);
}

struct interval_header interval_header_read(struct bytes encoded)
{
    const struct field pid = scan_find(encoded, HEADER_PID);
    return (struct interval_header){
        .sequence_id = (uint32_t)scan_find(encoded, HEADER_SEQUENCE_ID).value,
        .is_first = scan_find(encoded, HEADER_IS_FIRST).value,
        .keeps_id = scan_find(encoded, HEADER_KEEPS_ID).value,
        .has_thread = pid.number != 0,
        .pid = (int64_t)pid.value,
        .tid = (int64_t)scan_find(encoded, HEADER_TID).value,
        .thread_time = (int64_t)scan_find(encoded, HEADER_THREAD_TIME).value,
    };
}
