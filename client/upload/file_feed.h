/* A feed from a regular file, plain, gzip or zstd. It needs no spool, since the file can be read
 * again. Any thread may call these functions. */
#pragma once

#include "client/upload/feed.h"

#include <sys/stat.h>

enum file_state {
    FILE_FIXED,     /* it must stay as it was when the feed was made */
    FILE_GROWING,   /* its end is only the end so far */
    FILE_GROWN,     /* it was growing, and its writer has finished */
    FILE_ABANDONED, /* it is growing still, but the upload stops at its present end */
};

/* Takes `file`, which `identity` describes. */
struct feed *file_feed_new(int file, const struct stat *identity, enum file_state state);
void file_feed_free(struct feed *feed);
void file_feed_set_state(struct feed *feed, enum file_state state);
/* How much of the file was read, for showing progress. */
uint64_t file_feed_position(const struct feed *feed);
