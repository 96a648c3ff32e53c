#include "server/http/encoding.h"

#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "protocol/base/memory.h"

#include <assert.h>
#include <ctype.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#define STEP_BYTES (64 * KIB)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* the 16 asks for gzip's header and trailer */
#define GZIP_MEMORY_LEVEL 8

struct body_encoder {
    ZSTD_CCtx *zstd; /* or NULL for gzip */
    z_stream gzip;
};

const char *encoding_name(enum encoding encoding)
{
    return encoding == ENCODING_ZSTD ? "zstd" : encoding == ENCODING_GZIP ? "gzip" : "identity";
}

/* `list` is in lower case, with no spaces. Returns `absent` if it does not name `coding`. */
static double weight_of(struct bytes list, const char *coding, double absent)
{
    while (list.size > 0) {
        struct bytes item = bytes_split(&list, ',');
        if (bytes_equal(bytes_split(&item, ';'), bytes_of(coding)))
            return bytes_start_with(item, BYTES("q=")) ? strtod((const char *)item.data + 2, NULL)
                                                       : 1;
    }
    return absent;
}

enum encoding encoding_choose(struct bytes accepted)
{
    struct buffer plain = {0};
    for (size_t i = 0; i < accepted.size; i++)
        if (!isblank(accepted.data[i]))
            buffer_append_byte(&plain, (uint8_t)tolower(accepted.data[i]));
    const struct bytes list = bytes_of(buffer_string(&plain));
    const double zstd = weight_of(list, "zstd", 0);
    const double gzip = weight_of(list, "gzip", weight_of(list, "*", 0));
    buffer_free(&plain);
    return zstd > 0 && zstd >= gzip ? ENCODING_ZSTD : gzip > 0 ? ENCODING_GZIP : ENCODING_IDENTITY;
}

/* The fastest levels, so that compressing is never what a download waits for. */
struct body_encoder *body_encoder_new(enum encoding encoding)
{
    struct body_encoder *encoder = NEW(struct body_encoder);
    if (encoding == ENCODING_ZSTD) {
        encoder->zstd = memory_require(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, COMPRESS_FAST);
    } else if (deflateInit2(&encoder->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
                            GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK) {
        abort();
    }
    return encoder;
}

static void run_zstd(ZSTD_CCtx *zstd, struct bytes plain, bool is_last, struct buffer *out)
{
    ZSTD_inBuffer input = {plain.data, plain.size, 0};
    size_t left = 0;
    do {
        ZSTD_outBuffer output = {buffer_reserve(out, STEP_BYTES), STEP_BYTES, 0};
        left = ZSTD_compressStream2(zstd, &output, &input, is_last ? ZSTD_e_end : ZSTD_e_flush);
        assert(!ZSTD_isError(left));
        out->size += output.pos;
    } while (left > 0);
}

static void run_gzip(z_stream *gzip, struct bytes plain, bool is_last, struct buffer *out)
{
    gzip->next_in = plain.data;
    gzip->avail_in = (uInt)plain.size;
    do {
        gzip->next_out = buffer_reserve(out, STEP_BYTES);
        gzip->avail_out = STEP_BYTES;
        deflate(gzip, is_last ? Z_FINISH : Z_SYNC_FLUSH);
        buffer_commit(out, gzip->next_out);
    } while (gzip->avail_out == 0);
}

void body_encoder_run(struct body_encoder *encoder, struct bytes plain, bool is_last,
                      struct buffer *out)
{
    if (encoder->zstd)
        run_zstd(encoder->zstd, plain, is_last, out);
    else
        run_gzip(&encoder->gzip, plain, is_last, out);
}

void body_encoder_free(struct body_encoder *encoder)
{
    if (encoder && encoder->zstd)
        ZSTD_freeCCtx(encoder->zstd);
    else if (encoder)
        deflateEnd(&encoder->gzip);
    free(encoder);
}
