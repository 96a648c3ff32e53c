/* The offset from a trace's own timeline to Unix time. */
#pragma once

#include "protocol/base/bytes.h"
#include "storage/stored.pb-c.h"

/* In order of preference. */
enum wall_origin {
    WALL_MANUAL,
    WALL_BASE_TIME,
    WALL_REALTIME,
    WALL_TIMESTAMPS,
    WALL_ARRIVAL
};

struct wall_offset {
    int64_t offset_ns; /* with the correction */
    enum wall_origin origin;
    bool is_measured; /* the client measured the clock that the trace was recorded on: */
    int64_t error_ns;
    int64_t uncertainty_ns;
    int64_t correction_ns; /* the part of the offset that comes from that */
};

/* From the readings nearest to trace time `at`; INT64_MAX gives the latest. */
struct wall_offset wall_offset_at(const StoredTrace *trace, int64_t at);
const char *wall_origin_name(enum wall_origin origin);
