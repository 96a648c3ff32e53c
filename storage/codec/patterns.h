/* The encoder's second step: groups pieces that are alike, and decides which of their tokens are
 * literal and which are holes. */
#pragma once

#include "storage/codec/tokens.h"

struct hole {
    uint32_t position; /* of its token in a piece */
    uint32_t column;   /* the rest are for the next step */
    uint32_t history;
    uint64_t last;
};

struct pattern {
    const struct piece *example;
    uint32_t uses; /* all in one lane */
    uint32_t first_hole;
    uint32_t end_hole;
    uint32_t number; /* for the caller, who chooses their order */
};

struct patterns {
    ARRAY(struct pattern) patterns;
    ARRAY(struct hole) holes;
};

enum grouping {
    BY_VALUES, /* what a pattern's pieces have in common is literal, even a length */
    /* Each structure is one pattern, and all lengths are left to the decoder. Large patterns that
     * are nearly alike then compress better, but take longer to read. */
    BY_STRUCTURE
};

/* Sets the `pattern` of every piece. The result points into `tokens`. */
struct patterns patterns_find(struct tokens *tokens, enum grouping grouping);
void patterns_free(struct patterns *patterns);
