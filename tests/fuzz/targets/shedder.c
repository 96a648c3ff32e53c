/* What a device does to its stream when its spool is full. */
#include "protocol/upload/shedder.h"
#include "tests/fuzz/bench.h"

#define PIECE_BYTES 23

void fuzz_seeds(void (*add)(struct bytes seed))
{
    sample_traces(add);
}

static struct bytes shed(struct bytes input, unsigned levels)
{
    struct buffer *out = scope_buffer();
    struct shedder *shedder = shedder_new();
    for (size_t piece = 0; input.size > 0; piece++)
        shedder_run(shedder, bytes_take(&input, PIECE_BYTES), (enum shed_level)(piece / 2 % levels),
                    out);
    shedder_finish(shedder, out);
    shedder_free(shedder);
    return buffer_bytes(out);
}

void fuzz_one(struct bytes input)
{
    assert_same_bytes(shed(input, 1), input);
    const bool is_whole = scan_is_well_formed(input);
    assert_true(scan_is_well_formed(shed(input, 2)) || !is_whole);
    assert_true(scan_is_well_formed(shed(input, 3)) || !is_whole);
}
