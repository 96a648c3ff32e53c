#include "protocol/base/memory.h"

#include <stdio.h>

void *memory_require(void *pointer)
{
    if (!pointer) {
        (void)fputs("tracewell: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *memory_zeroed(size_t count, size_t size)
{
    return memory_require(calloc(MAX(count, 1), size));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return memory_require(reallocarray(memory, MAX(count, 1), size));
}

char *string_copy(struct bytes text)
{
    char *copy = memory_zeroed(text.size + 1, 1);
    if (text.size > 0)
        memcpy(copy, text.data, text.size);
    return copy;
}
