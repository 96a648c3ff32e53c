#include "storage/block/codec.h"
#include "storage/block/rows.h"
#include "storage/codec/columnar.h"
#include "storage/codec/format.h"
#include "tests/codec/samples.h"
#include "tests/support/trace.h"

/* This bypasses codec_encode(), whose fallback would hide a fault. */
static struct bytes round_trip_in(struct bytes rows, enum columnar_style style)
{
    struct buffer *page = scope_buffer();
    struct buffer *decoded = scope_buffer();
    columnar_encode(rows, style, page);
    assert_true(columnar_decode(buffer_bytes(page), rows.size, decoded));
    assert_same_bytes(buffer_bytes(decoded), rows);
    return buffer_bytes(page);
}

static struct bytes round_trip(struct bytes rows)
{
    return round_trip_in(rows, STYLE_EVENTS);
}

static struct bytes any_rows(struct random *random)
{
    const size_t count = 1 + random_below(random, random_one_in(random, 4) ? 5 : 600);
    const uint32_t choice = random_below(random, 4);
    return choice == 0   ? sample_track_events(random, count)
           : choice == 1 ? sample_bundles(random, 1 + count / 20)
                         : sample_oddities(random, count);
}

static struct bytes with_changes(struct random *random, struct bytes bytes)
{
    struct buffer *changed = scope_buffer();
    buffer_append(changed, bytes);
    for (size_t left = 1 + random_below(random, 3); left > 0; left--)
        changed->data[random_below(random, changed->size)] = (uint8_t)random_below(random, 256);
    return buffer_bytes(changed);
}

static void comes_back(uint64_t seed)
{
    struct random random = {seed};
    const struct bytes rows = any_rows(&random);
    round_trip(rows);
    round_trip_in(rows, random_one_in(&random, 2) ? STYLE_TABLES : STYLE_SNAPSHOTS);
    round_trip(with_changes(&random, rows));
    round_trip((struct bytes){rows.data, 1 + random_below(&random, rows.size)});
}

DEFINE_TEST(any_rows_come_back_byte_for_byte)
{
    for_each_seed(150, comes_back);
}

static void survives_damage(uint64_t seed)
{
    struct random random = {seed};
    const struct bytes rows = any_rows(&random);
    const struct bytes contents = page_contents(round_trip(rows));
    struct buffer *decoded = scope_buffer();
    assert_true(columnar_decode(page_holding(contents), rows.size, decoded));
    assert_false(columnar_decode(page_holding(contents), rows.size - 1, decoded));
    assert_false(columnar_decode(page_holding(contents), rows.size + 1, decoded));
    for (size_t i = 0; i < 20; i++) {
        const struct bytes cut = {contents.data, random_below(&random, contents.size)};
        assert_false(columnar_decode(page_holding(cut), rows.size, decoded));
        const struct bytes changed = page_holding(with_changes(&random, contents));
        const bool ok = columnar_decode(changed, rows.size, decoded);
        assert_int_equal(decoded->size, ok ? rows.size : 0);
    }
}

DEFINE_TEST(a_damaged_page_gives_the_stated_size_or_nothing)
{
    for_each_seed(60, survives_damage);
}

DEFINE_TEST(the_frames_of_a_page_may_end_anywhere)
{
    const struct bytes rows = sample_bundles(&(struct random){1}, 2);
    const struct bytes contents = page_contents(round_trip(rows));
    struct buffer *page = scope_buffer();
    struct buffer *decoded = scope_buffer();
    for (size_t size = 1; size < contents.size; size++) {
        struct bytes rest = contents;
        buffer_assign(page, page_holding(bytes_take(&rest, size)));
        buffer_append(page, page_holding(rest));
        assert_true(columnar_decode(buffer_bytes(page), rows.size, decoded));
        assert_same_bytes(buffer_bytes(decoded), rows);
    }
}

/* Written from docs/codec.md, so that stored pages go on decoding whatever the encoder becomes. */
DEFINE_TEST(a_page_made_by_hand_decodes)
{
    const struct bytes contents =
        BYTES("\x05"                         /* columns: */
              "\x03\x00\x08\x00\x02\x00\x00" /* clocked times, 7 ns past round */
              "\x07\x01\x00\x00\x02\x01\x00" /* clocked varints */
              "\x09\x02\x00\x00\x02\x00\x00" /* padded, from the hole's last */
              "\x0e\x03\x00\x80\x80\x80\x80\xa0\x01\x02\x00\x02" /* fixed32 in ticks of 10 ns */
              "\x14\x04\x00\x00\x00\x05\x00"                     /* text */
              "\x02\x04\x87\x00\x06\x01\x04\x02"                 /* heads */
              "\xe7\x02hi\x01!"                                  /* tails */
              "\x02\x01"                                         /* slips */
              "\x01\x0e\x01<\x04\x00\x05\x00\x06\x00\x07\x00\x08\x01>\x00" /* a lane's pattern */
              "\x02\x00\x01"                                               /* its choices */
              "\x02\x00\x00");                                             /* the order of lanes */
    const struct bytes rows = BYTES("<\xde\x0f\xfb\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                                    "\x83\x80\x80\x00\x15\x00\x00\x00hi>"
                                    "<\xa0\x1f\xcb\x0f\x82\x80\x80\x00\x1e\x00\x00\x00!>");
    struct buffer *decoded = scope_buffer();
    assert_true(codec_decode(1, page_holding(contents), rows.size, decoded));
    assert_same_bytes(buffer_bytes(decoded), rows);
}

