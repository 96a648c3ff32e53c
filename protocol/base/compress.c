#include "protocol/base/compress.h"

#include "protocol/base/memory.h"

#include <assert.h>
#include <pthread.h>
#include <zstd.h>

struct contexts {
    ZSTD_CCtx *compress;
    ZSTD_DCtx *decompress;
};

static pthread_key_t contexts_key;

static void free_contexts(void *value)
{
    struct contexts *contexts = value;
    ZSTD_freeCCtx(contexts->compress);
    ZSTD_freeDCtx(contexts->decompress);
    free(contexts);
}

static void create_key(void)
{
    if (pthread_key_create(&contexts_key, free_contexts) != 0)
        abort();
}

static struct contexts *thread_contexts(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct contexts *contexts = pthread_getspecific(contexts_key);
    if (!contexts) {
        contexts = NEW(struct contexts);
        contexts->compress = memory_require(ZSTD_createCCtx());
        contexts->decompress = memory_require(ZSTD_createDCtx());
        pthread_setspecific(contexts_key, contexts);
    }
    return contexts;
}

void compress_frame(struct bytes plain, int level, struct buffer *out)
{
    const size_t bound = ZSTD_compressBound(plain.size);
    const size_t size = ZSTD_compressCCtx(thread_contexts()->compress, buffer_reserve(out, bound),
                                          bound, plain.data, plain.size, level);
    assert(!ZSTD_isError(size));
    out->size += size;
}

bool decompress_frame(struct bytes frame, size_t limit, struct buffer *out)
{
    const unsigned long long stated = ZSTD_getFrameContentSize(frame.data, frame.size);
    const size_t room = stated == ZSTD_CONTENTSIZE_UNKNOWN ? limit : (size_t)stated;
    if (room > limit || ZSTD_findFrameCompressedSize(frame.data, frame.size) != frame.size)
        return false;
    const size_t size = ZSTD_decompressDCtx(
        thread_contexts()->decompress, buffer_reserve(out, room), room, frame.data, frame.size);
    if (ZSTD_isError(size))
        return false;
    out->size += size;
    return true;
}
