/* Sizes, durations and times, rounded for people to read. */
#pragma once

#include "protocol/base/timespec.h"

struct short_text {
    char text[48];
};

/* A duration that may have a sign. */
bool parse_offset(const char *text, int64_t *ns);

struct short_text format_size(uint64_t bytes);
struct short_text format_duration(int64_t ns);
/* A Unix time in local time, with up to nine `digits` of the second's fraction. */
struct short_text format_time(int64_t unix_ns, bool has_date, int digits);
