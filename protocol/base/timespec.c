#include "protocol/base/timespec.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#define NS_PER_HOUR (3600 * NS_PER_S)

/* A table ends with no name. Its first units, down to a scale of 1, are the ones we write. */
struct unit {
    const char *name;
    int64_t scale;
};

static const struct unit duration_units[] = {
    {"d", 24 * NS_PER_HOUR},
    {"h", NS_PER_HOUR},
    {"m", 60 * NS_PER_S},
    {"s", NS_PER_S},
    {"ms", NS_PER_MS},
    {"us", NS_PER_US},
    {"ns", 1},
    {"min", 60 * NS_PER_S},
    {"w", NS_PER_HOUR * 24 * 7},
    {NULL, 0},
};

static const struct unit size_units[] = {
    {"TiB", INT64_C(1) << 40},
    {"GiB", 1 << 30},
    {"MiB", 1 << 20},
    {"KiB", 1 << 10},
    {"B", 1},
    {"", 1},
    {"T", INT64_C(1) << 40},
    {"G", 1 << 30},
    {"M", 1 << 20},
    {"K", 1 << 10},
    {"TB", INT64_C(1000000000000)},
    {"GB", 1000000000},
    {"MB", 1000000},
    {"kB", 1000},
    {NULL, 0},
};

static struct bytes take_digits(struct bytes *text)
{
    size_t count = 0;
    while (count < text->size && isdigit(text->data[count]))
        count++;
    return bytes_take(text, count);
}

/* Removes the first character if it is one of `choices`, and returns it; or else 0. */
static int take_one_of(struct bytes *text, const char *choices)
{
    const bool is_there = text->size > 0 && text->data[0] != 0 && strchr(choices, text->data[0]);
    return is_there ? bytes_take(text, 1).data[0] : 0;
}

/* The digits after a decimal point, times `scale`, with no rounding through floating point. */
static int64_t scale_fraction(struct bytes digits, int64_t scale)
{
    int64_t value = 0;
    while (digits.size > 0)
        value = (value + (digits.data[--digits.size] - '0') * scale) / 10;
    return value;
}

static bool parse_quantity(struct bytes text, const struct unit *units, int64_t *value)
{
    const struct bytes whole = take_digits(&text);
    const struct bytes fraction = take_one_of(&text, ".") ? take_digits(&text) : BYTES("");
    *value = 0;
    if (whole.size > 0 ? !text_parse_signed(whole, value) : fraction.size == 0)
        return false;
    for (const struct unit *unit = units; unit->name; unit++)
        if (strlen(unit->name) == text.size &&
            strncasecmp(unit->name, (const char *)text.data, text.size) == 0)
            return !__builtin_mul_overflow(*value, unit->scale, value) &&
                   !__builtin_add_overflow(*value, scale_fraction(fraction, unit->scale), value);
    return false;
}

bool parse_duration(struct bytes text, int64_t *ns)
{
    return parse_quantity(bytes_equal(text, BYTES("0")) ? BYTES("0s") : text, duration_units, ns);
}

bool parse_size(struct bytes text, int64_t *bytes)
{
    return parse_quantity(text, size_units, bytes);
}

static void append_quantity(struct buffer *out, const struct unit *unit, int64_t value)
{
    while (value % unit->scale != 0)
        unit++;
    text_append_signed(out, value / unit->scale);
    if (value != 0)
        buffer_append(out, bytes_of(unit->name));
}

void append_duration(struct buffer *out, int64_t ns)
{
    append_quantity(out, duration_units, ns);
}

void append_size(struct buffer *out, int64_t bytes)
{
    append_quantity(out, size_units, bytes);
}

/* Exactly `width` digits that are at most `most`, and then one of `separators` if it has any. */
static bool take_field(struct bytes *text, size_t width, int most, const char *separators,
                       int *field)
{
    const struct bytes digits = take_digits(text);
    int64_t value = 0;
    if (digits.size != width || !text_parse_signed(digits, &value) || value > most)
        return false;
    *field = (int)value;
    return !separators[0] || take_one_of(text, separators);
}

static bool take_calendar(struct bytes *text, int64_t *seconds)
{
    struct tm date = {0};
    int second = 0;
    if (!take_field(text, 4, 9999, "-", &date.tm_year) ||
        !take_field(text, 2, 12, "-", &date.tm_mon) ||
        !take_field(text, 2, 31, "Tt ", &date.tm_mday) ||
        !take_field(text, 2, 23, ":", &date.tm_hour) ||
        !take_field(text, 2, 59, ":", &date.tm_min) || !take_field(text, 2, 60, "", &second))
        return false;
    date.tm_year -= 1900;
    const int month = --date.tm_mon;
    *seconds = (int64_t)timegm(&date) + second;
    return date.tm_mon == month; /* timegm() turns the 30th of February into March */
}

static bool take_zone(struct bytes *text, int *offset_seconds)
{
    const int sign = take_one_of(text, "Zz+ -");
    int hours = 0;
    int minutes = 0;
    if (toupper(sign) != 'Z' &&
        !(sign && take_field(text, 2, 23, ":", &hours) && take_field(text, 2, 59, "", &minutes)))
        return false;
    *offset_seconds = (sign == '-' ? -60 : 60) * (60 * hours + minutes);
    return true;
}

bool parse_wall_time(struct bytes text, int64_t *ns)
{
    int64_t seconds = 0;
    int offset_seconds = 0;
    if (!take_calendar(&text, &seconds))
        return false;
    const struct bytes fraction = take_one_of(&text, ".") ? take_digits(&text) : BYTES("0");
    return fraction.size > 0 && take_zone(&text, &offset_seconds) && text.size == 0 &&
           !__builtin_mul_overflow(seconds - offset_seconds, NS_PER_S, ns) &&
           !__builtin_add_overflow(*ns, scale_fraction(fraction, NS_PER_S), ns);
}
