/* The columnar codec: any bytes come back as they were, and no page harms the decoder. */
#include "protocol/wire/encoder.h"
#include "storage/codec/columnar.h"
#include "tests/codec/samples.h"
#include "tests/fuzz/fuzz.h"

#define SIZE_BYTES 2

/* Each sample as rows, and as the size of its rows followed by the contents of its page. */
void fuzz_seeds(void (*add)(struct bytes seed))
{
    struct random random = {1};
    const struct bytes samples[] = {sample_track_events(&random, 100), sample_bundles(&random, 2),
                                    sample_oddities(&random, 8)};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer *page = scope_buffer();
        struct buffer *seed = scope_buffer();
        columnar_encode(samples[i], STYLE_EVENTS, page);
        encode_fixed(seed, samples[i].size, SIZE_BYTES);
        buffer_append(seed, page_contents(buffer_bytes(page)));
        add(samples[i]);
        add(buffer_bytes(seed));
    }
}

void fuzz_one(struct bytes input)
{
    if (input.size < SIZE_BYTES)
        return;
    struct buffer *page = scope_buffer();
    struct buffer *rows = scope_buffer();
    columnar_encode(input, input.data[0] % STYLE_COUNT, page);
    assert_true(columnar_decode(buffer_bytes(page), input.size, rows));
    assert_same_bytes(buffer_bytes(rows), input);

    /* Each gets a new buffer, so that a sanitizer sees a write past the stated size. */
    const size_t size = scan_fixed(bytes_take(&input, SIZE_BYTES).data, SIZE_BYTES);
    const struct bytes pages[] = {input, page_holding(input)};
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        rows = scope_buffer();
        const bool ok = columnar_decode(pages[i], size, rows);
        assert_int_equal(rows->size, ok ? size : 0);
    }
}
