#include "protocol/input/inflater.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define STEP_BYTES (256 * KIB)
#define ZLIB_OR_GZIP_WINDOW (MAX_WBITS + 32)
#define ZLIB_MEMORY_BYTES (40 * KIB)

struct inflater {
    ZSTD_DCtx *zstd; /* or NULL, for zlib */
    z_stream zlib;
    bool whole;
};

struct inflater *inflater_new(enum compression compression)
{
    struct inflater *inflater = NEW(struct inflater);
    if (compression == COMPRESSION_ZSTD) {
        inflater->zstd = memory_require(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(inflater->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    } else if (inflateInit2(&inflater->zlib, ZLIB_OR_GZIP_WINDOW) != Z_OK) {
        abort();
    }
    return inflater;
}

void inflater_free(struct inflater *inflater)
{
    if (!inflater)
        return;
    if (inflater->zstd)
        ZSTD_freeDCtx(inflater->zstd);
    else
        inflateEnd(&inflater->zlib);
    free(inflater);
}

static bool step_zstd(struct inflater *inflater, struct bytes *input, size_t room,
                      struct buffer *out, struct error *error)
{
    ZSTD_inBuffer from = {input->data, input->size, 0};
    ZSTD_outBuffer to = {buffer_reserve(out, room), room, 0};
    const size_t result = ZSTD_decompressStream(inflater->zstd, &to, &from);
    bytes_take(input, from.pos);
    out->size += to.pos;
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
        return FAIL_AT(LIMIT_WINDOW_LOG, error, ERROR_LIMIT,
                       "max_window_log: the zstd data needs a window over 128 MiB");
    if (ZSTD_isError(result))
        return FAIL(error, ERROR_BROKEN_STREAM, "bad zstd data (%s)", ZSTD_getErrorName(result));
    inflater->whole = result == 0;
    return true;
}

static bool step_zlib(struct inflater *inflater, struct bytes *input, size_t room,
                      struct buffer *out, struct error *error)
{
    z_stream *stream = &inflater->zlib;
    if (inflater->whole && input->data[0] == 0) { /* padding, which gzip also accepts */
        bytes_take(input, 1);
        return true;
    }
    if (inflater->whole)
        inflateReset(stream);
    const uInt offered = (uInt)MIN(input->size, STEP_BYTES);
    stream->next_in = input->data;
    stream->avail_in = offered;
    stream->next_out = buffer_reserve(out, room);
    stream->avail_out = (uInt)room;
    const int result = inflate(stream, Z_NO_FLUSH);
    bytes_take(input, offered - stream->avail_in);
    out->size += room - stream->avail_out;
    inflater->whole = result == Z_STREAM_END;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR)
        return true;
    return FAIL(error, ERROR_BROKEN_STREAM, "bad gzip data (%s)",
                stream->msg ? stream->msg : zError(result));
}

bool inflater_run(struct inflater *inflater, struct bytes *input, size_t room, struct buffer *out,
                  struct error *error)
{
    const size_t end = out->size + room;
    while (out->size < end && (input->size > 0 || !inflater->whole)) {
        const size_t before = out->size;
        const size_t step = MIN(end - before, STEP_BYTES);
        if (!(inflater->zstd ? step_zstd : step_zlib)(inflater, input, step, out, error))
            return false;
        if (input->size == 0 && out->size < before + step)
            break;
    }
    return true;
}

bool inflater_is_whole(const struct inflater *inflater)
{
    return inflater->whole;
}

size_t inflater_memory(const struct inflater *inflater)
{
    return inflater->zstd ? ZSTD_sizeof_DCtx(inflater->zstd) : ZLIB_MEMORY_BYTES;
}

bool inflate_whole(enum compression compression, struct bytes input, size_t limit,
                   struct buffer *out, struct error *error)
{
    struct inflater *inflater = inflater_new(compression);
    out->size = 0;
    bool ok = inflater_run(inflater, &input, limit + 1, out, error);
    if (ok && out->size > limit)
        ok = FAIL(error, ERROR_LIMIT, "it inflates to more than %zu bytes", limit);
    else if (ok && !inflater->whole)
        ok = FAIL(error, ERROR_BROKEN_STREAM, "its compressed data is cut off");
    inflater_free(inflater);
    return ok;
}
