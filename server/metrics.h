/* What the server counts as it runs, on the event loop alone. api/prometheus.c serves it. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/base/limits.h"

#define LATENCY_BUCKETS 12
#define MAX_HTTP_STATUS 599

enum way_in {
    WAY_FRAMED,
    WAY_HTTP,
    WAY_BARE,
    WAY_COUNT
};

enum upload_result {
    RESULT_COMPLETE,
    RESULT_PARTIAL,
    RESULT_REFUSED,
    RESULT_COUNT
};

struct latencies {
    uint64_t counts[LATENCY_BUCKETS + 1]; /* in each bucket alone; the last has no bound */
    uint64_t total_ns;
};

struct metrics {
    uint64_t received_bytes;
    uint64_t sent_bytes;
    uint64_t upload_bytes[WAY_COUNT];
    uint64_t uploads[WAY_COUNT][RESULT_COUNT];
    uint64_t open_uploads;
    uint64_t responses[MAX_HTTP_STATUS + 1];
    uint64_t errors[ERROR_CODE_COUNT];
    struct latencies acknowledgements;
};

extern struct metrics metrics;
extern const uint64_t latency_bounds_ms[LATENCY_BUCKETS];

void latencies_add(struct latencies *latencies, uint64_t ns);
/* For whatever ends an upload or a request. */
void metrics_count_error(const struct error *error);
