/* Keeps the slices of one track from spoiling each other.
 *
 * Perfetto's format has no slice with a duration in nanoseconds, only begins and ends, which pair
 * up by time and then by arrival. So a complete slice can go on its own track only if it nests
 * there as things stand. Any other goes on a lane beside it. Zeroed, a track is empty. */
#pragma once

#include "protocol/base/memory.h"

struct extent {
    int64_t start;
    int64_t end;
};

struct lanes {
    ARRAY(int64_t) open;       /* when the open slices began */
    ARRAY(struct extent) past; /* the ended slices that no other ended one holds, in order */
    ARRAY(int64_t) busy_until; /* for each lane from 1 */
    uint64_t spilled;
};

void lanes_begin(struct lanes *lanes, int64_t time);
/* Returns false if no slice is open. */
bool lanes_end(struct lanes *lanes, int64_t time);
/* Returns the lane for a complete slice, where 0 is the track itself. Slices that begin or end on
 * the track later do so at `now` or after. */
uint64_t lanes_place(struct lanes *lanes, struct extent slice, int64_t now);
void lanes_free(struct lanes *lanes);
