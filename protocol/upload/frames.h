/* The framing of the upload protocol: after the client's magic, each side sends messages that are
 * preceded by their length in four little-endian bytes. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "protocol/base/limits.h"
#include "protocol/upload/upload.pb-c.h"

/* Its first byte begins no trace, compressed stream, TLS record or HTTP request. */
#define UPLOAD_MAGIC BYTES("\x97TWL\r\n")
#define UPLOAD_VERSION 1
#define UPLOAD_KEY_BYTES 16
#define UPLOAD_MAX_FRAME_BYTES (MAX_PIECE_BYTES + 64 * KIB)

void frame_write(struct buffer *out, const ProtobufCMessage *message);

/* Takes one message off the front of `input`. If it is not all there yet, `message` gets no data
 * and `input` is unchanged. Fails if its length is over the limit. */
bool frame_read(struct bytes *input, struct bytes *message, struct error *error);
