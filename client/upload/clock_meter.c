#include "client/upload/clock_meter.h"

#include "client/upload/system.h"

#include <stdlib.h>

#define ROUND_TRIPS 4
#define PERIOD_NS (60 * NS_PER_S)
#define STEP_NS NS_PER_MS /* slewing moves both clocks alike, so only a step parts them */
#define READ_TRIES 3
#define READ_NS (20 * NS_PER_US)

/* Tries again if the thread was interrupted between the two clocks. */
struct clock_reading clock_read(void)
{
    for (int tries = 1;; tries++) {
        const int64_t before = clock_ns(CLOCK_BOOTTIME);
        const int64_t realtime = clock_ns(CLOCK_REALTIME);
        const int64_t elapsed = clock_ns(CLOCK_BOOTTIME) - before;
        if (elapsed < READ_NS || tries == READ_TRIES)
            return (struct clock_reading){realtime, before + elapsed / 2};
    }
}

void clock_meter_begin(struct clock_meter *meter)
{
    meter->pongs_wanted = ROUND_TRIPS;
    upload_clock__init(&meter->best);
    meter->best.uncertainty_ns = INT64_MAX;
}

bool clock_meter_add(struct clock_meter *meter, const UploadPong *pong, struct clock_reading now)
{
    if (meter->pongs_wanted == 0)
        return false;
    const int64_t elapsed = now.boottime_ns - meter->ping.boottime_ns;
    const int64_t held = saturating_sub(pong->sent_ns, pong->received_ns);
    /* A time that cannot be true means that the server's clock was stepped in between. */
    const int64_t one_way = (elapsed - (held >= 0 && held <= elapsed ? held : 0) + 1) / 2;
    if (one_way < meter->best.uncertainty_ns) {
        meter->best.realtime_ns = meter->ping.realtime_ns;
        meter->best.boottime_ns = meter->ping.boottime_ns;
        meter->best.error_ns = saturating_sub(pong->received_ns, meter->ping.realtime_ns + one_way);
        meter->best.uncertainty_ns = one_way;
    }
    return --meter->pongs_wanted == 0;
}

bool clock_meter_is_stale(const struct clock_meter *meter, struct clock_reading now)
{
    const int64_t age = now.boottime_ns - meter->best.boottime_ns;
    return age > PERIOD_NS || llabs(now.realtime_ns - meter->best.realtime_ns - age) > STEP_NS;
}
