/* Sharing a folder of small files that are only ever added, such as tokens. Each node works on its
 * own copy, so it goes on with what it has while the bucket is down. */
#pragma once

#include "storage/bucket/s3.h"

/* Copies the files that either side lacks, or has only the start of, to the other. With nothing to
 * copy it makes one request. The first call ties the folder to the store, and a call with another
 * fails with ERROR_CONFLICT. */
bool mirror_folder(struct disk *disk, struct s3 *s3, const char *folder, struct error *error);
