#include "tests/support/trace.h"

#include "protocol/base/compress.h"
#include "protocol/wire/encoder.h"
#include "tests/support/schema.h"

#include <stdio.h>
#include <zlib.h>

#define PACKET 1

/* Skips spaces, and then `expected` if it comes next. */
static bool accept_mark(const char **at, char expected)
{
    *at += strspn(*at, " ");
    const bool found = **at == expected;
    *at += found && expected != '\0';
    return found;
}

static struct bytes read_until(const char **at, const char *endings)
{
    const struct bytes word = {(const uint8_t *)*at, strcspn(*at, endings)};
    *at += word.size;
    return word;
}

static uint64_t read_integer(const char **at)
{
    char *end = NULL;
    const uint64_t value = strtoull(*at, &end, 0);
    if (end == *at)
        STOP("expected a number at: %s", *at);
    *at = end;
    return value;
}

static void add_value(struct buffer *out, struct schema_field field, const char **at)
{
    if (accept_mark(at, '\'')) {
        encode_bytes(out, field.number, read_until(at, "'"));
        assert_true(accept_mark(at, '\''));
    } else if (accept_mark(at, '[')) {
        const size_t mark = encode_begin(out, field.number);
        while (!accept_mark(at, ']'))
            encode_varint(out, read_integer(at));
        encode_end(out, mark);
    } else if (bytes_equal(field.type, BYTES("double"))) {
        encode_double(out, field.number, strtod(*at, (char **)at));
    } else if (bytes_equal(field.type, BYTES("fixed"))) {
        encode_fixed64(out, field.number, read_integer(at));
    } else {
        encode_uint(out, field.number, read_integer(at));
    }
}

static void add_message(struct buffer *out, struct schema_field outer, const char **at, char ending)
{
    const size_t mark = encode_begin(out, outer.number);
    while (!accept_mark(at, ending)) {
        const struct schema_field field = schema_find(outer.type, read_until(at, ":{"));
        if (accept_mark(at, '{'))
            add_message(out, field, at, '}');
        else if (accept_mark(at, ':'))
            add_value(out, field, at);
    }
    encode_end(out, mark);
}

void trace_add(struct buffer *trace, const char *pattern, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, pattern);
    const int size = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    assert_true(size >= 0);
    const char *at = text;
    add_message(trace, (struct schema_field){PACKET, BYTES("packet")}, &at, '\0');
    free(text);
}

struct bytes trace_of(const char *const *packets)
{
    struct buffer *trace = scope_buffer();
    for (; *packets; packets++)
        trace_add(trace, "%s", *packets);
    return buffer_bytes(trace);
}

struct bytes trace_of_instants(size_t count)
{
    struct buffer *trace = scope_buffer();
    trace_add(trace, "seq:1 flags:1 track{uuid:1 thread{pid:1 tid:2 name:'main'}}");
    for (size_t i = 0; i < count; i++)
        trace_add(trace, "seq:1 ts:%zu event{type:3 track:1 name:'step%zu'}", 1000 + 10 * i, i);
    return buffer_bytes(trace);
}

struct bytes joined(struct bytes first, struct bytes second)
{
    struct buffer *both = scope_buffer();
    buffer_append(both, first);
    buffer_append(both, second);
    return buffer_bytes(both);
}

static void append_gzip(struct bytes bytes, struct buffer *out)
{
    z_stream stream = {.next_in = (Bytef *)bytes.data, .avail_in = (uInt)bytes.size};
    const int gzip_framing = 16;
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + gzip_framing, 8, 0), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, bytes.size);
    stream.next_out = buffer_reserve(out, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buffer_commit(out, stream.next_out);
    deflateEnd(&stream);
}

struct bytes wrapped(struct bytes bytes, enum wrapping wrapping)
{
    if (wrapping == WRAP_NONE)
        return bytes;
    struct buffer *out = scope_buffer();
    if (wrapping == WRAP_GZIP)
        append_gzip(bytes, out);
    else
        compress_frame(bytes, COMPRESS_FAST, out);
    return buffer_bytes(out);
}

struct bytes bundled(struct bytes trace, enum wrapping wrapping, size_t each)
{
    if (wrapping == WRAP_NONE)
        return trace;
    const char *name = wrapping == WRAP_GZIP ? "deflate" : "zstd";
    struct buffer *out = scope_buffer();
    while (trace.size > 0) {
        const uint8_t *first = trace.data;
        struct bytes packet;
        for (size_t i = 0; i < each; i++)
            trace_next(&trace, &packet);
        const size_t mark = encode_begin(out, PACKET);
        encode_bytes(out, schema_find(BYTES("packet"), bytes_of(name)).number,
                     wrapped(bytes_between(first, trace.data), wrapping));
        encode_end(out, mark);
    }
    return buffer_bytes(out);
}

bool trace_next(struct bytes *trace, struct bytes *packet)
{
    struct field field;
    if (trace->size == 0)
        return false;
    if (!scan_field(trace, &field) || field.number != PACKET || !scan_is_well_formed(field.bytes))
        STOP("the trace is broken %zu bytes before its end", trace->size);
    *packet = field.bytes;
    return true;
}

struct field field_at(struct bytes message, const char *path)
{
    struct bytes steps = bytes_of(path);
    struct schema_field step = {.type = bytes_split(&steps, '.')};
    struct field field = {.bytes = message};
    while (steps.size > 0) {
        step = schema_find(step.type, bytes_split(&steps, '.'));
        field = scan_find(field.bytes, step.number);
    }
    return field;
}

bool field_next(struct bytes *message, const char *path, struct field *field)
{
    struct bytes name = bytes_of(path);
    const struct bytes type = bytes_split(&name, '.');
    return scan_next(message, schema_find(type, name).number, field);
}

size_t count_packets_with(struct bytes trace, const char *path)
{
    size_t count = 0;
    for (struct bytes packet; trace_next(&trace, &packet);)
        count += field_at(packet, path).number != 0;
    return count;
}

struct bytes packet_with(struct bytes trace, const char *path)
{
    const size_t count = count_packets_with(trace, path);
    for (struct bytes packet; count == 1 && trace_next(&trace, &packet);)
        if (field_at(packet, path).number != 0)
            return packet;
    STOP("%zu packets have %s", count, path);
}
