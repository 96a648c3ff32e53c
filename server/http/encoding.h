/* Content-Encoding for streamed bodies. One thread at a time may use an encoder. */
#pragma once

#include "protocol/base/buffer.h"

enum encoding {
    ENCODING_IDENTITY,
    ENCODING_GZIP,
    ENCODING_ZSTD
};

/* The best that an Accept-Encoding header allows. */
enum encoding encoding_choose(struct bytes accepted);
const char *encoding_name(enum encoding encoding);

struct body_encoder;

/* Not for ENCODING_IDENTITY. */
struct body_encoder *body_encoder_new(enum encoding encoding);
/* Appends enough for the client to decode all of `plain`. */
void body_encoder_run(struct body_encoder *encoder, struct bytes plain, bool is_last,
                      struct buffer *out);
/* Accepts NULL. */
void body_encoder_free(struct body_encoder *encoder);
