/* Bad senders and readers, each beside a good upload, on a server with a small memory budget. */
#include "protocol/wire/encoder.h"
#include "tests/limits/floods.h"
#include "tests/support/stream.h"

#include <unistd.h>

#define BUDGET_BYTES (256 * MIB)
#define GOOD_EVENTS 2000

/* A sanitizer's own memory is outside any budget. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define PEAK_BYTES SIZE_MAX
#else
#define PEAK_BYTES BUDGET_BYTES
#endif

static void beside_a_good_upload(void (*misbehave)(const struct server *server))
{
    const struct server *server = server_start(LIST("--memory", format("%zu", BUDGET_BYTES)));
    const struct sender good = sender_open(server, WAY_CHUNKED);
    struct bytes rest = trace_of_instants(GOOD_EVENTS);
    sender_write(&good, bytes_take(&rest, rest.size / 2));
    misbehave(server);
    sender_write(&good, rest);
    const char *id = sender_finish(&good);
    assert_string_equal(json_at(describe(server, id), "packets"), format("%d", GOOD_EVENTS + 1));
    assert_in_range(process_peak_bytes(server->process), 1, PEAK_BYTES);
}

#define DEFINE_ATTEMPT(name)                                                                       \
    static void name##_by(const struct server *server);                                            \
    DEFINE_TEST(name)                                                                              \
    {                                                                                              \
        beside_a_good_upload(name##_by);                                                           \
    }                                                                                              \
    static void name##_by(const struct server *server)

static const char *send_bare(const struct server *server, struct bytes bytes)
{
    const int stream = stream_connect(server->port);
    stream_try_write(stream, bytes);
    return stream_finish(stream);
}

/* The packets on either side of the bad ones are served. */
static void assert_only_set_aside(const struct server *server, struct bytes bad, const char *name,
                                  size_t count)
{
    const struct bytes event = TRACE("seq:9 ts:1 event{type:3}");
    const char *id = upload(server, "", joined(joined(event, bad), event));
    assert_over_limit(server, id, name, count);
    assert_int_equal(count_packets_with(download(server, id, ""), "packet.event"), 2);
}

static struct bytes gibibytes_of_zeroes(size_t count)
{
    return repeated(wrapped(repeated(BYTES("\0\0\0\0\0\0\0\0"), MIB), WRAP_ZSTD), 128 * count);
}

DEFINE_ATTEMPT(compression_bombs)
{
    assert_contains(send_bare(server, gibibytes_of_zeroes(100)), "not_a_trace");
    assert_only_set_aside(server, repeated(bundle_of(gibibytes_of_zeroes(1)), 5),
                          "max_packet_bytes", 5);
}

DEFINE_ATTEMPT(terabyte_lengths)
{
    struct buffer *length = scope_buffer();
    encode_tagged(length, 1, WIRE_BYTES, UINT64_C(1) << 40);
    assert_contains(send_bare(server, joined(trace_of_instants(3), buffer_bytes(length))),
                    "max_packet_bytes");
    const int stream = kept_open(greet(server));
    stream_write(stream, BYTES("\xff\xff\xff\xff"));
    const struct bytes reply = stream_read_all(stream);
    assert_non_null(memmem(reply.data, reply.size, "max_piece_bytes", strlen("max_piece_bytes")));
}

DEFINE_ATTEMPT(deep_nesting)
{
    ARRAY(size_t) sizes = {0};
    for (size_t size = 0; sizes.count < 1000000; size += 1 + varint_size(size))
        ARRAY_PUSH(sizes, size);
    struct buffer *trace = scope_buffer();
    const size_t packet = encode_begin(trace, 1);
    encode_uint(trace, 10, 1);
    encode_uint(trace, 8, 1);
    encode_tagged(trace, 11, WIRE_BYTES, sizes.items[--sizes.count]);
    encode_tagged(trace, 4, WIRE_BYTES, sizes.items[--sizes.count]);
    while (sizes.count > 0)
        encode_tagged(trace, 11, WIRE_BYTES, sizes.items[--sizes.count]);
    encode_end(trace, packet);
    ARRAY_FREE(sizes);
    assert_only_set_aside(server, buffer_bytes(trace), "max_nesting", 1);
}

DEFINE_ATTEMPT(a_million_sequences)
{
    assert_contains(send_bare(server, many_sequences(1000000)), "memory_budget");
}

DEFINE_ATTEMPT(endless_interning)
{
    assert_over_limit(server, upload(server, "", interned_mebibytes(400)), "max_interned_bytes",
                      400 - MAX_INTERNED_BYTES / MIB);
}

DEFINE_ATTEMPT(senders_that_stall_inside_a_frame)
{
    const struct bytes unfinished = joined(BYTES("\0\0\x10\0"), padding(MIB - 1));
    int first = -1;
    for (int i = 0; i < 300; i++) {
        const int stream = kept_open(greet(server));
        stream_try_write(stream, unfinished);
        first = i == 0 ? stream : first;
    }
    stream_read_until(first, "max_held_bytes");
}

DEFINE_ATTEMPT(senders_that_stall_inside_a_packet)
{
    struct bytes packet = padding(60 * MIB);
    const struct bytes unfinished = wrapped(bytes_take(&packet, 15 * MIB), WRAP_ZSTD);
    for (int i = 0; i < 30; i++) {
        stream_try_write(kept_open(stream_connect(server->port)),
                         joined(wrapped(trace_of_instants(1), WRAP_ZSTD), unfinished));
    }
    await_trace(server, "state", "partial");
}

DEFINE_ATTEMPT(readers_that_stall)
{
    const char *id = upload(server, "", repeated(wrapped(padding(64 * KIB), WRAP_ZSTD), 500));
    const char *request =
        format("GET /v1/traces/%s/download HTTP/1.1\r\nHost: localhost\r\n\r\n", id);
    for (int i = 0; i < 200; i++) {
        const int stream = kept_open(stream_connect(server->port));
        stream_write(stream, bytes_of(request));
        stream_read_until(stream, "\r\n");
    }
}

/* Each has more work queued than the server could do before the test gives up. */
DEFINE_ATTEMPT(fast_senders_do_not_starve_slow_ones)
{
    const struct bytes flood =
        repeated(wrapped(repeated(TRACE("seq:1 ts:1 event{type:3}"), MIB), WRAP_ZSTD), 500);
    const size_t floods = 2 + (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    for (size_t i = 0; i < floods; i++)
        stream_write(kept_open(stream_connect(server->port)), flood);
    for (int i = 0; i < 5; i++)
        upload(server, "", trace_of_instants(10));
    const json_t *open = list_traces(server, "state=open");
    assert_int_equal(json_array_size(open), floods + 1);
    for (size_t i = 0; i < floods; i++) /* or a stop would wait to store it all */
        HTTP(server, .method = "DELETE",
             .path = format("/v1/traces/%s", json_at(json_array_get(open, i), "id")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(compression_bombs),
        TEST(terabyte_lengths),
        TEST(deep_nesting),
        TEST(a_million_sequences),
        TEST(endless_interning),
        TEST(senders_that_stall_inside_a_frame),
        TEST(senders_that_stall_inside_a_packet),
        TEST(readers_that_stall),
        TEST(fast_senders_do_not_starve_slow_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
