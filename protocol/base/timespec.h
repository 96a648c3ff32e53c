/* Times, durations and sizes as people write them. Each parser must use all of its text, and fails
 * if the value does not fit. */
#pragma once

#include "protocol/base/buffer.h"

/* A decimal number and one of ns, us, ms, s, m, h, d or w, as in "2.5s"; or "0". */
bool parse_duration(struct bytes text, int64_t *ns);
/* A decimal number of bytes, perhaps with a unit: kB, MB, GB and TB are powers of 1000; KiB, MiB,
 * GiB and TiB, and K, M, G and T alone, are powers of 1024. Case does not matter. */
bool parse_size(struct bytes text, int64_t *bytes);
/* RFC 3339, to Unix time. A space may stand for the `+` of an offset, as a URL leaves it. */
bool parse_wall_time(struct bytes text, int64_t *ns);

/* Exactly, in the largest unit that allows it. */
void append_duration(struct buffer *out, int64_t ns);
void append_size(struct buffer *out, int64_t bytes);
