/* Times, durations and sizes as people write them. */
#include "protocol/base/timespec.h"
#include "tests/support/scope.h"

#define REFUSED INT64_MIN

struct spelling {
    const char *text;
    int64_t value;
};

static void assert_parsed(bool (*parse)(struct bytes text, int64_t *value),
                          const struct spelling *spellings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int64_t value = 0;
        if ((parse(bytes_of(spellings[i].text), &value) ? value : REFUSED) != spellings[i].value)
            fail_msg("\"%s\" was misread", spellings[i].text);
    }
}

DEFINE_TEST(durations_need_a_unit_and_are_exact)
{
    static const struct spelling spellings[] = {
        {"0", 0},
        {"2.5s", 2500000000},
        {".25ms", 250000},
        {"1.5m", 90000000000},
        {"1w", 604800000000000},
        {"9007199.254740993s", 9007199254740993},
        {"9223372036.854775807s", INT64_MAX},
        {"9223372036.854775808s", REFUSED},
        {"5", REFUSED},
        {"-5s", REFUSED},
        {".s", REFUSED},
        {"5s ", REFUSED},
        {"", REFUSED},
    };
    assert_parsed(parse_duration, spellings, COUNT_OF(spellings));
}

DEFINE_TEST(sizes_tell_decimal_units_from_binary)
{
    static const struct spelling spellings[] = {
        {"100", 100},    {"1.5KiB", 1536},        {"2mb", 2000000},
        {"2M", 2097152}, {"8388608TiB", REFUSED}, {"1x", REFUSED},
    };
    assert_parsed(parse_size, spellings, COUNT_OF(spellings));
}

DEFINE_TEST(wall_times_follow_rfc_3339)
{
    static const struct spelling spellings[] = {
        {"1970-01-01T00:00:00Z", 0},
        {"1969-12-31t23:59:59.75z", -250000000},
        {"2020-02-29T01:00:00.000000001+01:00", 1582934400000000001},
        {"2020-02-29T01:00:00 01:00", 1582934400000000000},
        {"2020-02-28T18:30:00-05:30", 1582934400000000000},
        {"2016-12-31T23:59:60Z", 1483228800000000000},
        {"2021-02-29T00:00:00Z", REFUSED},
        {"2021-00-10T00:00:00Z", REFUSED},
        {"2021-01-00T00:00:00Z", REFUSED},
        {"2021-01-01T24:00:00Z", REFUSED},
        {"2021-01-01T00:00:00", REFUSED},
        {"2021-01-01T00:00:00.Z", REFUSED},
        {"2263-01-01T00:00:00Z", REFUSED},
    };
    assert_parsed(parse_wall_time, spellings, COUNT_OF(spellings));
}

DEFINE_TEST(quantities_are_written_in_their_largest_exact_unit)
{
    struct buffer *text = scope_buffer();
    append_duration(text, 90000000000);
    append_size(text, 3 << 20);
    append_size(text, 1025);
    assert_string_equal(buffer_string(text), "90s3MiB1025B");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(durations_need_a_unit_and_are_exact),
        TEST(sizes_tell_decimal_units_from_binary),
        TEST(wall_times_follow_rfc_3339),
        TEST(quantities_are_written_in_their_largest_exact_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
