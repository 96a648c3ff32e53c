/* Clocks and percentiles for the benchmarks. */
#pragma once

#include "protocol/base/limits.h"
#include "tests/support/scope.h"

struct samples {
    ARRAY(int64_t) ns;
};

int64_t now_ns(void);
/* Prints the median, the 99th percentile and the worst, and frees the samples. */
void print_samples(const char *title, struct samples *samples);
/* A positive argument of the program, or `usual` if it has too few. */
size_t argument_or(int argc, char **argv, int position, size_t usual);
