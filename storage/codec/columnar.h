/* The columnar form of a page: small and quick to decode, but slow to make. Any thread may call. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/limits.h"

/* Encoding takes many times the rows' size in memory. */
#define COLUMNAR_MAX_BYTES (8 * MIB)

/* Appends the page for any `rows` of 1 to COLUMNAR_MAX_BYTES bytes. It tells patterns apart by
 * their hashes, so the caller must check that the page decodes to `rows` before relying on it. */
void columnar_encode(struct bytes rows, struct buffer *out);
/* Replaces `rows`. Fails unless `page`, which may be any bytes, gives exactly `plain_size`. */
bool columnar_decode(struct bytes page, size_t plain_size, struct buffer *rows);
