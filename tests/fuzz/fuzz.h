/* A fuzz target is one file in targets/ that defines these two functions. ctest runs it on its
 * seeds and on a few changes to them, and tests/fuzz/run puts it under libFuzzer. Both may use the
 * helpers in tests/support, whose results last until the function returns. */
#pragma once

#include "tests/support/trace.h"

#include <assert.h>

/* Calls `add` with each of a few generated inputs that reach deep into the parser. */
void fuzz_seeds(void (*add)(struct bytes seed));
/* Must survive any input, and assert() what has to hold for all of them. */
void fuzz_one(struct bytes input);

/* Takes a byte off the front of the input, to choose between ways of using the rest. */
static inline uint8_t fuzz_choice(struct bytes *input)
{
    return input->size > 0 ? bytes_take(input, 1).data[0] : 0;
}