/* Decodes one piece of `pattern`, whose only column holds `text`. Returns nothing if that fails. */
static struct bytes fill(struct bytes pattern, struct bytes text, size_t size)
{
    struct buffer *tails = scope_buffer();
    struct buffer *contents = scope_buffer();
    struct buffer *rows = scope_buffer();
    section_write(tails, text);
    buffer_append(contents, BYTES("\x01\x14\x00\x00\x00\x00"));
    encode_varint(contents, tails->size);
    buffer_append_byte(contents, 0);
    buffer_append(contents, buffer_bytes(tails));
    buffer_append_byte(contents, 1);
    section_write(contents, pattern);
    buffer_append(contents, BYTES("\x01\x00\x01\x00"));
    columnar_decode(page_holding(buffer_bytes(contents)), size, rows);
    return buffer_bytes(rows);
}

DEFINE_TEST(lengths_are_measured_and_must_pair)
{
    const struct bytes nested = BYTES("\x01<\x02\x01[\x01\x00\x04\x00\x03\x01]\x03\x01>\x00");
    assert_same_bytes(fill(nested, BYTES("hi"), 11), BYTES("<\x85\x80\x80\x00[\x02hi]>"));
    struct buffer *text = scope_buffer();
    struct buffer *rows = scope_buffer();
    buffer_printf(text, "%200s", "x");
    buffer_append(rows, BYTES("<\xcc\x81\x80\x00"));
    buffer_printf(rows, "[\xc8\x01%200s]>", "x");
    assert_same_bytes(fill(nested, buffer_bytes(text), rows->size), buffer_bytes(rows));

    assert_int_equal(fill(BYTES("\x00\x01\x00\x04\x00\x00"), BYTES("hi"), 3).size, 0);
    assert_int_equal(fill(BYTES("\x00\x04\x00\x03\x00\x00"), BYTES("hi"), 2).size, 0);
    for (size_t depth = MAX_OPEN_LENGTHS; depth <= MAX_OPEN_LENGTHS + 1; depth++) {
        struct buffer *deep = scope_buffer();
        for (size_t i = 0; i < 2 * depth; i++)
            buffer_append(deep, i < depth ? BYTES("\x00\x01") : BYTES("\x00\x03"));
        buffer_append(deep, BYTES("\x00\x00"));
        assert_int_equal(fill(buffer_bytes(deep), BYTES(""), depth).size,
                         depth == MAX_OPEN_LENGTHS ? depth : 0);
    }
}

DEFINE_TEST(lengths_with_no_hole_within_are_measured_too)
{
    const struct bytes beside =
        BYTES("\x01<\x01\x01[\x02\x02xy\x03\x01]\x04\x00\x01\x00\x03\x00\x03\x01>\x00");
    assert_same_bytes(fill(beside, BYTES("hi"), 14), BYTES("<\x0b[\x82\x80\x80\x00xy]hi\x00>"));
    struct buffer *pattern = scope_buffer();
    struct buffer *rows = scope_buffer();
    buffer_append(pattern, BYTES("\x00\x01\x00\x01"));
    buffer_printf(pattern, "\x7f%127s\x03", "x");
    buffer_append(pattern, BYTES("\x00\x03\x01>\x00"));
    buffer_printf(rows, "\x80\x01\x7f%127s>", "x");
    assert_same_bytes(fill(buffer_bytes(pattern), BYTES(""), rows->size), buffer_bytes(rows));
}

/* Each event holds 4 random bits. Its thread time, type and name follow from what came before. */
DEFINE_TEST(track_events_cost_little_more_than_their_random_bits)
{
    const size_t count = 40000;
    const struct bytes page = round_trip(sample_track_events(&(struct random){1}, count));
    assert_in_range(8 * page.size, 4 * count, 5 * count + count / 2);
}

