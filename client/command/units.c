#include "client/command/units.h"

#include "protocol/base/limits.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit sizes[] = {
    {"B", 1}, {"kB", 1000}, {"MB", 1000000}, {"GB", 1000000000}, {"TB", 1000000000000}, {0},
};

static const struct unit durations[] = {
    {"ns", 1},
    {"us", NS_PER_US},
    {"ms", NS_PER_MS},
    {"s", NS_PER_S},
    {"min", 60 * NS_PER_S},
    {"h", 3600 * NS_PER_S},
    {"d", 86400 * NS_PER_S},
    {0},
};

bool parse_offset(const char *text, int64_t *ns)
{
    struct bytes rest = bytes_of(text);
    bytes_take(&rest, text[0] == '-' || text[0] == '+');
    if (!parse_duration(rest, ns))
        return false;
    *ns = text[0] == '-' ? -*ns : *ns;
    return true;
}

static struct short_text format(double value, const struct unit *unit)
{
    while (unit[1].name && fabs(value) >= (double)unit[1].factor)
        unit++;
    const double scaled = value / (double)unit->factor;
    const int decimals = unit->factor == 1 || fabs(scaled) >= 100 ? 0 : fabs(scaled) >= 10 ? 1 : 2;
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, unit->name);
    return result;
}

struct short_text format_size(uint64_t bytes)
{
    return format((double)bytes, sizes);
}

struct short_text format_duration(int64_t ns)
{
    return format((double)ns, durations);
}

struct short_text format_time(int64_t unix_ns, bool has_date, int digits)
{
    const int64_t fraction = (unix_ns % NS_PER_S + NS_PER_S) % NS_PER_S;
    const time_t seconds = unix_ns / NS_PER_S - (unix_ns % NS_PER_S < 0);
    struct tm local = {0};
    localtime_r(&seconds, &local);
    struct short_text result;
    const size_t size =
        strftime(result.text, sizeof result.text, has_date ? "%F %T" : "%T", &local);
    snprintf(result.text + size, sizeof result.text - size, ".%09d", (int)fraction);
    result.text[size + (digits > 0 ? (size_t)digits + 1 : 0)] = '\0';
    return result;
}
