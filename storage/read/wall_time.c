#include "storage/read/wall_time.h"

#include "protocol/base/limits.h"

/* No device stays up from 1970 until 2001, and few traces will date from after 2100. */
#define PLAUSIBLE_FROM_NS (1000000000 * NS_PER_S)
#define PLAUSIBLE_TO_NS (4102444800 * NS_PER_S)

/* Two readings of REALTIME less BOOTTIME are from one clock if they are this close. Slewing moves
 * both clocks alike; only a step, or another boot or device, moves the difference. */
#define SAME_CLOCK_NS (50 * NS_PER_MS)

static uint64_t distance(int64_t a, int64_t b)
{
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

/* NULL for an empty series. */
static const OffsetPoint *nearest(const OffsetSeries *series, int64_t time)
{
    const OffsetPoint *best = NULL;
    for (size_t i = 0; series && i < series->n_points; i++)
        if (!best || distance(series->points[i]->time_ns, time) <= distance(best->time_ns, time))
            best = series->points[i];
    return best;
}

static bool was_measured_on_own_clock(const StoredTrace *trace)
{
    const OffsetSeries *readings = trace->facts->realtime;
    const OffsetSeries *errors = trace->clock_errors;
    for (size_t i = 0; errors && i < errors->n_points; i++)
        for (size_t j = 0; j < readings->n_points; j++)
            if (readings->points[j]->boot_ns != 0 &&
                distance(readings->points[j]->boot_ns, errors->points[i]->boot_ns) <= SAME_CLOCK_NS)
                return true;
    return false;
}

/* A measurement ties the device's BOOTTIME to the server's clock. So it corrects a reading from
 * before or after a step of the device's REALTIME alike, once the step is allowed for. */
static void correct(const StoredTrace *trace, const OffsetPoint *reading, int64_t at,
                    struct wall_offset *wall)
{
    if (reading->boot_ns == 0 || !was_measured_on_own_clock(trace))
        return;
    const int64_t boot_time =
        saturating_add(at, saturating_sub(reading->offset_ns, reading->boot_ns));
    const OffsetPoint *measurement = nearest(trace->clock_errors, boot_time);
    const int64_t step = saturating_sub(measurement->boot_ns, reading->boot_ns);
    wall->is_measured = true;
    wall->error_ns = saturating_add(measurement->offset_ns, step);
    wall->uncertainty_ns = measurement->uncertainty_ns;
    if (distance(wall->error_ns, 0) > (uint64_t)wall->uncertainty_ns)
        wall->correction_ns = wall->error_ns;
    wall->offset_ns = saturating_add(wall->offset_ns, wall->correction_ns);
}

static bool is_plausible(int64_t wall_ns)
{
    return wall_ns >= PLAUSIBLE_FROM_NS && wall_ns < PLAUSIBLE_TO_NS;
}

struct wall_offset wall_offset_at(const StoredTrace *trace, int64_t at)
{
    if (trace->settings->has_wall_offset)
        return (struct wall_offset){.offset_ns = trace->settings->wall_offset_ns,
                                    .origin = WALL_MANUAL};
    const TraceFacts *facts = trace->facts;
    const int64_t base = saturating_sub(facts->base_time_ns, facts->shift_ns);
    if (facts->base_time_ns != 0 && is_plausible(saturating_add(facts->end_ns, base)))
        return (struct wall_offset){.offset_ns = base, .origin = WALL_BASE_TIME};
    const OffsetPoint *reading = nearest(facts->realtime, at);
    if (reading) {
        struct wall_offset wall = {.offset_ns = reading->offset_ns, .origin = WALL_REALTIME};
        correct(trace, reading, at, &wall);
        /* A clock that was never set says 1970, and arrival is the better guess. */
        if (is_plausible(saturating_add(reading->time_ns, wall.offset_ns))) {
            wall.offset_ns = saturating_sub(wall.offset_ns, facts->shift_ns);
            return wall;
        }
    }
    if (facts->has_events && is_plausible(saturating_sub(facts->end_ns, facts->shift_ns)))
        return (struct wall_offset){.offset_ns = -facts->shift_ns, .origin = WALL_TIMESTAMPS};
    return (struct wall_offset){.offset_ns = trace->arrival_offset_ns, .origin = WALL_ARRIVAL};
}

const char *wall_origin_name(enum wall_origin origin)
{
    static const char *const names[] = {
        [WALL_MANUAL] = "manual",     [WALL_BASE_TIME] = "base_time",
        [WALL_REALTIME] = "realtime", [WALL_TIMESTAMPS] = "timestamps",
        [WALL_ARRIVAL] = "arrival",
    };
    return names[origin];
}
