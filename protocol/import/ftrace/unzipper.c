#include "protocol/import/ftrace/unzipper.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/wire/scanner.h"

#define ZLIB_CONST
#include <zlib.h>

#define HEADER_BYTES ((size_t)2)
#define CHECKSUM_BYTES ((size_t)4)
#define WINDOW_BYTES (32 * KIB)
#define STEP_BYTES (64 * KIB)
/* Moving the mark copies the window, so it waits for this much input. */
#define MARK_INTERVAL_BYTES (16 * KIB)
/* zlib's own blocks are far smaller. */
#define MAX_DEFLATE_BLOCK_BYTES (4 * MIB)

/* In z_stream's data_type. */
enum {
    UNUSED_BITS = 7,
    IN_LAST_BLOCK = 64,
    AT_BOUNDARY = 128
};

struct unzipper {
    UnzipperState *state;
    z_stream stream;
    struct buffer input; /* since the mark */
    size_t used;         /* of that, by zlib */
    uint64_t repeated;   /* output still to come that was given before the save */
};

bool unzipper_recognise(uint8_t second)
{
    const bool needs_dictionary = second & 0x20;
    return (ZLIB_FIRST_BYTE << 8 | second) % 31 == 0 && !needs_dictionary;
}

struct unzipper *unzipper_new(UnzipperState *state)
{
    if (state->window.len > WINDOW_BYTES || state->bit_count > UNUSED_BITS)
        return NULL;
    struct unzipper *unzipper = NEW(struct unzipper);
    unzipper->state = state;
    if (inflateInit2(&unzipper->stream, -MAX_WBITS) != Z_OK ||
        inflatePrime(&unzipper->stream, (int)state->bit_count, (int)(state->bits & 0xff)) != Z_OK ||
        (state->window.len > 0 && inflateSetDictionary(&unzipper->stream, state->window.data,
                                                       (uInt)state->window.len) != Z_OK))
        abort();
    buffer_append(&unzipper->input, message_bytes(state->input));
    unzipper->repeated = state->output_bytes;
    return unzipper;
}

void unzipper_save(struct unzipper *unzipper)
{
    message_set_bytes(&unzipper->state->input, buffer_bytes(&unzipper->input));
}

size_t unzipper_memory(const struct unzipper *unzipper)
{
    return unzipper->input.capacity + 3 * WINDOW_BYTES;
}

void unzipper_free(struct unzipper *unzipper)
{
    if (!unzipper)
        return;
    inflateEnd(&unzipper->stream);
    buffer_free(&unzipper->input);
    free(unzipper);
}

/* `adb shell` on older devices puts carriage returns before every line feed, in binary data too. */
static void take_input(struct unzipper *unzipper, struct bytes bytes)
{
    UnzipperState *state = unzipper->state;
    if (state->added_returns == 0) {
        buffer_append(&unzipper->input, bytes);
        return;
    }
    for (size_t i = 0; i < bytes.size; i++) {
        if (bytes.data[i] == '\r' && state->held_returns < state->added_returns) {
            state->held_returns++;
            continue;
        }
        if (bytes.data[i] != '\r') {
            for (; bytes.data[i] != '\n' && state->held_returns > 0; state->held_returns--)
                buffer_append_byte(&unzipper->input, '\r');
            state->held_returns = 0;
        }
        buffer_append_byte(&unzipper->input, bytes.data[i]);
    }
}

static void move_mark(struct unzipper *unzipper)
{
    UnzipperState *state = unzipper->state;
    uint8_t window[WINDOW_BYTES];
    uInt size = 0;
    inflateGetDictionary(&unzipper->stream, window, &size);
    message_set_bytes(&state->window, (struct bytes){window, size});
    state->bit_count = (uint32_t)unzipper->stream.data_type & UNUSED_BITS;
    state->bits = (uint32_t)unzipper->input.data[unzipper->used - 1] >> (8 - state->bit_count);
    state->output_bytes = unzipper->repeated;
    buffer_consume(&unzipper->input, unzipper->used);
    unzipper->used = 0;
}

/* Inflates up to a boundary. `is_stuck` says that there is nothing more without more input. */
static bool step(struct unzipper *unzipper, struct buffer *out, bool *is_stuck, struct error *error)
{
    UnzipperState *state = unzipper->state;
    z_stream *stream = &unzipper->stream;
    stream->next_out = buffer_reserve(out, STEP_BYTES);
    stream->avail_out = STEP_BYTES;
    stream->next_in = unzipper->input.data + unzipper->used;
    stream->avail_in = (uInt)(unzipper->input.size - unzipper->used);
    const int result = inflate(stream, Z_BLOCK);
    unzipper->used = unzipper->input.size - stream->avail_in;
    out->size = STEP_BYTES - stream->avail_out;
    const size_t repeated = MIN(out->size, unzipper->repeated);
    buffer_consume(out, repeated);
    unzipper->repeated -= repeated;
    state->output_bytes += out->size;
    state->checksum = (uint32_t)adler32(state->checksum, out->data, (uInt)out->size);

    const bool is_at_boundary = stream->data_type & AT_BOUNDARY;
    state->is_inflated = is_at_boundary && stream->data_type & IN_LAST_BLOCK;
    *is_stuck = result == Z_BUF_ERROR && !is_at_boundary;
    if (result != Z_OK && result != Z_BUF_ERROR)
        return FAIL(error, ERROR_BROKEN_STREAM, "the compressed text is broken (%s)",
                    stream->msg ? stream->msg : zError(result));
    if (is_at_boundary && unzipper->used >= (state->is_inflated ? 1 : MARK_INTERVAL_BYTES))
        move_mark(unzipper);
    return unzipper->used <= MAX_DEFLATE_BLOCK_BYTES ||
           FAIL_AT(LIMIT_DEFLATE_BLOCK_BYTES, error, ERROR_LIMIT,
                   "max_deflate_block_bytes: a block of compressed text is larger than 4 MiB");
}

static bool check(struct unzipper *unzipper, struct error *error)
{
    const uint32_t expected = be32toh((uint32_t)scan_fixed(unzipper->input.data, CHECKSUM_BYTES));
    unzipper->state->is_checked = true;
    buffer_free(&unzipper->input);
    return expected == unzipper->state->checksum ||
           FAIL(error, ERROR_BROKEN_STREAM, "the compressed text is broken (wrong checksum)");
}

bool unzipper_run(struct unzipper *unzipper, struct bytes *input, struct buffer *out,
                  struct error *error)
{
    UnzipperState *state = unzipper->state;
    out->size = 0;
    while (out->size == 0 && !state->is_checked) {
        bool is_stuck = true;
        if (!state->has_header && unzipper->input.size >= HEADER_BYTES) {
            buffer_consume(&unzipper->input, HEADER_BYTES);
            state->has_header = true;
            state->checksum = 1;
        }
        if (state->is_inflated && unzipper->input.size >= CHECKSUM_BYTES)
            return check(unzipper, error);
        if (state->has_header && !state->is_inflated && unzipper->input.data &&
            !step(unzipper, out, &is_stuck, error))
            return false;
        if (is_stuck && input->size == 0)
            return true;
        if (is_stuck)
            take_input(unzipper, bytes_take(input, STEP_BYTES));
    }
    if (state->is_checked)
        bytes_take(input, SIZE_MAX);
    return true;
}
