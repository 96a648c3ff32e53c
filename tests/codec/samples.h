/* Rows and pages for the codec's tests. What these return lasts until the test ends. */
#pragma once

#include "storage/codec/columnar.h"
#include "tests/support/random.h"

/* Threads that count microseconds, each at its own phase, and record their thread time. */
struct bytes sample_track_events(struct random *random, size_t count);
/* ftrace bundles of 40 events with padded lengths, timed by a counter of 19.2 MHz. */
struct bytes sample_bundles(struct random *random, size_t count);
/* Rows of every kind, with extreme numbers, overlong varints, deep nesting and noise. */
struct bytes sample_oddities(struct random *random, size_t count);

/* Appends a columnar page, whether or not that pays. */
void columnar_encode(struct bytes rows, enum columnar_style style, struct buffer *out);

/* All that a columnar page's frames hold, and a page of one frame that holds `contents`. */
struct bytes page_contents(struct bytes page);
struct bytes page_holding(struct bytes contents);
