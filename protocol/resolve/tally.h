/* How often this process has met each kind of problem. Any thread may call. */
#pragma once

#include "protocol/base/limit_hits.h"
#include "protocol/resolve/facts.h"

#include <stdatomic.h>

struct tally {
    const char *name;
    atomic_uint_fast64_t count;
};

extern struct tally problem_tallies[PROBLEM_KIND_COUNT];

/* Counts a hit, and gives the kind of problem that it makes. */
static inline enum problem_kind tally_over(enum limit limit)
{
    limit_hit(limit);
    return PROBLEM_LIMIT;
}
