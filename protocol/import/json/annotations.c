/* JSON values as debug annotations of the same types. */
#include "protocol/base/text.h"
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

static void write_number(struct buffer *out, struct bytes text)
{
    uint64_t magnitude = 0;
    int64_t integer = 0;
    double real = 0;
    if (number_unsigned(text, &magnitude))
        encode_uint(out, magnitude <= INT64_MAX ? ANNOTATION_INT : ANNOTATION_UINT, magnitude);
    else if (text_parse_signed(text, &integer))
        encode_int(out, ANNOTATION_INT, integer);
    else if (number_real(text, &real))
        encode_double(out, ANNOTATION_DOUBLE, real);
}

/* With no entries it would read as null, so it takes the older form, which states its type. */
static void write_empty(struct buffer *out, enum token_type type)
{
    const size_t mark = encode_begin(out, ANNOTATION_NESTED);
    encode_uint(out, NESTED_TYPE, type == TOKEN_OBJECT ? NESTED_TYPE_DICT : NESTED_TYPE_ARRAY);
    encode_end(out, mark);
}

/* NOLINTNEXTLINE(misc-no-recursion): tokens nest at most MAX_NESTING deep */
void write_annotation(struct converter *converter, uint32_t number, struct bytes name,
                      const struct token *value)
{
    struct buffer *out = &converter->event;
    const size_t mark = encode_begin(out, number);
    if (name.data)
        encode_uint(out, ANNOTATION_NAME_IID,
                    converter_intern(converter, INTERNED_ANNOTATION_NAMES, name));
    if (value->type == TOKEN_STRING)
        encode_bytes(out, ANNOTATION_STRING, value->text);
    else if (value->type == TOKEN_NUMBER)
        write_number(out, value->text);
    else if (value->type == TOKEN_TRUE || value->type == TOKEN_FALSE)
        encode_uint(out, ANNOTATION_BOOL, value->type == TOKEN_TRUE);
    else if (value->type != TOKEN_NULL && value->span == 1)
        write_empty(out, value->type);
    EACH_MEMBER (key, value)
        write_annotation(converter, ANNOTATION_DICT_ENTRIES, key->text, key + 1);
    EACH_ELEMENT (element, value)
        write_annotation(converter, ANNOTATION_ARRAY_VALUES, (struct bytes){0}, element);
    encode_end(out, mark);
}
