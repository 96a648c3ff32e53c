#include "protocol/import/json/numbers.h"

#include "protocol/base/memory.h"

#include <ctype.h>
#include <strings.h>

#define EXACT_DIGITS 15 /* that a double always holds */
#define LARGEST_EXPONENT 1000000000

struct decimal {
    bool is_negative;
    struct bytes whole;
    struct bytes fraction;
    int64_t exponent;
};

static inline bool take(struct bytes *text, uint8_t byte)
{
    return text->size > 0 && text->data[0] == byte && bytes_take(text, 1).size > 0;
}

/* Returns whether it is a minus. */
static inline bool take_sign(struct bytes *text)
{
    return !take(text, '+') && take(text, '-');
}

static inline struct bytes take_digits(struct bytes *text)
{
    size_t count = 0;
    while (count < text->size && is_digit(text->data[count]))
        count++;
    return bytes_take(text, count);
}

static inline bool read_decimal(struct bytes text, struct decimal *decimal)
{
    decimal->is_negative = take_sign(&text);
    decimal->whole = take_digits(&text);
    decimal->fraction = take(&text, '.') ? take_digits(&text) : (struct bytes){0};
    decimal->exponent = 0;
    if (take(&text, 'e') || take(&text, 'E')) {
        const bool is_negative = take_sign(&text);
        const struct bytes digits = take_digits(&text);
        if (digits.size == 0)
            return false;
        for (size_t i = 0; i < digits.size; i++)
            decimal->exponent =
                MIN(decimal->exponent * 10 + digits.data[i] - '0', LARGEST_EXPONENT);
        decimal->exponent *= is_negative ? -1 : 1;
    }
    return text.size == 0 && decimal->whole.size + decimal->fraction.size > 0;
}

static bool is_word(struct bytes text, const char *word)
{
    return text.size == strlen(word) && strncasecmp((const char *)text.data, word, text.size) == 0;
}

bool number_is_valid(struct bytes text)
{
    struct decimal decimal;
    if (read_decimal(text, &decimal))
        return true;
    take_sign(&text);
    return is_word(text, "nan") || is_word(text, "inf") || is_word(text, "infinity");
}

bool number_is_standard(struct bytes text)
{
    take(&text, '-');
    const struct bytes whole = take_digits(&text);
    return whole.size > 0 && (whole.size == 1 || whole.data[0] != '0') &&
           (!take(&text, '.') || take_digits(&text).size > 0);
}

static inline bool append_digit(uint64_t *value, unsigned digit)
{
    return !__builtin_mul_overflow(*value, 10, value) &&
           !__builtin_add_overflow(*value, digit, value);
}

/* Counting from the first, with zeroes after the last. */
static inline unsigned digit_at(const struct decimal *decimal, size_t index)
{
    if (index < decimal->whole.size)
        return decimal->whole.data[index] - (unsigned)'0';
    index -= decimal->whole.size;
    return index < decimal->fraction.size ? decimal->fraction.data[index] - (unsigned)'0' : 0;
}

static inline bool scale(const struct decimal *decimal, int64_t power, int64_t *value)
{
    const size_t digits = decimal->whole.size + decimal->fraction.size;
    const int64_t point = (int64_t)decimal->whole.size + power;
    uint64_t magnitude = 0;
    for (size_t i = 0; (int64_t)i < point && (i < digits || magnitude != 0); i++)
        if (!append_digit(&magnitude, digit_at(decimal, i)))
            return false;
    if (magnitude >= INT64_MAX)
        return false;
    magnitude += point >= 0 && digit_at(decimal, (size_t)point) >= 5;
    *value = decimal->is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

/* Of one to eight digits. Each step joins every two neighbours with one multiplication. */
ALWAYS_INLINE bool read_eight_digits(struct bytes text, uint64_t *value)
{
    const unsigned padding = 8 * (8 - (unsigned)text.size);
    uint64_t word =
        word_of_short(text) << padding | ((EVERY_BYTE * '0') & ~(UINT64_MAX << padding));
    const bool are_digits = word_bytes_not_digits(word) == 0;
    word = (word & 0x0f0f0f0f0f0f0f0f) * (10 << 8 | 1) >> 8;
    word = (word & 0x00ff00ff00ff00ff) * (100 << 16 | 1) >> 16;
    *value = (word & 0x0000ffff0000ffff) * (UINT64_C(10000) << 32 | 1) >> 32;
    return are_digits;
}

/* Fails unless the text is one to sixteen digits. */
ALWAYS_INLINE bool read_few_digits(struct bytes text, uint64_t *value)
{
    if (text.size <= 8)
        return text.size > 0 && read_eight_digits(text, value);
    uint64_t high = 0;
    if (text.size > 16 || !read_eight_digits((struct bytes){text.data, text.size - 8}, &high) ||
        !read_eight_digits((struct bytes){text.data + text.size - 8, 8}, value))
        return false;
    *value += high * 100000000;
    return true;
}

/* Most times are short, with no sign, no exponent and nothing to round. */
static inline bool scale_plain(struct bytes text, int power, int64_t *value)
{
    static const uint64_t powers[] = {1, 10, 100, 1000};
    if ((size_t)power >= COUNT_OF(powers))
        return false;
    size_t decimals = MIN((size_t)power, text.size > 0 ? text.size - 1 : 0);
    while (decimals > 0 && text.data[text.size - decimals - 1] != '.')
        decimals--;
    const struct bytes whole = {text.data, text.size - decimals - (decimals > 0)};
    uint64_t units = 0;
    uint64_t fraction = 0;
    if (!read_few_digits(whole, &units) ||
        (decimals > 0 &&
         !read_eight_digits((struct bytes){whole.data + whole.size + 1, decimals}, &fraction)))
        return false;
    const uint64_t scaled = units * powers[power] + fraction * powers[(size_t)power - decimals];
    *value = (int64_t)scaled;
    return scaled < INT64_MAX;
}

bool number_scaled(struct bytes text, int power, int64_t *value)
{
    struct decimal decimal;
    return scale_plain(text, power, value) ||
           (read_decimal(text, &decimal) && scale(&decimal, decimal.exponent + power, value));
}

/* The quotient of two exact doubles is correctly rounded, and far quicker than strtod(). */
bool number_real(struct bytes text, double *value)
{
    static const double powers[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    struct decimal decimal;
    int64_t digits = 0;
    if (read_decimal(text, &decimal) && decimal.exponent == 0 &&
        decimal.whole.size + decimal.fraction.size <= EXACT_DIGITS &&
        scale(&decimal, (int64_t)decimal.fraction.size, &digits)) {
        *value = (double)llabs(digits) / powers[decimal.fraction.size];
        *value = decimal.is_negative ? -*value : *value;
        return true;
    }
    if (!number_is_valid(text))
        return false;
    char *terminated = string_copy(text);
    *value = strtod(terminated, NULL);
    free(terminated);
    return true;
}

bool number_unsigned(struct bytes text, uint64_t *value)
{
    if (text.size <= 16)
        return read_few_digits(text, value);
    uint64_t sum = 0;
    size_t count = 0;
    while (count < text.size && is_digit(text.data[count]) &&
           append_digit(&sum, text.data[count] - (unsigned)'0'))
        count++;
    *value = sum;
    return count == text.size;
}

bool number_hexadecimal(struct bytes text, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t digit = text.data[i];
        if (!isxdigit(digit) || *value >> 60 != 0)
            return false;
        *value =
            *value << 4 | (uint64_t)(is_digit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
    }
    return text.size > 0;
}
