/* The client's small parts: addresses, units and the clock meter. */
#include "client/command/units.h"
#include "client/upload/address.h"
#include "client/upload/clock_meter.h"
#include "protocol/base/limits.h"
#include "tests/support/scope.h"

DEFINE_TEST(an_address_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"box", "http://box:7740"},
        {"http://box:80/", "http://box:80"},
        {"[::1]:9", "http://[::1]:9"},
        {"http://[::1]", "http://[::1]:80"},
        {"https://box", "https://box:443"},
        {"ftp://box", "refused"},
        {"box:0", "refused"},
        {"box:65536", "refused"},
        {"http://box/path", "refused"},
        {"http://user@box", "refused"},
        {"", "refused"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        struct error error;
        assert_string_equal(address_parse(cases[i][0], (struct credentials){0}, &address, &error)
                                ? address.url
                                : "refused",
                            cases[i][1]);
    }
}

DEFINE_TEST(only_loopback_gets_a_token_without_a_scheme)
{
    static const char *const near[] = {"localhost", "LocalHost:9", "127.9.8.7",
                                       "[::1]",     "[0::1]:9",    "[::ffff:127.0.0.1]"};
    static const char *const far[] = {
        "localhost.example", "127.0.0.1.example", "128.0.0.1", "0.0.0.0", "[::2]",
        "[::127.0.0.1]",     "[::ffff:192.0.2.1]"};
    const struct credentials credentials = {.token = "secret"};
    struct address address;
    struct error error;
    for (size_t i = 0; i < COUNT_OF(near); i++)
        assert_true(address_parse(near[i], credentials, &address, &error));
    for (size_t i = 0; i < COUNT_OF(far); i++) {
        assert_false(address_parse(far[i], credentials, &address, &error));
        assert_contains(error.message, "write https://");
    }
}

DEFINE_TEST(offsets_have_a_sign_and_amounts_are_shown_with_three_digits)
{
    int64_t ns = 0;
    assert_true(parse_offset("-2.5ms", &ns));
    assert_int_equal(ns, -2500000);
    assert_false(parse_offset("--1s", &ns));
    assert_string_equal(format_size(1234567).text, "1.23 MB");
    assert_string_equal(format_duration(-90 * NS_PER_S).text, "-1.50 min");
}

DEFINE_TEST(the_shortest_round_trip_is_the_measurement_until_the_clock_steps_or_it_ages)
{
    static const int64_t legs[][2] = {{900, 100}, {30, 10}, {50, 4000}, {70, 70}};
    const int64_t boot = 1000 * NS_PER_S;
    const int64_t error = -7 * NS_PER_S;
    const int64_t held = 5000;
    struct clock_meter meter = {0};
    clock_meter_begin(&meter);
    for (size_t i = 0; i < COUNT_OF(legs); i++) {
        const int64_t sent = (int64_t)i * NS_PER_MS;
        const int64_t back = sent + legs[i][0] + held + legs[i][1];
        meter.ping = (struct clock_reading){boot + sent, sent};
        UploadPong pong = UPLOAD_PONG__INIT;
        pong.received_ns = boot + sent + legs[i][0] + error;
        pong.sent_ns = pong.received_ns + held;
        assert_int_equal(clock_meter_add(&meter, &pong, (struct clock_reading){boot + back, back}),
                         i == 3);
    }
    assert_int_equal(meter.best.uncertainty_ns, 20);
    assert_int_equal(meter.best.error_ns, error + 10);
    assert_int_equal(meter.best.boottime_ns, NS_PER_MS);

    const int64_t soon = 5 * NS_PER_S;
    const int64_t late = 61 * NS_PER_S;
    assert_false(clock_meter_is_stale(&meter, (struct clock_reading){boot + soon, soon}));
    assert_true(
        clock_meter_is_stale(&meter, (struct clock_reading){boot + soon - 2 * NS_PER_MS, soon}));
    assert_true(clock_meter_is_stale(&meter, (struct clock_reading){boot + late, late}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_address_has_one_spelling),
        TEST(only_loopback_gets_a_token_without_a_scheme),
        TEST(offsets_have_a_sign_and_amounts_are_shown_with_three_digits),
        TEST(the_shortest_round_trip_is_the_measurement_until_the_clock_steps_or_it_ages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
