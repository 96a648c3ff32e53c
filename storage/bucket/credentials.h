/* The keys that sign requests. They come from a file or the environment, never from the network. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

struct credentials {
    struct buffer key_id;
    struct buffer secret;
    struct buffer token; /* may be empty */
};

/* Reads the first profile of a file in the form of ~/.aws/credentials, or with no `path` the AWS_
 * variables. The caller frees the result, also after a failure. */
bool credentials_read(const char *path, struct credentials *credentials, struct error *error);
void credentials_free(struct credentials *credentials);
