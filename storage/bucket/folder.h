/* The disk interface on a bucket, for small files that every node shares. A file appears whole when
 * it is synced, and replaces any other of its name. It has no `rename` or `free_bytes`. */
#pragma once

#include "storage/bucket/s3.h"

/* Takes `s3`. */
struct disk *bucket_disk_open(struct s3 *s3);
