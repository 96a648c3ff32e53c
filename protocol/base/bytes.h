/* A borrowed run of bytes. It owns nothing and lasts as long as what it points into. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static inline struct bytes bytes_between(const uint8_t *begin, const uint8_t *end)
{
    return (struct bytes){begin, (size_t)(end - begin)};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return bytes.size >= prefix.size &&
           bytes_equal((struct bytes){bytes.data, prefix.size}, prefix);
}

/* Removes up to `size` bytes from the front and returns them. */
static inline struct bytes bytes_take(struct bytes *bytes, size_t size)
{
    const struct bytes front = {bytes->data, MIN(size, bytes->size)};
    if (front.size > 0) {
        bytes->data += front.size;
        bytes->size -= front.size;
    }
    return front;
}

/* Removes and returns what precedes the first `separator`, or everything if there is none. */
static inline struct bytes bytes_split(struct bytes *bytes, char separator)
{
    const uint8_t *found = bytes->size > 0 ? memchr(bytes->data, separator, bytes->size) : NULL;
    const struct bytes front = bytes_take(bytes, found ? (size_t)(found - bytes->data) : SIZE_MAX);
    bytes_take(bytes, 1);
    return front;
}

ALWAYS_INLINE void copy_ends(uint8_t *to, struct bytes from, size_t end_size)
{
    memcpy(to, from.data, end_size);
    memcpy(to + from.size - end_size, from.data + from.size - end_size, end_size);
}

/* Returns the end of the copy. Most runs are so short that a call to memcpy() would cost more than
 * the copying, so these are two moves that overlap. */
ALWAYS_INLINE uint8_t *bytes_copy(uint8_t *to, struct bytes from)
{
    const size_t size = from.size;
    if (size < 4) {
        if (size > 0) {
            to[0] = from.data[0];
            to[size / 2] = from.data[size / 2];
            to[size - 1] = from.data[size - 1];
        }
    } else if (size < 8) {
        copy_ends(to, from, 4);
    } else if (size < 16) {
        copy_ends(to, from, 8);
    } else if (size <= 32) {
        copy_ends(to, from, 16);
    } else if (size <= 64) {
        copy_ends(to, from, 32);
    } else {
        memcpy(to, from.data, size);
    }
    return to + size;
}

/* For looking at eight bytes at once, as a little-endian word. The lowest bit of a result that is
 * set lies in the first byte that passes the test. */
#define EVERY_BYTE UINT64_C(0x0101010101010101)

static inline uint64_t word_bytes_below(uint64_t word, uint8_t limit)
{
    return (word - EVERY_BYTE * limit) & ~word & EVERY_BYTE << 7;
}

static inline uint64_t word_bytes_equal(uint64_t word, uint8_t byte)
{
    return word_bytes_below(word ^ EVERY_BYTE * byte, 1);
}

static inline uint64_t word_bytes_not_digits(uint64_t word)
{
    const uint64_t values = word ^ EVERY_BYTE * '0';
    return (values | (values + EVERY_BYTE * (0x80 - 10))) & EVERY_BYTE << 7;
}

static inline uint64_t word_load(const uint8_t *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

/* Up to eight bytes, with zeroes after them. */
static inline uint64_t word_of_short(struct bytes bytes)
{
    const size_t size = bytes.size;
    if (size >= 4) {
        uint32_t ends[2];
        memcpy(&ends[0], bytes.data, 4);
        memcpy(&ends[1], bytes.data + size - 4, 4);
        return le32toh(ends[0]) | (uint64_t)le32toh(ends[1]) << 8 * (size - 4);
    }
    if (size == 0)
        return 0;
    return bytes.data[0] | (uint64_t)bytes.data[size / 2] << 8 * (size / 2) |
           (uint64_t)bytes.data[size - 1] << 8 * (size - 1);
}

/* Times come from devices, so arithmetic on them must be defined for every value. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_sub(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_mul(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum = 0;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

static inline int64_t saturating_sub(int64_t a, int64_t b)
{
    int64_t difference = 0;
    return __builtin_sub_overflow(a, b, &difference) ? (b > 0 ? INT64_MIN : INT64_MAX) : difference;
}

static inline int64_t saturating_mul(int64_t a, int64_t b)
{
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? ((a < 0) != (b < 0) ? INT64_MIN : INT64_MAX)
                                                  : product;
}
