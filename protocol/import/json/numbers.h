/* The values of JSON numbers. All of `text` must be the number, or the functions return false. */
#pragma once

#include "protocol/base/bytes.h"

static inline bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

/* A decimal such as "+1." or "-.5e3", or NaN, Inf or Infinity with any sign and letter case. */
bool number_is_valid(struct bytes text);
/* Whether a valid number is also spelled as the JSON standard requires. */
bool number_is_standard(struct bytes text);

/* A decimal times ten to the `power`, rounded to the nearest integer and never by way of a double.
 * Fails if that does not fit. */
bool number_scaled(struct bytes text, int power, int64_t *value);
bool number_real(struct bytes text, double *value);
/* Digits alone. On failure `value` means nothing. */
bool number_unsigned(struct bytes text, uint64_t *value);
bool number_hexadecimal(struct bytes text, uint64_t *value);
