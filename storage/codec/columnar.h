/* The columnar form of a page: small and quick to decode, but slow to make. Any thread may call. */
#pragma once

#include "protocol/base/limits.h"
#include "storage/codec/draft.h"

/* Encoding takes many times the rows' size in memory. */
#define COLUMNAR_MAX_BYTES (12 * MIB)
/* Ways to encode, which differ only in the size of the page. */
enum columnar_style {
    STYLE_EVENTS,    /* many small messages, which is the usual case */
    STYLE_TABLES,    /* lists that come again and again with a few changes */
    STYLE_SNAPSHOTS, /* a few large messages that are nearly equal */
    STYLE_COUNT
};

/* Lays out the page for any `rows` of 1 to COLUMNAR_MAX_BYTES bytes. It tells patterns apart by
 * their hashes, so the caller must check that the page decodes to `rows` before relying on it. */
struct draft columnar_draft(struct bytes rows, enum columnar_style style);
/* Appends the page, at a zstd level. */
void columnar_write(const struct draft *draft, int level, struct buffer *out);
/* Replaces `rows`. Fails unless `page`, which may be any bytes, gives exactly `plain_size`. */
bool columnar_decode(struct bytes page, size_t plain_size, struct buffer *rows);
