/* An upload's bytes, through the unwrapper, parser and resolver, and out again. */
#include "tests/fuzz/bench.h"

void fuzz_seeds(void (*add)(struct bytes seed))
{
    sample_traces(add);
    add(wrapped(trace_of_instants(3), WRAP_GZIP));
    add(wrapped(trace_of_instants(3), WRAP_ZSTD));
}

void fuzz_one(struct bytes input)
{
    bench_upload(input);
}
