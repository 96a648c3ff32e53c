/* Rewrites a track event with its names, categories and annotations spelled out. Only the tables
 * whose inline form Perfetto reads identically are touched. */
#pragma once

#include "protocol/events/interval.h"

/* Appends the body of a RECORD_TRACK_EVENT. */
void inline_names(struct bytes body, const struct interval *interval, struct buffer *out);
