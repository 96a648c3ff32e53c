/* A block's summary lets a window skip the block.
 *
 * STREAM_SUMMARY holds what the block leaves behind, as records: begins and ends that it does not
 * pair, and the last of each value. Replaying those has the same effect as replaying the block.
 * STREAM_EXTENTS holds, for each key that had anything left out, the times of its first and last
 * marks. Between them the summary does not stand in for the block, apart from
 * pauses, which divide an extent into several rows. */
#pragma once

#include "protocol/base/map.h"
#include "storage/block/block.h"

struct summary;

struct summary *summary_new(void);
/* Takes a block's STREAM_EVENTS in order, and its STREAM_BUNDLES. */
void summary_add(struct summary *summary, const struct record *record);
/* Gives `sink` the rows, and frees the summary. */
void summary_finish(struct summary *summary, struct page_sink *sink);

/* The key of a row of STREAM_EXTENTS. For a track, `name` gets the fields that name its first event
 * in the block, which is of the row's interval. */
struct map_key extent_key(const struct record *extent, struct bytes *name);
