/* How far a simulated device's clocks are ahead of this machine's. */
#pragma once

#include <stdint.h>

struct clock_shifts {
    int64_t realtime_ns;
    int64_t boottime_ns;
};
