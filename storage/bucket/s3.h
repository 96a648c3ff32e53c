/* The four S3 requests that Tracewell makes. Keys are relative to the store's prefix. Any thread
 * may call, and each call waits for its reply.
 *
 * A request that the store throttles or fumbles is tried again a few times. What still fails has
 * ERROR_UNAVAILABLE, whatever the reason, or ERROR_NOT_FOUND if there is no such object. */
#pragma once

#include "storage/disk/disk.h"

struct s3;

/* Copied. Each but the first may be NULL or empty. */
struct s3_options {
    const char *url;              /* s3://BUCKET/PREFIX */
    const char *endpoint;         /* or else AWS_ENDPOINT_URL, or else Amazon's for the region */
    const char *region;           /* or else AWS_REGION, or else us-east-1 */
    const char *credentials_path; /* see s3_keys.h */
};

enum s3_verb {
    S3_PUT,
    S3_GET,
    S3_LIST,
    S3_DELETE,
    S3_VERB_COUNT
};

struct s3_totals {
    uint64_t requests[S3_VERB_COUNT]; /* every try counts */
    uint64_t failures;
    uint64_t sent_bytes; /* of objects, as is the next */
    uint64_t fetched_bytes;
};

/* What to store: `bytes`, or if `disk` is set, the first `bytes.size` of its file `name`. */
struct s3_body {
    struct bytes bytes;
    struct disk *disk;
    const char *name;
};

/* Makes no request. Fails with ERROR_BAD_REQUEST. */
struct s3 *s3_open(const struct s3_options *options, struct error *error);
void s3_close(struct s3 *s3);
/* Without a final slash. */
const char *s3_url(const struct s3 *s3);
/* Quick. */
struct s3_totals s3_totals(struct s3 *s3);

bool s3_put(struct s3 *s3, const char *key, const struct s3_body *body, struct error *error);
/* Appends exactly `size` bytes. */
bool s3_get(struct s3 *s3, const char *key, uint64_t offset, size_t size, struct buffer *out,
            struct error *error);
/* Succeeds if there is no such object. */
bool s3_delete(struct s3 *s3, const char *key, struct error *error);
/* Appends the folder's objects whose keys sort after `after`, which may be empty, and its
 * subfolders, whose names end with a slash. */
bool s3_list(struct s3 *s3, const char *folder, const char *after, struct disk_listing *listing,
             struct error *error);
