// What an event costs, with the tracer that -DTRACER names. `run` builds and runs this.
// Prints nanoseconds for each event: on the traced thread, four ways, and then in the whole
// process.
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <unistd.h>
#include <vector>

#include TRACER

static const int ROUNDS = 100;
static const int BURST = 10000; // with a pause after each, no tracer has to drop anything
static const int IDLE_BURST = 1000000;

static double cpu_ns(clockid_t clock)
{
    timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

// The median of the rounds. `step` makes two events.
template <typename Step> __attribute__((noinline)) static double measure(int events, Step step)
{
    std::vector<double> costs;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
#pragma GCC unroll 4
        for (int n = 0; n < events / 2; n++)
            step(n);
        costs.push_back((cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start) / events);
        usleep(events == BURST ? 25000 : 0);
    }
    std::sort(costs.begin(), costs.end());
    return costs[ROUNDS / 2];
}

#define INSTANTS(category)                                                                         \
    [](int n) {                                                                                    \
        INSTANT(category, n);                                                                      \
        INSTANT(category, n);                                                                      \
    }
#define SLICES(category) [](int n) { SLICE(category, n); }

int main(int, char **argv)
{
    start(argv[1]);
    const double idle_instant = measure(IDLE_BURST, INSTANTS(off));
    const double idle_slice = measure(IDLE_BURST, SLICES(off));
    const double before = cpu_ns(CLOCK_PROCESS_CPUTIME_ID);
    const double instant = measure(BURST, INSTANTS(on));
    const double slice = measure(BURST, SLICES(on));
    if (!finish(2 * ROUNDS * BURST))
        return 1;
    const double total = (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - before) / (2 * ROUNDS * BURST);
    printf("%.1f %.1f %.2f %.2f %.1f\n", instant, slice, idle_instant, idle_slice, total);
}
