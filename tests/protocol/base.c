/* The shared containers against naive models, and text at its edges. */
#include "protocol/base/heap.h"
#include "protocol/base/map.h"
#include "protocol/base/sort.h"
#include "protocol/base/text.h"
#include "protocol/wire/scanner.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

#include <inttypes.h>

#define KEYS 300

static void try_map(uint64_t seed)
{
    struct random random = {seed};
    MAP(unsigned) map = {0};
    unsigned model[KEYS] = {0};
    size_t count = 0;
    for (unsigned step = 1; step <= 5000; step++) {
        const unsigned key = random_below(&random, KEYS);
        const unsigned *found = MAP_FIND(map, KEY(key % 7, key / 7));
        assert_int_equal(found ? *found : 0, model[key]);
        count -= model[key] != 0;
        model[key] = random_one_in(&random, 2) ? step : 0;
        count += model[key] != 0;
        if (model[key] != 0)
            *MAP_AT(map, KEY(key % 7, key / 7)) = step;
        else
            MAP_REMOVE(map, KEY(key % 7, key / 7));
        assert_int_equal(MAP_COUNT(map), count);
    }
    MAP_EACH (value, map)
        assert_int_equal(*value,
                         model[MAP_KEY_OF(map, value).high + 7 * MAP_KEY_OF(map, value).low]);
    MAP_FREE(map);
}

DEFINE_TEST(a_map_agrees_with_an_array_through_additions_and_removals)
{
    for_each_seed(20, try_map);
}

DEFINE_TEST(a_heap_orders_by_time_then_rank_then_arrival)
{
    struct random random = {1};
    struct heap_node nodes[1000];
    struct heap heap = {0};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        const size_t place = i * 387 % COUNT_OF(nodes);
        nodes[place] = (struct heap_node){(int64_t)place / 100 - 5, place / 10 % 10,
                                          place % 10 * 100 + random_below(&random, 100)};
        heap_push(&heap, &nodes[place]);
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++, heap_pop(&heap))
        assert_ptr_equal(heap_top(&heap), &nodes[i]);
    assert_null(heap_top(&heap));
    heap_free(&heap);
}

/* Clusters at every distance, with many equal times, make every level of the sort work. */
static void try_sort(uint64_t seed)
{
    static const uint8_t items[4096];
    struct random random = {seed};
    struct timed_list list = {0};
    int64_t times[COUNT_OF(items)];
    const size_t count = random_below(&random, COUNT_OF(items)) >> random_below(&random, 8);
    int64_t time = 0;
    for (size_t i = 0; i < count; i++) {
        if (random_one_in(&random, 1 + seed % 50))
            time = zigzag_decode(random_bits(&random));
        times[i] = time = wrapping_add(time, (int64_t)random_below(&random, 4) - 1);
        ARRAY_PUSH(list.entries, (struct timed){time, &items[i]});
    }
    sort_by_time(&list);
    assert_int_equal(list.entries.count, count);
    ARRAY_EACH (entry, list.entries) {
        assert_int_equal(entry->time, times[entry->item - items]);
        assert_true(entry == list.entries.items || entry[-1].time < entry->time ||
                    (entry[-1].time == entry->time && entry[-1].item < entry->item));
    }
    ARRAY_FREE(list.entries);
}

DEFINE_TEST(a_sort_by_time_keeps_the_order_of_equal_times)
{
    for_each_seed(300, try_sort);
}

DEFINE_TEST(a_copy_of_any_length_writes_its_bytes_and_no_others)
{
    uint8_t from[80];
    for (size_t i = 0; i < sizeof from; i++)
        from[i] = (uint8_t)(i + 1);
    for (size_t size = 0; size <= sizeof from; size++) {
        uint8_t to[sizeof from + 2] = {0};
        uint8_t wanted[sizeof to] = {0};
        memcpy(wanted + 1, from, size);
        assert_ptr_equal(bytes_copy(to + 1, (struct bytes){from, size}), to + 1 + size);
        assert_memory_equal(to, wanted, sizeof to);
    }
}

