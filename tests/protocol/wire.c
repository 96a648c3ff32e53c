/* The scanner and the encoder work on whole words, and must agree with byte-by-byte models. */
#include "protocol/wire/encoder.h"
#include "tests/support/random.h"
#include "tests/support/scope.h"

/* In memory of exactly its size, so that a sanitizer sees any read beyond it. */
static struct bytes exact_copy(const uint8_t *data, size_t size)
{
    uint8_t *copy = scope_keep(memory_zeroed(MAX(size, 1), 1), free);
    memcpy(copy, data, size);
    return (struct bytes){copy, size};
}

/* A varint may be longer than it need be. */
static size_t model_varint(uint8_t *out, uint64_t value, size_t least_size)
{
    size_t size = 0;
    for (; value >= 0x80 || size + 1 < least_size; value >>= 7)
        out[size++] = (uint8_t)(value | 0x80);
    out[size] = (uint8_t)value;
    return size + 1;
}

static void try_varint(uint64_t seed)
{
    struct random random = {seed};
    const uint64_t value = random_bits(&random);
    uint8_t model[2 * VARINT_MAX_BYTES];
    uint8_t written[VARINT_MAX_BYTES];
    const struct bytes shortest = {model, model_varint(model, value, 0)};
    assert_same_bytes(bytes_between(written, encode_varint_at(written, value)), shortest);
    assert_same_bytes(bytes_between(written, encode_short_varint_at(written, value)), shortest);

    for (size_t i = 0; i < sizeof model; i++)
        model[i] = (uint8_t)random_below(&random, 256);
    const size_t size = model_varint(model, value, random_below(&random, VARINT_MAX_BYTES + 1));
    for (size_t available = 0; available <= sizeof model; available++) {
        const struct bytes input = exact_copy(model, available);
        const uint8_t *const end = available >= size ? input.data + size : NULL;
        uint64_t read[2] = {0};
        assert_ptr_equal(scan_varint_at(input.data, input.data + available, &read[0]), end);
        assert_ptr_equal(scan_short_varint_at(input.data, input.data + available, &read[1]), end);
        assert_true(!end || (read[0] == value && read[1] == value));
    }
}

DEFINE_TEST(a_varint_reads_back_whatever_follows_it_and_fails_when_cut_off)
{
    for_each_seed(2000, try_varint);
    struct bytes too_long = BYTES("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");
    uint64_t value = 0;
    assert_false(scan_varint(&too_long, &value));
}

static void try_usual(uint64_t seed)
{
    static const struct usual_field choices[] = {
        {1, WIRE_VARINT}, {15, WIRE_BYTES},  {16, WIRE_VARINT},
        {16, WIRE_BYTES}, {32, WIRE_VARINT}, {2047, WIRE_FIXED64},
    };
    struct random random = {seed};
    const struct usual_field sent = choices[random_below(&random, COUNT_OF(choices))];
    struct buffer *out = scope_buffer();
    encode_tagged(out, sent.number, sent.type,
                  sent.type == WIRE_BYTES ? random_below(&random, 9) : random_bits(&random));
    buffer_append(out, BYTES("the rest"));
    const struct bytes input = exact_copy(out->data, random_below(&random, out->size + 1));
    struct bytes after = input;
    struct field wanted = {0};
    const bool is_whole = scan_field(&after, &wanted);
    for (const struct usual_field *usual = choices; usual < choices + COUNT_OF(choices); usual++) {
        struct bytes rest = input;
        struct field field = {0};
        const bool is_taken = scan_usual(&rest, *usual, &field);
        assert_int_equal(is_taken,
                         is_whole && usual->number == sent.number && usual->type == sent.type);
        assert_ptr_equal(rest.data, is_taken ? after.data : input.data);
        assert_true(!is_taken || (field.number == wanted.number && field.value == wanted.value &&
                                  bytes_equal(field.bytes, wanted.bytes) &&
                                  bytes_equal(field.whole, wanted.whole)));
    }
}

DEFINE_TEST(a_usual_field_reads_as_any_field_does_and_no_other_is_taken_for_it)
{
    for_each_seed(2000, try_usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_varint_reads_back_whatever_follows_it_and_fails_when_cut_off),
        TEST(a_usual_field_reads_as_any_field_does_and_no_other_is_taken_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
