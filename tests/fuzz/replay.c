/* A fuzz target as an ordinary test. Given a folder, it writes the seeds there instead. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/random.h"

#include <stdio.h>

static struct random changes;
static const char *folder;

static void write_seed(struct bytes seed)
{
    static unsigned written;
    FILE *file = memory_require(fopen(format("%s/seed-%u", folder, written++), "we"));
    assert_int_equal(fwrite(seed.data, 1, seed.size, file), seed.size);
    assert_int_equal(fclose(file), 0);
}

static void run_changed(struct bytes seed)
{
    struct buffer *input = scope_buffer();
    buffer_append(input, seed);
    for (size_t left = random_below(&changes, 4); left > 0 && input->size > 0; left--)
        input->data[random_below(&changes, input->size)] = (uint8_t)random_below(&changes, 256);
    if (random_one_in(&changes, 8))
        input->size = random_below(&changes, input->size + 1);
    fuzz_one(buffer_bytes(input));
}

static void survives_changes(uint64_t seed)
{
    changes = (struct random){seed};
    fuzz_seeds(run_changed);
}

DEFINE_TEST(seeds_and_changes_to_them_are_survived)
{
    fuzz_seeds(fuzz_one);
    for_each_seed(20, survives_changes);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(seeds_and_changes_to_them_are_survived)};
    if (argc < 2)
        return cmocka_run_group_tests(tests, NULL, NULL);
    folder = argv[1];
    fuzz_seeds(write_seed);
    return scope_end(NULL);
}
