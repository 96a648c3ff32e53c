#include "client/command/units.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define DIGITS "0123456789"

struct unit {
    const char *name;
    int64_t factor;
};

/* Those that are also written come first, in rising order. */
static const struct unit sizes[] = {
    {"B", 1},           {"kB", 1000},          {"MB", 1000000},
    {"GB", 1000000000}, {"TB", 1000000000000}, {"KiB", 1 << 10},
    {"MiB", 1 << 20},   {"GiB", 1 << 30},      {0},
};

static const struct unit durations[] = {
    {"ns", 1},
    {"us", NS_PER_US},
    {"ms", NS_PER_MS},
    {"s", NS_PER_S},
    {"min", 60 * NS_PER_S},
    {"h", 3600 * NS_PER_S},
    {"d", 86400 * NS_PER_S},
    {"m", 60 * NS_PER_S},
    {0},
};

static bool parse(const char *text, const struct unit *unit, int64_t *value)
{
    const bool is_negative = text[0] == '-';
    text += is_negative || text[0] == '+';
    const struct bytes whole = {(const uint8_t *)text, strspn(text, DIGITS)};
    const char *point = text + whole.size;
    const char *name = *point == '.' ? point + 1 + strspn(point + 1, DIGITS) : point;
    while (unit->name && strcasecmp(unit->name, name) != 0)
        unit++;
    if (!unit->name || !text_parse_signed(whole, value))
        return false;
    const int64_t fraction = name > point ? llround(strtod(point, NULL) * (double)unit->factor) : 0;
    if (__builtin_mul_overflow(*value, unit->factor, value) ||
        __builtin_add_overflow(*value, fraction, value))
        return false;
    *value = is_negative ? -*value : *value;
    return true;
}

bool parse_size(const char *text, int64_t *bytes)
{
    return parse(text, sizes, bytes);
}

/* "200M" may be meant as a size, so it is not taken for minutes. */
bool parse_duration(const char *text, int64_t *ns)
{
    return !strchr(text, 'M') && parse(text, durations, ns);
}

static struct short_text format(double value, const struct unit *unit)
{
    while (unit[1].factor > unit->factor && fabs(value) >= (double)unit[1].factor)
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
