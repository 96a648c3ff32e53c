#include "storage/codec/draft.h"

#include <assert.h>
#include <zstd.h>

void draft_cut(struct draft *draft, size_t least_bytes)
{
    const size_t last = draft->cuts.count > 0 ? ARRAY_LAST(draft->cuts) : 0;
    if (draft->contents.size - last >= least_bytes)
        ARRAY_PUSH(draft->cuts, draft->contents.size);
}

static void compress_part(ZSTD_CCtx *context, ZSTD_inBuffer *input, ZSTD_EndDirective ending,
                          struct buffer *out)
{
    for (size_t left = 1; left > 0;) {
        const size_t room = ZSTD_compressBound(input->size - input->pos);
        ZSTD_outBuffer output = {buffer_reserve(out, room), room, 0};
        left = ZSTD_compressStream2(context, &output, input, ending);
        assert(!ZSTD_isError(left));
        out->size += output.pos;
    }
}

void draft_compress(const struct draft *draft, int level, struct buffer *out)
{
    ZSTD_CCtx *context = memory_require(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setPledgedSrcSize(context, draft->contents.size);
    ZSTD_inBuffer input = {.src = draft->contents.data};
    ARRAY_EACH (cut, draft->cuts) {
        input.size = *cut;
        compress_part(context, &input, ZSTD_e_flush, out);
    }
    input.size = draft->contents.size;
    compress_part(context, &input, ZSTD_e_end, out);
    ZSTD_freeCCtx(context);
}

void draft_free(struct draft *draft)
{
    buffer_free(&draft->contents);
    ARRAY_FREE(draft->cuts);
}
