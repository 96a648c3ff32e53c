/* The keys that sign requests. They come from a file or the environment, never from the network. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

struct s3_keys {
    struct buffer key_id;
    struct buffer secret;
    struct buffer token; /* may be empty */
};

/* Reads the first profile of a file in the form of ~/.aws/credentials, or with no `path` the AWS_
 * variables. The caller frees the result, also after a failure. */
bool s3_keys_read(const char *path, struct s3_keys *keys, struct error *error);
void s3_keys_free(struct s3_keys *keys);
