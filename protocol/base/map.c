#include "protocol/base/map.h"

/* A collision costs a mispredicted branch, so small maps, which are the busy ones, stay sparse. */
#define SMALL_CAPACITY 4096

static void grow(struct map_index *index, void **values, size_t size)
{
    index->capacity = index->capacity > 0 ? 2 * index->capacity : 2;
    index->keys = memory_resize(index->keys, index->capacity, sizeof *index->keys);
    *values = memory_resize(*values, index->capacity, size);
    free(index->slots);
    index->mask = (index->capacity <= SMALL_CAPACITY ? 4 : 2) * index->capacity - 1;
    index->slots = memory_zeroed((size_t)index->mask + 1, sizeof *index->slots);
    for (uint32_t position = 0; position < index->count; position++)
        *map_slot(index, index->keys[position]) = position + 1;
}

void *map_add(struct map_index *index, void **values, size_t size, struct map_key key)
{
    if (index->count == index->capacity)
        grow(index, values, size);
    uint32_t *slot = map_slot(index, key);
    index->keys[index->count] = key;
    *slot = ++index->count;
    return memset((char *)*values + (*slot - 1) * size, 0, size);
}

/* Pulls back the entries that probed past the emptied slot, so that no tombstone is needed. */
static void empty_slot(struct map_index *index, uint32_t hole)
{
    const uint32_t mask = index->mask;
    for (uint32_t slot = (hole + 1) & mask; index->slots[slot] != 0; slot = (slot + 1) & mask) {
        const uint32_t home = map_home_slot(index, index->keys[index->slots[slot] - 1]);
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            index->slots[hole] = index->slots[slot];
            hole = slot;
        }
    }
    index->slots[hole] = 0;
}

void map_remove(struct map_index *index, void *values, size_t size, struct map_key key)
{
    const uint32_t *slot = index->count > 0 ? map_slot(index, key) : NULL;
    if (!slot || *slot == 0)
        return;
    const uint32_t position = *slot - 1;
    empty_slot(index, (uint32_t)(slot - index->slots));
    const uint32_t last = --index->count;
    if (position != last) {
        *map_slot(index, index->keys[last]) = position + 1;
        index->keys[position] = index->keys[last];
        memcpy((char *)values + position * size, (char *)values + last * size, size);
    }
}

void map_clear(struct map_index *index)
{
    if (index->count > 0)
        memset(index->slots, 0, ((size_t)index->mask + 1) * sizeof *index->slots);
    index->count = 0;
}
