#include "protocol/wire/scanner.h"

struct varint scan_any_varint(const uint8_t *at, const uint8_t *end)
{
    const size_t size = (size_t)(end - at);
    const uint64_t word = size >= 8 ? word_load(at) : word_of_short((struct bytes){at, size});
    const uint64_t stops = varint_stops(word);
    if (stops != 0)
        return varint_length(stops) <= size
                   ? (struct varint){at + varint_length(stops), varint_before(word, stops)}
                   : (struct varint){0};
    struct varint varint = {NULL, varint_gather(word)};
    for (size_t i = 8; i < MIN(size, VARINT_MAX_BYTES) && !varint.end; i++) {
        varint.value |= (uint64_t)(at[i] & 0x7f) << 7 * i;
        varint.end = at[i] < 0x80 ? at + i + 1 : NULL;
    }
    return varint;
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
