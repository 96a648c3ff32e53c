/* The buckets that percentiles come from. */
#include "storage/find/distribution.h"

#include "tests/support/scope.h"

DEFINE_TEST(buckets_divide_all_durations_without_gap_or_overlap)
{
    assert_int_equal(bucket_of(0), 0);
    for (uint32_t bucket = 0; bucket < bucket_of(INT64_MAX); bucket++) {
        assert_int_equal(bucket_of(bucket_edge(bucket)), bucket);
        assert_int_equal(bucket_of(bucket_edge(bucket) + 1), bucket + 1);
    }
    assert_int_equal(bucket_edge(bucket_of(INT64_MAX)), INT64_MAX);
}

DEFINE_TEST(every_number_of_two_digits_is_an_edge)
{
    for (int64_t scale = 1; scale < INT64_MAX / 100; scale *= 10)
        for (int64_t digits = 10; digits < 100; digits++)
            assert_int_equal(bucket_edge(bucket_of(digits * scale)), digits * scale);
}

/* Between the extremes, which are exact. */
static int64_t median_of_three(int64_t middle)
{
    const int64_t durations[] = {0, middle, INT64_MAX};
    struct distributions all = {0};
    const uint32_t row = distributions_row(&all, BYTES("key"));
    for (size_t i = 0; i < COUNT_OF(durations); i++) {
        const struct cell cell = {row, bucket_of(durations[i]), 1};
        distributions_add_sums(&all, row, sums_of(durations[i]));
        distributions_add_cell(&all, cell);
    }
    distributions_finish(&all);
    assert_int_equal(all.rows.values[row].sums.total, INT64_MAX);
    const int64_t median = distribution_percentile(&all.rows.values[row], 50);
    distributions_free(&all);
    return median;
}

DEFINE_TEST(a_percentile_is_within_one_percent_at_both_ends_of_every_bucket)
{
    for (uint32_t bucket = 0; bucket < bucket_of(INT64_MAX); bucket++) {
        for (int64_t beyond = 0; beyond <= 1; beyond++) {
            const int64_t duration = bucket_edge(bucket) + beyond;
            assert_in_range(llabs(median_of_three(duration) - duration), 0, duration / 100);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(buckets_divide_all_durations_without_gap_or_overlap),
        TEST(every_number_of_two_digits_is_an_edge),
        TEST(a_percentile_is_within_one_percent_at_both_ends_of_every_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
