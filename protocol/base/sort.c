/* A radix sort, from the lowest digit up, of each time's distance from the earliest. */
#include "protocol/base/sort.h"

#define MOST_DIGIT_BITS 11U

struct digit {
    int64_t earliest;
    unsigned shift;
    unsigned bits;
};

static inline size_t digit_of(struct digit digit, int64_t time)
{
    return (uint64_t)wrapping_sub(time, digit.earliest) >> digit.shift & ((1U << digit.bits) - 1);
}

static void sort_by_digit(const struct timed *from, size_t count, struct digit digit,
                          struct timed *to)
{
    size_t places[1U << MOST_DIGIT_BITS];
    memset(places, 0, sizeof *places << digit.bits);
    for (size_t i = 0; i < count; i++)
        places[digit_of(digit, from[i].time)]++;
    for (size_t value = 0, place = 0; value < 1U << digit.bits; value++) {
        const size_t uses = places[value];
        places[value] = place;
        place += uses;
    }
    for (size_t i = 0; i < count; i++)
        to[places[digit_of(digit, from[i].time)]++] = from[i];
}

static unsigned bit_width(uint64_t value)
{
    return 64 - (unsigned)__builtin_clzll(value);
}

void sort_by_time(struct timed_list *list)
{
    const size_t count = list->entries.count;
    int64_t earliest = INT64_MAX;
    int64_t latest = INT64_MIN;
    bool is_sorted = true;
    ARRAY_EACH (entry, list->entries) {
        is_sorted &= entry->time >= latest;
        earliest = MIN(earliest, entry->time);
        latest = MAX(latest, entry->time);
    }
    if (is_sorted)
        return;
    const unsigned width = bit_width((uint64_t)wrapping_sub(latest, earliest));
    struct digit digit = {.earliest = earliest, .bits = MIN(bit_width(count), MOST_DIGIT_BITS)};
    struct timed *spare = memory_resize(NULL, count, sizeof *spare);
    for (; digit.shift < width; digit.shift += digit.bits) {
        struct timed *sorted = spare;
        sort_by_digit(list->entries.items, count, digit, sorted);
        spare = list->entries.items;
        list->entries.items = sorted;
    }
    list->entries.capacity = count;
    free(spare);
}
