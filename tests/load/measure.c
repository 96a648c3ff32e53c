#include "tests/load/measure.h"

#include "protocol/base/text.h"

#include <stdio.h>
#include <time.h>

int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int compare_ns(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double percentile_ms(const struct samples *sorted, size_t percent)
{
    const size_t at = (sorted->ns.count - 1) * percent / 100;
    return (double)sorted->ns.items[at] / NS_PER_MS;
}

void print_samples(const char *title, struct samples *samples)
{
    ARRAY_SORT(samples->ns, compare_ns);
    printf("%s: median %.1f ms, 99th percentile %.1f ms, worst %.1f ms, of %zu\n", title,
           percentile_ms(samples, 50), percentile_ms(samples, 99), percentile_ms(samples, 100),
           samples->ns.count);
    ARRAY_FREE(samples->ns);
}

size_t argument_or(int argc, char **argv, int position, size_t usual)
{
    int64_t value = (int64_t)usual;
    if (position < argc && (!text_parse_signed(bytes_of(argv[position]), &value) || value < 1))
        STOP("\"%s\" is not a positive number", argv[position]);
    return (size_t)value;
}
