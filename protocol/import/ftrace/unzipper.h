/* Inflates the zlib stream of `atrace -z` in a way that can be saved between any two bytes.
 *
 * zlib cannot save its decoder, but can start one at a block's boundary. So the state is a mark at
 * a recent boundary and the input since then, which a restored unzipper inflates once more. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "protocol/import/ftrace/state.pb-c.h"

struct unzipper;

#define ZLIB_FIRST_BYTE 0x78

/* Whether a stream that starts with ZLIB_FIRST_BYTE and then `second` is zlib. */
bool unzipper_recognise(uint8_t second);

/* Borrows `state`, and updates it in unzipper_save(). Returns NULL if it is damaged. */
struct unzipper *unzipper_new(UnzipperState *state);
void unzipper_save(struct unzipper *unzipper);
size_t unzipper_memory(const struct unzipper *unzipper);
void unzipper_free(struct unzipper *unzipper);

/* Consumes some of `input` and replaces `out` with a little text. There is no more for now once
 * both are empty. Bytes after the stream's end are ignored: adb and atrace leave some there. */
bool unzipper_run(struct unzipper *unzipper, struct bytes *input, struct buffer *out,
                  struct error *error);
