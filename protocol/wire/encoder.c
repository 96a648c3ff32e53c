#include "protocol/wire/encoder.h"

uint8_t *encode_any_varint_at(uint8_t *at, uint64_t value)
{
    return encode_varint_at(at, value);
}

void encode_fixed(struct buffer *out, uint64_t value, size_t size)
{
    const uint64_t little = htole64(value);
    buffer_append(out, (struct bytes){(const uint8_t *)&little, size});
}

void encode_fixed64(struct buffer *out, uint32_t number, uint64_t value)
{
    encode_varint(out, (uint64_t)number << 3 | WIRE_FIXED64);
    encode_fixed(out, value, 8);
}

void encode_double(struct buffer *out, uint32_t number, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    encode_fixed64(out, number, bits);
}

void encode_without(struct buffer *out, struct bytes message, const uint32_t *numbers)
{
    for (struct field field; scan_field(&message, &field);) {
        const uint32_t *number = numbers;
        while (*number != 0 && *number != field.number)
            number++;
        if (*number == 0)
            buffer_append(out, field.whole);
    }
}

uint8_t *encode_long_length_before(uint8_t *body, size_t size)
{
    const size_t extra = varint_size(size) - 1;
    memmove(body + extra, body, size);
    uint8_t length[VARINT_MAX_BYTES];
    encode_varint_at(length, size);
    memcpy(body - 1, length, extra + 1);
    return body + extra + size;
}
