#include "tests/codec/samples.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/wire/perfetto.h"
#include "storage/block/rows.h"
#include "storage/codec/format.h"
#include "tests/support/scope.h"

#define THREADS 4
#define BUNDLE_EVENT_COUNT 40

static void put_wide_varint(struct buffer *out, uint64_t value, size_t width)
{
    for (size_t i = 1; i <= width; i++, value >>= 7)
        buffer_append_byte(out, (uint8_t)((value & 0x7f) | (i < width ? 0x80 : 0)));
}

/* Appends `message` as a field with a length of `width` bytes, and empties it. */
static void put_nested(struct buffer *out, uint32_t number, struct buffer *message, size_t width)
{
    encode_varint(out, number << 3 | WIRE_BYTES);
    put_wide_varint(out, message->size, MAX(width, varint_size(message->size)));
    buffer_append(out, buffer_bytes(message));
    message->size = 0;
}

struct bytes sample_track_events(struct random *random, size_t count)
{
    struct buffer *rows = scope_buffer();
    struct buffer *body = scope_buffer();
    int64_t time_us = 5000000000;
    int64_t previous = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t thread = i / 50 % THREADS;
        time_us += 1 + random_below(random, 16);
        body->size = 0;
        const size_t mark = encode_begin(body, PACKET_TRACK_EVENT);
        encode_uint(body, EVENT_TYPE, TYPE_BEGIN + i % 2);
        if (i % 2 == 0)
            encode_uint(body, EVENT_NAME_IID, 1 + i % 7);
        encode_uint(body, EVENT_TRACK_UUID, UINT64_MAX / (thread + 3));
        encode_int(body, EVENT_EXTRA_VALUES, (time_us - 4000000000) * NS_PER_US);
        encode_end(body, mark);
        const int64_t time = time_us * NS_PER_US + INT64_C(137) * thread;
        struct record record = record_at(RECORD_TRACK_EVENT, time, buffer_bytes(body));
        record.interval = thread + 1;
        row_write(rows, &record, previous);
        previous = time;
    }
    return buffer_bytes(rows);
}

struct bytes sample_bundles(struct random *random, size_t count)
{
    struct buffer *rows = scope_buffer();
    struct buffer *body = scope_buffer();
    struct buffer *bundle = scope_buffer();
    struct buffer *event = scope_buffer();
    int64_t ticks = 40000000000;
    int64_t previous = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t time = ticks * 625 / 12;
        encode_uint(bundle, BUNDLE_CPU, i % 2);
        for (size_t j = 0; j < BUNDLE_EVENT_COUNT; j++) {
            encode_int(event, FTRACE_TIMESTAMP, ticks * 625 / 12);
            encode_uint(event, FTRACE_PID, 900);
            const size_t mark = encode_begin(event, FTRACE_PRINT);
            encode_bytes(event, PRINT_TEXT, bytes_of(j % 2 ? "E|900\n" : "B|900|draw\n"));
            encode_end(event, mark);
            put_nested(bundle, BUNDLE_EVENTS, event, 4);
            ticks += 1 + random_below(random, 32);
        }
        body->size = 0;
        put_nested(body, PACKET_FTRACE_EVENTS, bundle, 4);
        const struct record record = record_at(RECORD_BUNDLE, time, buffer_bytes(body));
        row_write(rows, &record, previous);
        previous = time;
    }
    return buffer_bytes(rows);
}

static uint64_t odd_number(struct random *random)
{
    const uint64_t noise =
        (uint64_t)random_below(random, UINT64_MAX) << 32 | random_below(random, UINT64_MAX);
    const uint64_t power = UINT64_C(1) << random_below(random, 64);
    const uint64_t choices[] = {0,         noise,  noise % power,   power,
                                power - 1, -power, noise % 9 * 1000};
    return choices[random_below(random, COUNT_OF(choices))];
}

/* `shape` chooses the fields, so that messages can differ in their values alone. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void put_odd_fields(struct buffer *out, struct random *shape, struct random *random,
                           size_t depth)
{
    for (size_t left = random_below(shape, 5); left > 0; left--) {
        const uint32_t number = 1 + random_below(shape, random_one_in(shape, 8) ? 5000 : 4);
        const uint32_t choice = random_below(shape, depth > 0 ? 8 : 5);
        struct buffer nested = {0};
        if (choice == 0) {
            encode_uint(out, number, odd_number(random));
        } else if (choice == 1) {
            encode_varint(out, number << 3 | WIRE_VARINT);
            put_wide_varint(out, odd_number(random), 1 + random_below(shape, VARINT_MAX_BYTES));
        } else if (choice == 2) {
            encode_fixed64(out, number, odd_number(random));
        } else if (choice == 3) {
            encode_varint(out, number << 3 | WIRE_FIXED32);
            encode_fixed(out, odd_number(random), 4);
        } else if (choice == 4) {
            for (size_t size = random_below(random, 7); size > 0; size--)
                encode_fixed(&nested, odd_number(random), 7);
        } else {
            put_odd_fields(&nested, shape, random, depth - 1);
        }
        if (choice >= 4)
            put_nested(out, number, &nested, 1 + random_below(shape, 5));
        buffer_free(&nested);
    }
}

struct bytes sample_oddities(struct random *random, size_t count)
{
    struct buffer *rows = scope_buffer();
    struct buffer *body = scope_buffer();
    const uint64_t first_shape = odd_number(random);
    for (size_t i = 0; i < count; i++) {
        struct random shape = {first_shape + random_below(random, 6)};
        body->size = 0;
        put_odd_fields(body, &shape, random, 16);
        struct record record = record_at((enum record_kind)random_below(&shape, RECORD_KIND_COUNT),
                                         (int64_t)odd_number(random), buffer_bytes(body));
        record.interval = random_below(random, random_one_in(&shape, 3) ? 300 : 2);
        record.last = random_one_in(&shape, 3) ? (int64_t)odd_number(random) : record.time;
        record.notes = random_one_in(&shape, 3) ? record.body : (struct bytes){0};
        row_write(rows, &record, 0);
    }
    return buffer_bytes(rows);
}

void columnar_encode(struct bytes rows, enum columnar_style style, struct buffer *out)
{
    struct draft draft = columnar_draft(rows, style);
    columnar_write(&draft, 18, out);
    draft_free(&draft);
}

struct bytes page_contents(struct bytes page)
{
    struct buffer *contents = scope_buffer();
    for (struct bytes frame; scan_sized(&page, &frame);)
        assert_true(decompress_frame(frame, 64 * MIB, contents));
    return buffer_bytes(contents);
}

struct bytes page_holding(struct bytes contents)
{
    struct buffer *frame = scope_buffer();
    struct buffer *page = scope_buffer();
    compress_frame(contents, COMPRESS_FAST, frame);
    section_write(page, buffer_bytes(frame));
    return buffer_bytes(page);
}
