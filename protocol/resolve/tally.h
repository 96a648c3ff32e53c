/* How often this process has met each kind of problem and each limit. Any thread may call. */
#pragma once

#include "protocol/resolve/facts.h"

#include <stdatomic.h>

struct tally {
    const char *name;
    atomic_uint_fast64_t count;
};

extern struct tally problem_tallies[PROBLEM_KIND_COUNT];
extern struct tally limit_tallies[]; /* ends with a zeroed one */

/* Whatever a limit causes carries its name, so this counts the one in `message`, if any. */
void tally_limit(const char *message);
