/* A download's way to the disk, such that what was cut off is never left looking whole. */
#pragma once

#include "client/command/api.h"

struct output {
    uint64_t limit_bytes; /* the download fails with ERROR_LIMIT past this, unless it is 0 */
    uint64_t bytes;       /* how many were written */
};

/* `path` is NULL for standard output. A regular file is written under another name and renamed
 * once it is whole, so that a failure leaves what was there before. */
bool output_download(struct output *output, struct api *api, struct buffer *target,
                     const char *path, struct error *error);
