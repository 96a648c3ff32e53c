/* A library to preload, which gives a program the clocks of another device. The file that
 * $SHIFTED_CLOCK names holds a struct clock_shifts, and may be changed while the program runs. */
#include "tests/client/shifted_clock.h"

#include "protocol/base/limits.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile struct clock_shifts *shifts;

__attribute__((constructor)) static void map_shifts(void)
{
    const char *path = getenv("SHIFTED_CLOCK");
    const int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    shifts = mmap(NULL, sizeof *shifts, PROT_READ, MAP_SHARED, file, 0);
    if (shifts == MAP_FAILED)
        abort();
    close(file);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && shifts && (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME)) {
        const int64_t ns = now->tv_sec * NS_PER_S + now->tv_nsec +
                           (clock == CLOCK_REALTIME ? shifts->realtime_ns : shifts->boottime_ns);
        *now = (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
    }
    return result;
}
