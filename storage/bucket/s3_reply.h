/* The XML that S3 replies with: an error, or a page of a listing. */
#pragma once

#include "storage/disk/disk.h"

struct s3_reply {
    bool is_error;
    struct buffer code;
    struct buffer message;

    bool is_listing; /* and whole */
    struct disk_listing page;
    struct buffer next_token; /* empty on the last page */
};

/* Names lose their first `prefix_size` bytes, and those too long to be ours are left out. Anything
 * that is not one of the two documents leaves both flags unset. */
struct s3_reply s3_reply_parse(struct bytes xml, size_t prefix_size);
void s3_reply_free(struct s3_reply *reply);
