/* Android's trace markers, which are text in ftrace print events: "B|pid|name", "E", and so on. */
#pragma once

#include "protocol/base/bytes.h"

struct atrace {
    char phase; /* B and E; S and F, or G and H on a named track; I, or N on a named track; C */
    bool has_pid;
    int64_t pid;
    struct bytes track;
    struct bytes name;
    struct bytes value; /* a counter's value, or the cookie of an asynchronous slice */
};

/* Returns false for text that is not a marker. */
bool atrace_parse(struct bytes text, struct atrace *marker);
