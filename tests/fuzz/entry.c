/* What libFuzzer calls. */
#include "tests/fuzz/bench.h"

#include <xxhash.h>

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return setenv("CMOCKA_TEST_ABORT", "1", 1); /* so that a failed check is a finding */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bench_one_read = XXH3_64bits(data, size);
    fuzz_one((struct bytes){data, size});
    return scope_end(NULL);
}
