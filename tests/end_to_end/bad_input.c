/* Bad input costs only itself. */
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "tests/support/decoder.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <signal.h>

#define BEFORE TRACE("seq:1 ts:10 event{type:3 name:'before'}")
#define AFTER TRACE("seq:1 ts:20 event{type:3 name:'after'}")

DEFINE_TEST(what_is_no_trace_is_named_and_leaves_nothing)
{
    const struct {
        struct bytes contents;
        const char *looks_like;
    } cases[] = {
        {BYTES("\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "PNG"},
        {BYTES("<!doctype html>"), "HTML"},
        {BYTES("\nhello, after an empty line\n"), "text"},
        {BYTES("buffers { size_kb: 1024 }"), "config"},
        {wrapped(BYTES("PK\3\4\0\0"), WRAP_GZIP), "ZIP"},
        {wrapped(BYTES(""), WRAP_ZSTD), "empty"},
    };
    struct server *server = server_start(NULL);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            const struct sender sender = sender_open(server, way);
            sender_write(&sender, cases[i].contents);
            const char *refusal = NULL;
            assert_null(sender_try_finish(&sender, &refusal));
            assert_contains(refusal, cases[i].looks_like);
        }
    }
    assert_int_equal(json_array_size(list_traces(server, "")), 0);
    server_restart(server, SIGKILL);
    assert_int_equal(json_array_size(list_traces(server, "")), 0);
}

DEFINE_TEST(a_connection_that_sends_nothing_leaves_nothing)
{
    const struct server *server = server_start(NULL);
    stream_finish(stream_connect(server->port));
    assert_in_range(HTTP(server, .path = "/v1/traces", .body = BYTES("")).status, 400, 422);
    assert_int_equal(json_array_size(list_traces(server, "")), 0);
}

static void assert_set_aside(const struct server *server, struct bytes packet, const char *kind,
                             const char *example)
{
    const char *id = upload(server, "", joined(joined(BEFORE, packet), AFTER));
    const json_t *description = describe(server, id);
    assert_string_equal(json_at(description, "state"), "complete");
    assert_same_lines(json_table(json_object_get(description, "problems"), "kind count"),
                      format("%s 1\n", kind));
    assert_contains(json_at(description, "problems.0.example"), format("byte %zu", BEFORE.size));
    assert_contains(json_at(description, "problems.0.example"), example);
    assert_events(server, id, "", "name", "before\nafter\n");
    assert_same_bytes(http_get(server, format("/v1/traces/%s/rejected", id)), packet);
}

DEFINE_TEST(an_unusable_packet_is_counted_and_kept_aside_as_it_came)
{
    const struct server *server = server_start(NULL);
    assert_set_aside(server, BYTES("\x0a\x02\x5a\x7f"), "malformed_packet", "decode");
    assert_set_aside(server, TRACE("seq:1 ts:15 11:'\x1a\x7f'"), "malformed_packet", "decode");
    assert_set_aside(server, TRACE("deflate:'not deflate'"), "bad_bundle", "");
    assert_set_aside(server, TRACE("zstd:'not zstd'"), "bad_bundle", "");
    assert_set_aside(server, TRACE("seq:1 event{type:3}"), "bad_time", "no timestamp");
    assert_set_aside(server, TRACE("seq:1 ts:-5 event{type:3}"), "bad_time", "");
    assert_set_aside(server, TRACE("ts:15 event{type:3}"), "no_sequence_id", "sequence");
    assert_set_aside(server, TRACE("seq:1 ts:15 event{type:4 track:9 value:1}"), "bad_counter", "");
    assert_set_aside(server, TRACE("seq:1 ftrace{cpu:5000 event{ts:1 tid:1}}"), "unloadable", "");
}

static struct bytes nested_event(unsigned depth)
{
    const char *argument = "name:'leaf' int:1";
    for (unsigned level = 1; level < depth; level++)
        argument = format("name:'n' entry{%s}", argument);
    return TRACE(format("seq:1 ts:15 event{type:3 name:'deep' arg{%s}}", argument));
}

