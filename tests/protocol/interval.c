/* Interned strings are found whether their iids fit an array or not. */
#include "protocol/events/interval.h"
#include "protocol/wire/encoder.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

#define TABLES 5
#define IIDS 200

static void define(struct interval *interval, uint32_t table, uint64_t iid, const char *text)
{
    struct buffer *body = scope_buffer();
    const size_t entry = encode_begin(body, table);
    if (text[0] != 0) /* a writer may leave out an empty string */
        encode_bytes(body, INTERNED_STRING, bytes_of(text));
    encode_uint(body, INTERNED_IID, iid);
    encode_end(body, entry);
    const struct record record = record_at(RECORD_INTERNED, 0, buffer_bytes(body));
    interval_add(interval, &record);
}

/* Iids up to IIDS are too large for an array at first, and fit later. */
static void try_interval(uint64_t seed)
{
    struct random random = {seed};
    struct interval interval = {0};
    const char *model[TABLES][IIDS] = {0};
    uint64_t iids[IIDS];
    for (size_t i = 0; i < IIDS; i++)
        iids[i] = i % 10 == 9 ? UINT64_MAX - i : i;
    for (int step = 0; step < 1000; step++) {
        const uint32_t table = random_below(&random, TABLES);
        const uint32_t index = random_below(&random, IIDS);
        const char *text = random_one_in(&random, 8) ? "" : format("name %d", step);
        const struct bytes known = interval_string(&interval, 1 + table, iids[index]);
        assert_int_equal(known.data != NULL, model[table][index] != NULL);
        define(&interval, 1 + table, iids[index], text);
        if (!model[table][index])
            model[table][index] = text;
        assert_same_bytes(interval_string(&interval, 1 + table, iids[index]),
                          bytes_of(model[table][index]));
    }
    assert_in_range(interval_memory(&interval), interval.interned.size, 8 * interval.interned.size);
    interval_free(&interval);
}

DEFINE_TEST(the_first_definition_of_an_iid_counts_and_gaps_cost_little)
{
    for_each_seed(30, try_interval);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_first_definition_of_an_iid_counts_and_gaps_cost_little),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
