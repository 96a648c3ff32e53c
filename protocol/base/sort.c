/* A radix sort from the highest digit down. Times mostly come nearly in order, so the first pass
 * writes nearly in order too, and leaves parts that fit in the processor's cache. */
#include "protocol/base/sort.h"

#define MOST_DIGIT_BITS 10U
#define FEW_ENTRIES 24

static void sort_few(struct timed *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const struct timed entry = entries[i];
        size_t at = i;
        for (; at > 0 && entries[at - 1].time > entry.time; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

static unsigned bit_width(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value);
}

/* The highest bits of a time's distance from the earliest. */
struct digit {
    int64_t earliest;
    unsigned shift;
    size_t values;
};

static inline size_t digit_of(struct digit digit, int64_t time)
{
    return (uint64_t)wrapping_sub(time, digit.earliest) >> digit.shift;
}

/* Returns false if the entries are in order. */
static bool choose_digit(const struct timed *entries, size_t count, struct digit *digit)
{
    int64_t earliest = INT64_MAX;
    int64_t latest = INT64_MIN;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        is_sorted &= entries[i].time >= latest;
        earliest = MIN(earliest, entries[i].time);
        latest = MAX(latest, entries[i].time);
    }
    if (is_sorted)
        return false;
    const unsigned width = bit_width((uint64_t)wrapping_sub(latest, earliest));
    const unsigned bits = MIN(MIN(bit_width(count) - 1, MOST_DIGIT_BITS), width);
    *digit = (struct digit){earliest, width - bits, (size_t)1 << bits};
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes at least four of the 64 bits */
static void sort_part(struct timed *entries, size_t count, struct timed *spare)
{
    struct digit digit;
    if (count <= FEW_ENTRIES) {
        sort_few(entries, count);
        return;
    }
    if (!choose_digit(entries, count, &digit))
        return;
    size_t ends[(1U << MOST_DIGIT_BITS) + 1]; /* starts, until the entries are placed */
    memset(ends, 0, (digit.values + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[digit_of(digit, entries[i].time) + 1]++;
    for (size_t value = 1; value < digit.values; value++)
        ends[value] += ends[value - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[digit_of(digit, entries[i].time)]++] = entries[i];
    for (size_t value = 0, start = 0; value < digit.values; start = ends[value++])
        if (ends[value] - start > 1)
            sort_part(spare + start, ends[value] - start, entries);
    memcpy(entries, spare, count * sizeof *entries);
}

void sort_by_time(struct timed_list *list)
{
    const size_t count = list->entries.count;
    struct timed *spare = count > FEW_ENTRIES ? memory_resize(NULL, count, sizeof *spare) : NULL;
    sort_part(list->entries.items, count, spare);
    free(spare);
}
