#include "protocol/wire/scanner.h"

struct varint scan_varint_bytewise(const uint8_t *at, const uint8_t *end)
{
    uint64_t value = 0;
#pragma GCC unroll 10
    for (size_t i = 0; i < VARINT_MAX_BYTES; i++) {
        if (at + i == end)
            break;
        value += (uint64_t)(at[i] & 0x7f) << 7 * i;
        if (at[i] < 0x80)
            return (struct varint){at + i + 1, value};
    }
    return (struct varint){0};
}

bool scan_next(struct bytes *input, uint32_t number, struct field *field)
{
    while (scan_field(input, field))
        if (field->number == number)
            return true;
    return false;
}

struct field scan_find(struct bytes message, uint32_t number)
{
    struct field found = {0};
    for (struct field field; scan_field(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

void scan_fields(struct bytes message, struct field *fields, size_t count)
{
    memset(fields, 0, count * sizeof *fields);
    for (struct field field; scan_field(&message, &field);)
        if (field.number < count)
            fields[field.number] = field;
}

bool scan_is_well_formed(struct bytes message)
{
    for (struct field field; scan_field(&message, &field);)
        continue;
    return message.size == 0;
}
