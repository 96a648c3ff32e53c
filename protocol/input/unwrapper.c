#include "protocol/input/unwrapper.h"

static void decide(struct unwrapper *unwrapper)
{
    const struct {
        struct bytes magic;
        enum compression compression;
    } wrappers[] = {
        {BYTES("\x1f\x8b"), COMPRESSION_DEFLATE},
        {BYTES("\x28\xb5\x2f\xfd"), COMPRESSION_ZSTD},
        {BYTES("\x50\x2a\x4d\x18"), COMPRESSION_ZSTD}, /* pzstd opens with a skippable frame */
    };
    const struct bytes head = {unwrapper->head, unwrapper->head_size};
    unwrapper->decided = true;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (bytes_equal(wrappers[i].magic, head))
            unwrapper->inflater = inflater_new(wrappers[i].compression);
        else if (bytes_start_with(wrappers[i].magic, head))
            unwrapper->decided = false;
    }
}

static struct bytes held_back(const struct unwrapper *unwrapper)
{
    return bytes_between(unwrapper->head + unwrapper->head_used,
                         unwrapper->head + unwrapper->head_size);
}

static bool pass(struct unwrapper *unwrapper, struct bytes *input, size_t room, struct buffer *out,
                 struct error *error)
{
    if (unwrapper->inflater)
        return inflater_run(unwrapper->inflater, input, room, out, error);
    buffer_append(out, bytes_take(input, room));
    return true;
}

bool unwrapper_run(struct unwrapper *unwrapper, struct bytes *input, size_t room,
                   struct buffer *out, struct error *error)
{
    while (!unwrapper->decided) {
        if (input->size == 0)
            return true;
        unwrapper->head[unwrapper->head_size++] = bytes_take(input, 1).data[0];
        decide(unwrapper);
    }
    const size_t end = out->size + room;
    struct bytes head = held_back(unwrapper);
    if (head.size > 0 && !pass(unwrapper, &head, room, out, error))
        return false;
    unwrapper->head_used = (uint8_t)(unwrapper->head_size - head.size);
    return pass(unwrapper, input, end - out->size, out, error);
}

bool unwrapper_finish(struct unwrapper *unwrapper, struct buffer *out, struct error *error)
{
    if (unwrapper->inflater && !inflater_is_whole(unwrapper->inflater))
        return FAIL(error, ERROR_BROKEN_STREAM, "the compressed stream is cut off");
    buffer_append(out, held_back(unwrapper));
    unwrapper->head_used = unwrapper->head_size;
    return true;
}

void unwrapper_free(struct unwrapper *unwrapper)
{
    inflater_free(unwrapper->inflater);
    *unwrapper = (struct unwrapper){0};
}
