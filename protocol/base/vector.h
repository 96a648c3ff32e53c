/* Sixteen bytes at once. The compiler makes these of whatever instructions the processor has. A
 * comparison gives 0xff in each byte where it holds. */
#pragma once

#include "protocol/base/bytes.h"

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef int8_t signed_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

static inline byte_vector vector_load(const uint8_t *at)
{
    byte_vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

static inline bool vector_is_zero(byte_vector bytes)
{
    const word_vector words = (word_vector)bytes;
    return (words[0] | words[1]) == 0;
}

/* The position of the first byte that is not zero, of which there must be one. */
static inline size_t vector_first(byte_vector bytes)
{
    const word_vector words = (word_vector)bytes;
    return words[0] != 0 ? (unsigned)__builtin_ctzll(le64toh(words[0])) / 8
                         : 8 + (unsigned)__builtin_ctzll(le64toh(words[1])) / 8;
}
