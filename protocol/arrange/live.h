/* Imported JSON for a reader that cannot wait to arrange it: the live tail. */
#pragma once

#include "protocol/events/moment.h"

/* Gives a complete event its duration in the legacy form, in whole microseconds. Returns false for
 * a record that means nothing to Perfetto unless it is arranged. `storage` may get the new body. */
bool live_record(struct record *record, struct buffer *storage);
