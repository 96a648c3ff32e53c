/* Sizes, durations and times, as people write and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct short_text {
    char text[48];
};

/* Such as "200MB" or "1.5GiB". Both need a unit, and neither rounds a whole number. */
bool parse_size(const char *text, int64_t *bytes);
/* Such as "60s", "-2.5ms" or "1h". */
bool parse_duration(const char *text, int64_t *ns);

struct short_text format_size(uint64_t bytes);
struct short_text format_duration(int64_t ns);
/* A Unix time in local time, with up to nine `digits` of the second's fraction. */
struct short_text format_time(int64_t unix_ns, bool has_date, int digits);
