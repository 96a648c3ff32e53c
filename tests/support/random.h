/* Seeded random numbers (SplitMix64), the same on every machine. The state is the seed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint32_t random_below(struct random *random, uint64_t bound)
{
    uint64_t mixed = random->state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((mixed ^ mixed >> 31) % bound);
}

/* Of any length from no bits to 64, each as likely. */
static inline uint64_t random_bits(struct random *random)
{
    const uint64_t high = random_below(random, UINT64_C(1) << 32);
    const uint64_t all = high << 32 | random_below(random, UINT64_C(1) << 32) | UINT64_C(1) << 63;
    const uint32_t shift = random_below(random, 65);
    return shift < 64 ? all >> shift : 0;
}

static inline bool random_one_in(struct random *random, uint64_t count)
{
    return random_below(random, count) == 0;
}
