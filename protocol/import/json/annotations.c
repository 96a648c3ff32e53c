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

/* As JSON text these keep their type, and Perfetto numbers the elements after them as it does in
 * the file itself. */
static void write_empty(struct buffer *out, enum token_type type)
{
    encode_bytes(out, ANNOTATION_JSON,
                 bytes_of(type == TOKEN_OBJECT  ? "{}"
                          : type == TOKEN_ARRAY ? "[]"
                                                : "null"));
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
    else if (value->type == TOKEN_NULL ? !name.data : value->span == 1)
        write_empty(out, value->type);
    EACH_MEMBER (key, value)
        write_annotation(converter, ANNOTATION_DICT_ENTRIES, key->text, key + 1);
    EACH_ELEMENT (element, value)
        write_annotation(converter, ANNOTATION_ARRAY_VALUES, (struct bytes){0}, element);
    encode_end(out, mark);
}
