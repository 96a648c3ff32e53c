#include "server/metrics.h"

struct metrics metrics;

const uint64_t latency_bounds_ms[LATENCY_BUCKETS] = {1,   2,   5,   10,   25,   50,
                                                     100, 250, 500, 1000, 5000, 30000};

void latencies_add(struct latencies *latencies, uint64_t ns)
{
    size_t bucket = 0;
    while (bucket < LATENCY_BUCKETS && ns > latency_bounds_ms[bucket] * NS_PER_MS)
        bucket++;
    latencies->counts[bucket]++;
    latencies->total_ns += ns;
}

void metrics_count_error(const struct error *error)
{
    metrics.errors[error->code]++;
}
