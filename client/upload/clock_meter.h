/* Measures this device's clock against the server's, from the shortest of a few round trips.
 * A zeroed meter has measured nothing. */
#pragma once

#include "protocol/upload/upload.pb-c.h"

#include <stdbool.h>

struct clock_reading {
    int64_t realtime_ns;
    int64_t boottime_ns;
};

struct clock_meter {
    struct clock_reading ping; /* when the last one left */
    unsigned pongs_wanted;     /* to end this measurement */
    UploadClock best;
};

struct clock_reading clock_read(void);

void clock_meter_begin(struct clock_meter *meter);
/* Takes the answer to `meter->ping`. Returns true if that ends a measurement, which is `best`. */
bool clock_meter_add(struct clock_meter *meter, const UploadPong *pong, struct clock_reading now);
/* Whether the last measurement is old, or the clock was stepped since. */
bool clock_meter_is_stale(const struct clock_meter *meter, struct clock_reading now);
