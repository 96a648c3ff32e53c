/* Allocation and typed growable arrays. Every size that a peer controls has a limit, so running
 * out of memory is not a state to recover from: these abort instead of returning NULL. */
#pragma once

#include "protocol/base/bytes.h"

#include <stdlib.h>

#define RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))

RETURNS_MEMORY void *memory_zeroed(size_t count, size_t size);
RETURNS_MEMORY void *memory_resize(void *memory, size_t count, size_t size);
/* Returns `pointer`, the result of a library's constructor, or aborts if it is NULL. */
RETURNS_MEMORY void *memory_require(void *pointer);
/* A copy with a terminating zero. */
RETURNS_MEMORY char *string_copy(struct bytes text);

/* For a constant size on the per-packet path, where memset() would become an instruction that
 * takes longer to start than these stores take to finish. */
ALWAYS_INLINE void memory_clear(void *memory, size_t size)
{
#pragma GCC unroll 16
    for (size_t at = 0; at < size; at += 32)
        memset((uint8_t *)memory + at, 0, MIN(size - at, 32));
}

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))

/* A zeroed array is empty. Pointers into it last until it next grows. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

#define ARRAY_PUSH(array, ...)                                                                     \
    do {                                                                                           \
        if ((array).count == (array).capacity) {                                                   \
            (array).capacity = 2 * (array).capacity + 2;                                           \
            (array).items = memory_resize((array).items, (array).capacity,                         \
                                          sizeof(__typeof__(*(array).items)));                     \
        }                                                                                          \
        (array).items[(array).count] = (__VA_ARGS__);                                              \
        (array).count++;                                                                           \
    } while (0)

#define ARRAY_LAST(array) ((array).items[(array).count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared */
#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array).items) *item = (array).items;                                         \
         (array).count > 0 && item < (array).items + (array).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

#define ARRAY_SORT(array, compare)                                                                 \
    do {                                                                                           \
        if ((array).count > 1)                                                                     \
            qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare);      \
    } while (0)

#define ARRAY_FREE(array)                                                                          \
    do {                                                                                           \
        free((array).items);                                                                       \
        memset(&(array), 0, sizeof(array));                                                        \
    } while (0)

/* For qsort comparators: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
