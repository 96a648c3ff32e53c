/* The server's wall clock. */
#pragma once

#include "protocol/base/limits.h"

#include <time.h>

static inline int64_t realtime_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}
