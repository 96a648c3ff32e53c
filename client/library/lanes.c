#include "client/library/lanes.h"

#define MAX_PAST 1024
#define MAX_REUSED_LANES 256

/* `slice` takes the place of all but the first `kept`. */
static void remember(struct lanes *lanes, size_t kept, struct extent slice)
{
    lanes->past.count = kept;
    if (kept == MAX_PAST) {
        /* The older half becomes one, which can only send a slice to a lane that needed none. */
        struct extent *past = lanes->past.items;
        past[0].end = past[MAX_PAST / 2 - 1].end;
        memmove(&past[1], &past[MAX_PAST / 2], MAX_PAST / 2 * sizeof *past);
        lanes->past.count = MAX_PAST / 2 + 1;
    }
    ARRAY_PUSH(lanes->past, slice);
}

static size_t count_starting_by(const struct lanes *lanes, int64_t time)
{
    size_t count = lanes->past.count;
    while (count > 0 && lanes->past.items[count - 1].start > time)
        count--;
    return count;
}

void lanes_begin(struct lanes *lanes, int64_t time)
{
    ARRAY_PUSH(lanes->open, time);
}

bool lanes_end(struct lanes *lanes, int64_t time)
{
    if (lanes->open.count == 0)
        return false;
    struct extent slice = {lanes->open.items[--lanes->open.count], time};
    size_t kept = count_starting_by(lanes, slice.start);
    if (kept > 0 && lanes->past.items[kept - 1].end > slice.start)
        slice.start = lanes->past.items[--kept].start;
    remember(lanes, kept, slice);
    return true;
}

static uint64_t place_aside(struct lanes *lanes, struct extent slice)
{
    for (size_t i = 0; i < lanes->busy_until.count; i++) {
        if (lanes->busy_until.items[i] <= slice.start) {
            lanes->busy_until.items[i] = slice.end;
            return i + 1;
        }
    }
    if (lanes->busy_until.count == MAX_REUSED_LANES)
        return MAX_REUSED_LANES + ++lanes->spilled;
    ARRAY_PUSH(lanes->busy_until, slice.end);
    return lanes->busy_until.count;
}

uint64_t lanes_place(struct lanes *lanes, struct extent slice, int64_t now)
{
    const size_t kept = count_starting_by(lanes, slice.start);
    const bool nests = slice.end <= now &&
                       (lanes->open.count == 0 || ARRAY_LAST(lanes->open) <= slice.start) &&
                       (kept == 0 || lanes->past.items[kept - 1].end <= slice.start) &&
                       (kept == lanes->past.count || ARRAY_LAST(lanes->past).end <= slice.end);
    if (!nests)
        return place_aside(lanes, slice);
    remember(lanes, kept, slice);
    return 0;
}

void lanes_free(struct lanes *lanes)
{
    ARRAY_FREE(lanes->open);
    ARRAY_FREE(lanes->past);
    ARRAY_FREE(lanes->busy_until);
}