DEFINE_TEST(only_the_shortest_form_of_a_real_character_is_utf8)
{
    static const char *const valid[] = {"\x7f", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf",
                                        "\xf4\x8f\xbf\xbf"};
    static const char *const invalid[] = {"\x80",         "\xc1\xbf", "\xe0\x9f\xbf",
                                          "\xed\xa0\x80", "\xe2\x82", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < COUNT_OF(valid); i++)
        assert_int_equal(text_character_size(bytes_of(valid[i])), strlen(valid[i]));
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_int_equal(text_character_size(bytes_of(invalid[i])), 0);
}

DEFINE_TEST(control_characters_of_both_ranges_are_escaped_for_terminals)
{
    struct buffer *out = scope_buffer();
    text_append_printable(out, BYTES("a\0\x1b\x7f\xc2\x9b\xff\xc3\xa9"));
    assert_string_equal(buffer_string(out), "a\\x00\\x1b\\x7f\\xc2\\x9b\\xff\xc3\xa9");
}

DEFINE_TEST(numbers_read_back_exactly_up_to_their_limits)
{
    static const int64_t integers[] = {0, -1, INT64_MIN, INT64_MAX};
    static const char *const refused[] = {
        "", "-", "1 ", "0x1", "9223372036854775808", "-9223372036854775809"};
    static const double reals[] = {0.1, -1e300, 5e-324, 1.0 / 3, 0x1p63};
    int64_t value = 0;
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        struct buffer *out = scope_buffer();
        text_append_signed(out, integers[i]);
        assert_true(text_parse_signed(buffer_bytes(out), &value) && value == integers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(text_parse_signed(bytes_of(refused[i]), &value));
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        struct buffer *out = scope_buffer();
        text_append_json_real(out, reals[i]);
        assert_true(strtod(buffer_string(out), NULL) == reals[i]);
    }
}

DEFINE_TEST(integers_of_every_length_are_written_as_printf_writes_them)
{
    struct random random = {1};
    for (size_t i = 0; i < 20000; i++) {
        uint64_t value = 1;
        for (size_t digits = i % 20; digits > 0; digits--)
            value *= 10;
        if (i >= 20)
            value = i < 40 ? value - 1
                           : ((uint64_t)random_below(&random, UINT32_MAX) << 32 | i) >> i % 64;
        struct buffer *out = scope_buffer();
        text_append_unsigned(out, value);
        assert_string_equal(buffer_string(out), format("%" PRIu64, value));
    }
}

DEFINE_TEST(a_json_string_is_escaped_wherever_the_odd_byte_is)
{
    static const char *const odd[][2] = {
        {"\"", "\\\""},      {"\\", "\\\\"},           {"\x1f", "\\u001f"}, {"\x7f", "\\u007f"},
        {"\xff", "\\ufffd"}, {"\xc3\xa9", "\xc3\xa9"}, {"\x80", "\\ufffd"}, {"", ""}};
    const char *plain = " !#[]~ !#[]~ !#[]~";
    for (size_t i = 0; i < COUNT_OF(odd); i++) {
        for (int before = 0; before <= 18; before++) {
            for (int after = 0; after <= 18; after++) {
                struct buffer *out = scope_buffer();
                text_append_json(
                    out, bytes_of(format("%.*s%s%.*s", before, plain, odd[i][0], after, plain)));
                assert_string_equal(buffer_string(out), format("\"%.*s%s%.*s\"", before, plain,
                                                               odd[i][1], after, plain));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_map_agrees_with_an_array_through_additions_and_removals),
        TEST(a_heap_orders_by_time_then_rank_then_arrival),
        TEST(a_sort_by_time_keeps_the_order_of_equal_times),
        TEST(a_copy_of_any_length_writes_its_bytes_and_no_others),
        TEST(only_the_shortest_form_of_a_real_character_is_utf8),
        TEST(control_characters_of_both_ranges_are_escaped_for_terminals),
        TEST(integers_of_every_length_are_written_as_printf_writes_them),
        TEST(a_json_string_is_escaped_wherever_the_odd_byte_is),
        TEST(numbers_read_back_exactly_up_to_their_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
