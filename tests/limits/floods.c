#include "tests/limits/floods.h"

#include "protocol/upload/frames.h"
#include "protocol/wire/encoder.h"
#include "tests/support/stream.h"

#include <unistd.h>

struct bytes repeated(struct bytes bytes, size_t count)
{
    struct buffer *out = scope_buffer();
    while (count-- > 0)
        buffer_append(out, bytes);
    return buffer_bytes(out);
}

/* Opens a field whose tag and length will bring it to `size` bytes, and returns its body's size. */
static size_t open_field(struct buffer *out, uint32_t number, size_t size)
{
    const size_t body = size - varint_size(number << 3) - varint_size(size - 8);
    encode_tagged(out, number, WIRE_BYTES, body);
    return body;
}

static void fill(struct buffer *out, uint8_t byte, size_t size)
{
    memset(buffer_reserve(out, size), byte, size);
    out->size += size;
}

struct bytes padding(size_t size)
{
    struct buffer *out = scope_buffer();
    fill(out, 0, open_field(out, 1999, open_field(out, 1, size)));
    assert_int_equal(out->size, size);
    return buffer_bytes(out);
}

struct bytes bundle_of(struct bytes zstd)
{
    struct buffer *out = scope_buffer();
    const size_t packet = encode_begin(out, 1);
    encode_bytes(out, 133, zstd);
    encode_end(out, packet);
    return buffer_bytes(out);
}

struct bytes many_sequences(size_t count)
{
    struct buffer *out = scope_buffer();
    for (size_t id = 1; id <= count; id++) {
        const size_t packet = encode_begin(out, 1);
        encode_uint(out, 10, id);
        encode_uint(out, 8, id);
        encode_bytes(out, 11, BYTES("\x48\x03")); /* an instant */
        encode_end(out, packet);
    }
    return buffer_bytes(out);
}

struct bytes interned_mebibytes(size_t count)
{
    struct buffer *out = scope_buffer();
    const size_t packet = encode_begin(out, 1);
    encode_uint(out, 10, 1);
    encode_tagged(out, 12, WIRE_BYTES, MIB);
    const size_t entry = open_field(out, 2, MIB);
    encode_uint(out, 1, 1);
    fill(out, 'x', open_field(out, 2, entry - 2));
    encode_end(out, packet);
    return joined(wrapped(TRACE("seq:1 flags:1"), WRAP_ZSTD),
                  repeated(wrapped(buffer_bytes(out), WRAP_ZSTD), count));
}

void assert_over_limit(const struct server *server, const char *id, const char *name, size_t count)
{
    const char *problems = json_at(describe(server, id), "problems");
    assert_contains(problems, name);
    assert_contains(problems, format("\"count\":%zu,", count));
}

int greet(const struct server *server)
{
    UploadHello hello = UPLOAD_HELLO__INIT;
    ClientFrame frame = CLIENT_FRAME__INIT;
    struct buffer *out = scope_buffer();
    hello.version = UPLOAD_VERSION;
    frame.body_case = CLIENT_FRAME__BODY_HELLO;
    frame.hello = &hello;
    buffer_append(out, UPLOAD_MAGIC);
    frame_write(out, &frame.base);
    const int stream = stream_connect(server->port);
    stream_write(stream, buffer_bytes(out));
    return stream;
}

static void close_stream(void *stream)
{
    close(*(int *)stream);
    free(stream);
}

int kept_open(int stream)
{
    int *kept = scope_keep(NEW(int), close_stream);
    return *kept = stream;
}