/* Each event holds 5 random bits, and rounding to nanoseconds adds about one. */
DEFINE_TEST(times_from_a_hardware_counter_cost_only_their_ticks)
{
    const size_t count = 500 * (size_t)40;
    const struct bytes page = round_trip(sample_bundles(&(struct random){1}, 500));
    assert_in_range(8 * page.size, 5 * count, 8 * count);
}

/* Rows of `copies` fields that all hold the same 16 random bits, times `unit`. */
static struct bytes random_numbers(size_t count, uint32_t copies, uint64_t unit)
{
    struct random random = {1};
    struct buffer *rows = scope_buffer();
    struct buffer *body = scope_buffer();
    for (size_t i = 0; i < count; i++) {
        const uint64_t value = unit * random_below(&random, 1 << 16);
        body->size = 0;
        for (uint32_t number = 1; number <= copies; number++)
            encode_uint(body, number, value);
        const struct record record = record_at(RECORD_TRACK_EVENT, 0, buffer_bytes(body));
        row_write(rows, &record, 0);
    }
    return buffer_bytes(rows);
}

DEFINE_TEST(aligned_values_cost_nothing_for_their_low_bits)
{
    const size_t count = 20000;
    const struct bytes page = round_trip(random_numbers(count, 1, 16));
    assert_in_range(8 * page.size, 15 * count, 17 * count);
}

DEFINE_TEST(fields_that_repeat_each_other_are_stored_once)
{
    const size_t count = 20000;
    const struct bytes page = round_trip(random_numbers(count, 3, 1));
    assert_in_range(8 * page.size, 15 * count, 17 * count);
}

/* Each row has a structure of its own, and a text of random size within `depth` messages. */
static size_t size_of_snapshots(size_t count, size_t depth)
{
    struct random random = {1};
    struct buffer *rows = scope_buffer();
    struct buffer *body = scope_buffer();
    for (uint32_t i = 0; i < count; i++) {
        size_t marks[MAX_OPEN_LENGTHS] = {0};
        body->size = 0;
        for (size_t level = 0; level < depth; level++)
            marks[level] = encode_begin(body, 1);
        encode_bytes(body, 2 + i, bytes_of(format("%*s", (int)random_below(&random, 256), "")));
        for (size_t level = depth; level > 0; level--)
            encode_end(body, marks[level - 1]);
        const struct record record = record_at(RECORD_TRACK_EVENT, 0, buffer_bytes(body));
        row_write(rows, &record, 0);
    }
    return round_trip_in(buffer_bytes(rows), STYLE_SNAPSHOTS).size;
}

/* Fifteen more lengths in each row cost less than a byte between them. */
DEFINE_TEST(snapshots_pay_nothing_for_the_lengths_of_their_messages)
{
    const size_t count = 300;
    assert_in_range(size_of_snapshots(count, 16), count, size_of_snapshots(count, 1) + count);
}

static enum codec codec_for(struct bytes rows, enum effort effort)
{
    struct buffer *page = scope_buffer();
    struct buffer *decoded = scope_buffer();
    const enum codec codec = codec_encode(rows, effort, page);
    assert_true(codec_decode(codec, buffer_bytes(page), rows.size, decoded));
    assert_same_bytes(buffer_bytes(decoded), rows);
    assert_false(codec_decode(CODEC_COLUMNAR + 1, buffer_bytes(page), rows.size, decoded));
    return codec;
}

DEFINE_TEST(a_page_is_columnar_only_where_that_pays)
{
    struct random random = {1};
    const struct bytes events = sample_track_events(&random, 2000);
    assert_int_equal(codec_for(events, EFFORT_SMALL), CODEC_COLUMNAR);
    assert_int_equal(codec_for(events, EFFORT_QUICK), CODEC_ZSTD);
    assert_int_equal(codec_for(sample_track_events(&random, 1), EFFORT_SMALL), CODEC_ZSTD);
    struct buffer *huge = scope_buffer();
    while (huge->size <= COLUMNAR_MAX_BYTES)
        buffer_append(huge, events);
    assert_int_equal(codec_for(buffer_bytes(huge), EFFORT_SMALL), CODEC_ZSTD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_rows_come_back_byte_for_byte),
        TEST(a_damaged_page_gives_the_stated_size_or_nothing),
        TEST(the_frames_of_a_page_may_end_anywhere),
        TEST(a_page_made_by_hand_decodes),
        TEST(lengths_are_measured_and_must_pair),
        TEST(lengths_with_no_hole_within_are_measured_too),
        TEST(track_events_cost_little_more_than_their_random_bits),
        TEST(times_from_a_hardware_counter_cost_only_their_ticks),
        TEST(aligned_values_cost_nothing_for_their_low_bits),
        TEST(fields_that_repeat_each_other_are_stored_once),
        TEST(snapshots_pay_nothing_for_the_lengths_of_their_messages),
        TEST(a_page_is_columnar_only_where_that_pays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
