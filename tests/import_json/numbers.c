/* Numbers are read several digits at a time, so every length is tried, with a fault in every place.
 */
#include "protocol/import/json/numbers.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

#include <inttypes.h>

static void try_integer(uint64_t seed)
{
    struct random random = {seed};
    const uint64_t wanted = random_bits(&random);
    struct buffer *text = scope_buffer();
    buffer_printf(text, "%" PRIu64, wanted);
    uint64_t value = 0;
    assert_true(number_unsigned(buffer_bytes(text), &value));
    assert_int_equal(value, wanted);
    for (size_t at = 0; at < text->size; at++) {
        const uint8_t digit = text->data[at];
        for (const char *odd = "/: .\xb0\xff"; *odd != 0; odd++) {
            text->data[at] = (uint8_t)*odd;
            assert_false(number_unsigned(buffer_bytes(text), &value));
        }
        text->data[at] = digit;
    }
}

DEFINE_TEST(an_integer_is_digits_and_nothing_else)
{
    uint64_t value = 0;
    for_each_seed(1000, try_integer);
    assert_false(number_unsigned(BYTES(""), &value));
    assert_false(number_unsigned(BYTES("18446744073709551616"), &value));
}

static void try_time(uint64_t seed)
{
    struct random random = {seed};
    const int64_t ns = (int64_t)(random_bits(&random) >> 2);
    struct bytes text = bytes_of(format("%" PRId64 ".%03" PRId64, ns / 1000, ns % 1000));
    static const int64_t units[] = {1, 10, 100, 1000, 1000};
    for (size_t i = 0; i < COUNT_OF(units); i++, text.size--) {
        int64_t value = 0;
        assert_true(number_scaled(text, 3, &value));
        assert_int_equal(value, ns / units[i] * units[i]);
    }
}

DEFINE_TEST(microseconds_with_any_number_of_decimals_become_exact_nanoseconds)
{
    int64_t value = 0;
    for_each_seed(1000, try_time);
    assert_true(number_scaled(BYTES("1.2345"), 3, &value) && value == 1235);
    assert_true(number_scaled(BYTES(".5"), 3, &value) && value == 500);
    assert_false(number_scaled(BYTES("1.2.3"), 3, &value));
    assert_false(number_scaled(BYTES("9999999999999999"), 3, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_integer_is_digits_and_nothing_else),
        TEST(microseconds_with_any_number_of_decimals_become_exact_nanoseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
