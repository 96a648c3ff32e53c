/* Moves the times that Perfetto takes as they are, and so would leave behind when a merge moves a
 * machine. */
#pragma once

#include "protocol/base/buffer.h"

/* Returns `body` itself if it has no such times, and otherwise the contents of `storage`. */
struct bytes retime_body(struct bytes body, int64_t shift_ns, struct buffer *storage);
/* The same for the events of an imported ftrace bundle, none of which is compact. */
struct bytes retime_ftrace(struct bytes body, int64_t shift_ns, struct buffer *storage);
