/* What Perfetto makes of the slices and flows of a download that was made with intern=0. It fails
 * the test if time goes back. */
#pragma once

#include "tests/support/scope.h"

struct view {
    /* In order of their begins: "NAME BEGIN+DURATION in PARENT", or "on TRACK" for an outermost one
     * on a named track. Times are in microseconds, and an open slice's duration is "?". */
    const char *slices;
    const char *links;   /* "NAME>NAME" */
    const char *samples; /* "TIME TID ROOT/LEAF" */
    const char *runs;    /* "TIME CPU TID": who gets a CPU */
};

struct view view_of(struct bytes download);
