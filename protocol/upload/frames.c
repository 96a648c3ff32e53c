#include "protocol/upload/frames.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/message.h"
#include "protocol/wire/encoder.h"

#define LENGTH_BYTES 4

void frame_write(struct buffer *out, const ProtobufCMessage *message)
{
    encode_fixed(out, protobuf_c_message_get_packed_size(message), LENGTH_BYTES);
    message_pack(message, out);
}

bool frame_read(struct bytes *input, struct bytes *message, struct error *error)
{
    *message = (struct bytes){0};
    if (input->size < LENGTH_BYTES)
        return true;
    const size_t size = scan_fixed(input->data, LENGTH_BYTES);
    if (size > UPLOAD_MAX_FRAME_BYTES)
        return FAIL_AT(LIMIT_PIECE_BYTES, error, ERROR_LIMIT,
                       "max_piece_bytes: a frame of %zu bytes is too long", size);
    if (input->size - LENGTH_BYTES >= size) {
        bytes_take(input, LENGTH_BYTES);
        *message = bytes_take(input, size);
    }
    return true;
}
