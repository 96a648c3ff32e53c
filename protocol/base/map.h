/* A hash map from two 64-bit words to a value of any type. A zeroed map is empty.
 *
 * Values sit in one array in order of insertion, so iteration is deterministic. Pointers to them
 * last until the next insertion or removal. */
#pragma once

#include "protocol/base/memory.h"

struct map_key {
    uint64_t high;
    uint64_t low;
};

#define KEY(high, low) ((struct map_key){(uint64_t)(high), (uint64_t)(low)})

/* The untyped half of a map. Use it through the macros below. */
struct map_index {
    struct map_key *keys;
    uint32_t *slots; /* position in `keys` plus one, or zero */
    uint32_t count;
    uint32_t capacity; /* of `keys` */
    uint32_t mask;     /* the number of slots, less one */
};

#define MAP(type)                                                                                  \
    struct {                                                                                       \
        struct map_index index;                                                                    \
        type *values; /* NOLINT(bugprone-macro-parentheses): a type */                             \
    }

static inline uint64_t map_fold(uint64_t a, uint64_t b)
{
    __extension__ const unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Devices choose the keys. The slots' address differs between runs, so they cannot aim at one. */
static inline uint32_t map_home_slot(const struct map_index *index, struct map_key key)
{
    const uint64_t high = map_fold(key.high ^ (uintptr_t)index->slots, 0x9e3779b97f4a7c15);
    return (uint32_t)map_fold(high ^ key.low, 0xd6e8feb86659fd93) & index->mask;
}

/* The slot that holds `key`, or the empty one where it would go. */
static inline uint32_t *map_slot(const struct map_index *index, struct map_key key)
{
    for (uint32_t slot = map_home_slot(index, key);; slot = (slot + 1) & index->mask) {
        const uint32_t position = index->slots[slot];
        if (position == 0 || (index->keys[position - 1].low == key.low &&
                              index->keys[position - 1].high == key.high))
            return &index->slots[slot];
    }
}

/* `key` must be new. */
RETURNS_MEMORY void *map_add(struct map_index *index, void **values, size_t size,
                             struct map_key key);
void map_remove(struct map_index *index, void *values, size_t size, struct map_key key);
void map_clear(struct map_index *index);

static inline void *map_find(const struct map_index *index, void *values, size_t size,
                             struct map_key key)
{
    const uint32_t position = index->count > 0 ? *map_slot(index, key) : 0;
    return position > 0 ? (char *)values + (position - 1) * size : NULL;
}

RETURNS_MEMORY static inline void *map_at(struct map_index *index, void **values, size_t size,
                                          struct map_key key)
{
    const uint32_t position = index->count > 0 ? *map_slot(index, key) : 0;
    return position > 0 ? (char *)*values + (position - 1) * size
                        : map_add(index, values, size, key);
}

#define MAP_VALUE_SIZE(map) sizeof(__typeof__(*(map).values))
#define MAP_COUNT(map) ((size_t)(map).index.count)

/* The value under `key`, or NULL. */
#define MAP_FIND(map, key)                                                                         \
    ((__typeof__((map).values))map_find(&(map).index, (map).values, MAP_VALUE_SIZE(map), key))

/* The value under `key`, added as zeroes if there was none. */
#define MAP_AT(map, key)                                                                           \
    ((__typeof__((map).values))map_at(&(map).index, (void **)&(map).values, MAP_VALUE_SIZE(map),   \
                                      key))

/* The last value takes the place of the removed one. */
#define MAP_REMOVE(map, key) map_remove(&(map).index, (map).values, MAP_VALUE_SIZE(map), key)
#define MAP_KEY_OF(map, value) ((map).index.keys[(value) - (map).values])
#define MAP_CLEAR(map) map_clear(&(map).index)

/* NOLINTBEGIN(bugprone-macro-parentheses): `value` is being declared */
#define MAP_EACH(value, map)                                                                       \
    for (__typeof__(*(map).values) *value = (map).values;                                          \
         (map).index.count > 0 && value < (map).values + (map).index.count; value++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define MAP_FREE(map)                                                                              \
    do {                                                                                           \
        free((map).index.keys);                                                                    \
        free((map).index.slots);                                                                   \
        free((map).values);                                                                        \
        memset(&(map), 0, sizeof(map));                                                            \
    } while (0)