DEFINE_TEST(annotations_nest_to_the_limit_and_no_further)
{
    const struct server *server = server_start(NULL);
    assert_events(server, upload(server, "", nested_event(MAX_NESTING)), "", "name", "deep\n");
    assert_set_aside(server, nested_event(MAX_NESTING + 1), "over_limit", "max_nesting");
}

static struct bytes packet_of_zeroes(size_t size)
{
    struct buffer *packet = scope_buffer();
    encode_tagged(packet, 1, WIRE_BYTES, size);
    memset(buffer_reserve(packet, size), 0, size);
    packet->size += size;
    return buffer_bytes(packet);
}

DEFINE_TEST(a_packet_or_a_bundle_over_the_size_limit_is_set_aside)
{
    const struct server *server = server_start(NULL);
    const struct bytes packet = packet_of_zeroes(MAX_PACKET_BYTES + 1);
    struct buffer *bundle = scope_buffer();
    const size_t mark = encode_begin(bundle, 1);
    encode_bytes(bundle, 133, wrapped(packet, WRAP_ZSTD));
    encode_end(bundle, mark);
    assert_set_aside(server, packet, "over_limit", "max_packet_bytes");
    assert_set_aside(server, buffer_bytes(bundle), "over_limit", "max_packet_bytes");
}

DEFINE_TEST(broken_framing_ends_the_upload_at_its_offset_and_keeps_what_came_before)
{
    const struct bytes breaks[] = {BYTES("\x0f"), BYTES("\x0a\x80\x80\x80\x80\x80\x20")};
    for (enum way way = 0; way < WAY_COUNT; way++) {
        for (size_t i = 0; i < COUNT_OF(breaks); i++) {
            const struct server *server = server_start(NULL);
            const struct sender sender = sender_open(server, way);
            sender_write(&sender, joined(joined(BEFORE, breaks[i]), AFTER));
            const char *refusal = NULL;
            assert_null(sender_try_finish(&sender, &refusal));
            assert_contains(refusal, format("byte %zu", BEFORE.size));
            assert_events(server, await_trace(server, "state", "partial"), "", "name", "before\n");
        }
    }
}

DEFINE_TEST(labels_are_taken_to_their_limits_and_no_further)
{
    const struct server *server = server_start(NULL);
    const char *most = "source=a";
    for (unsigned i = 0; i < MAX_LABELS; i++)
        most = format("%s&label=k%u=v", most, i);
    const char *longest = format("label=k=%0*d", (int)MAX_LABEL_BYTES - 1, 0);
    const char *const cases[][3] = {{most, "&label=more=v", "max_labels"},
                                    {longest, "0", "max_label_bytes"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        upload(server, cases[i][0], BEFORE);
        const char *path = format("/v1/traces?%s%s", cases[i][0], cases[i][1]);
        const struct response refused = HTTP(server, .path = path, .body = BEFORE);
        assert_in_range(refused.status, 400, 431);
        assert_contains(error_of(refused, refused.status), cases[i][2]);
    }
    assert_int_equal(json_array_size(list_traces(server, "")), COUNT_OF(cases));
}

DEFINE_TEST(a_broken_or_oversized_head_is_refused_and_the_server_goes_on)
{
    const struct server *server = server_start(NULL);
    const char *const cases[][2] = {
        {"GET /healthz HTTP/1.1\r\nno colon here\r\n\r\n", "HTTP/1.1 400 "},
        {format("GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: %0*d\r\n\r\n", (int)MAX_HEAD_BYTES,
                0),
         "max_head_bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const int stream = stream_connect(server->port);
        stream_try_write(stream, bytes_of(cases[i][0]));
        assert_contains(stream_finish(stream), cases[i][1]);
    }
    http_get(server, "/healthz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_is_no_trace_is_named_and_leaves_nothing),
        TEST(a_connection_that_sends_nothing_leaves_nothing),
        TEST(an_unusable_packet_is_counted_and_kept_aside_as_it_came),
        TEST(annotations_nest_to_the_limit_and_no_further),
        TEST(a_packet_or_a_bundle_over_the_size_limit_is_set_aside),
        TEST(broken_framing_ends_the_upload_at_its_offset_and_keeps_what_came_before),
        TEST(labels_are_taken_to_their_limits_and_no_further),
        TEST(a_broken_or_oversized_head_is_refused_and_the_server_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
