/* The three ways in, with every wrapping, and traces that are open, cut off or interrupted. */
#include "tests/support/decoder.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <signal.h>
#include <unistd.h>

/* Requires the first `count` events of trace_of_instants(). */
static void assert_instants(const struct server *server, const char *id, size_t count)
{
    struct buffer *expected = scope_buffer();
    for (size_t i = 0; i < count; i++)
        buffer_printf(expected, "%zu step%zu 2\n", 1000 + 10 * i, i);
    assert_events(server, id, "", "ts name tid", buffer_string(expected));
}

static void assert_state(const struct server *server, const char *id, const char *state)
{
    assert_string_equal(json_at(describe(server, id), "state"), state);
}

DEFINE_TEST(every_way_takes_every_wrapping_and_bundle)
{
    const struct server *server = server_start(NULL);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        for (enum wrapping outer = 0; outer < WRAP_COUNT; outer++) {
            for (enum wrapping inner = 0; inner < WRAP_COUNT; inner++) {
                const struct sender sender = sender_open(server, way);
                sender_write(&sender, wrapped(bundled(trace_of_instants(100), inner, 7), outer));
                const char *id = sender_finish(&sender);
                assert_state(server, id, "complete");
                assert_string_equal(json_at(describe(server, id), "packets"), "101");
                assert_instants(server, id, 100);
            }
        }
    }
}

/* The pause lets each byte arrive in a read of its own. The result must not depend on that. */
DEFINE_TEST(a_stream_may_be_split_at_every_byte)
{
    const struct server *server = server_start(NULL);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        for (enum wrapping wrapping = 0; wrapping < WRAP_COUNT; wrapping++) {
            const struct sender sender = sender_open(server, way);
            struct bytes rest = wrapped(bundled(trace_of_instants(6), wrapping, 4), wrapping);
            for (; rest.size > 0; usleep(500))
                sender_write(&sender, bytes_take(&rest, 1));
            assert_instants(server, sender_finish(&sender), 6);
        }
    }
}

DEFINE_TEST(compressed_members_join_inside_a_packet)
{
    const struct server *server = server_start(NULL);
    for (enum wrapping wrapping = WRAP_GZIP; wrapping < WRAP_COUNT; wrapping++) {
        struct bytes rest = trace_of_instants(20);
        const struct bytes first = wrapped(bytes_take(&rest, 101), wrapping);
        assert_instants(server, upload(server, "", joined(first, wrapped(rest, wrapping))), 20);
    }
}

DEFINE_TEST(bundles_of_both_kinds_mix_and_leave_unpacked)
{
    const struct server *server = server_start(NULL);
    struct bytes rest = trace_of_instants(20);
    const struct bytes first = bundled(bytes_take(&rest, trace_of_instants(9).size), WRAP_GZIP, 3);
    const char *id = upload(server, "", joined(first, bundled(rest, WRAP_ZSTD, 3)));
    assert_instants(server, id, 20);
}

DEFINE_TEST(a_trace_of_many_frames_comes_back_whole)
{
    const struct server *server = server_start(NULL);
    const struct bytes trace = trace_of_instants(120000);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct sender sender = sender_open(server, way);
        sender_write(&sender, trace);
        const char *id = sender_finish(&sender);
        assert_string_equal(json_at(describe(server, id), "bytes_received"),
                            format("%zu", trace.size));
        assert_int_equal(count_packets_with(download(server, id, ""), "packet.event"), 120000);
    }
}

DEFINE_TEST(push_prints_an_id_for_each_file)
{
    const struct server *server = server_start(NULL);
    const char *one = scratch_file("one.pftrace", trace_of_instants(1));
    const char *two = scratch_file("two.pftrace", wrapped(trace_of_instants(2), WRAP_GZIP));
    const struct outcome pushed =
        COMMAND(server, "push", "--source", "lab-{stem}", "--label", "run=7", one, two);
    struct bytes ids = output_of(pushed);
    assert_string_equal(pushed.errors, "");
    for (size_t count = 1; count <= 2; count++) {
        const char *id = text_of(bytes_split(&ids, '\n'));
        assert_instants(server, id, count);
        assert_string_equal(json_at(describe(server, id), "source"),
                            count == 1 ? "lab-one" : "lab-two");
        assert_string_equal(json_at(describe(server, id), "labels"), "{\"run\":\"7\"}");
    }
    assert_int_equal(ids.size, 0);
}

DEFINE_TEST(a_bare_stream_is_named_by_its_address_and_answered_in_one_line)
{
    const struct server *server = server_start(NULL);
    const int stream = stream_connect(server->port);
    stream_write(stream, trace_of_instants(3));
    const char *reply = stream_finish(stream);
    assert_string_equal(strchrnul(reply, '\n'), "\n");
    assert_string_equal(json_at(json_of(bytes_of(reply)), "source"), "127.0.0.1");
    assert_string_equal(json_at(json_of(bytes_of(reply)), "state"), "complete");
}

DEFINE_TEST(a_post_that_expects_it_is_told_to_continue)
{
    const struct server *server = server_start(NULL);
    const struct bytes trace = trace_of_instants(3);
    const int stream = stream_connect(server->port);
    stream_write(stream, bytes_of(format("POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n"
                                         "Expect: 100-continue\r\nContent-Length: %zu\r\n\r\n",
                                         trace.size)));
    assert_contains(stream_read_until(stream, "\r\n\r\n"), "HTTP/1.1 100 ");
    stream_write(stream, trace);
    assert_contains(stream_read_until(stream, "\r\n"), "HTTP/1.1 201 ");
    close(stream);
    assert_instants(server, await_trace(server, "state", "complete"), 3);
}

DEFINE_TEST(a_trace_can_be_read_while_it_is_being_sent)
{
    const struct server *server = server_start(NULL);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct sender sender = sender_open(server, way);
        struct bytes rest = trace_of_instants(10);
        sender_write(&sender, bytes_take(&rest, trace_of_instants(2).size + 5));
        const char *id = await_trace(server, "packets", "3");
        assert_state(server, id, "open");
        assert_instants(server, id, 2);
        sender_write(&sender, rest);
        assert_string_equal(sender_finish(&sender), id);
        assert_instants(server, id, 10);
    }
}

DEFINE_TEST(a_stream_that_ends_inside_a_packet_is_partial)
{
    const struct server *server = server_start(NULL);
    for (enum way way = 0; way < WAY_COUNT; way++) {
        const struct sender sender = sender_open(server, way);
        struct bytes rest = trace_of_instants(10);
        sender_write(&sender, bytes_take(&rest, trace_of_instants(4 + way).size + 5));
        const char *refusal = NULL;
        sender_try_finish(&sender, &refusal);
        const char *id = await_trace(server, "packets", format("%u", 5 + way));
        assert_state(server, id, "partial");
        assert_instants(server, id, 4 + way);
    }
}

DEFINE_TEST(a_post_whose_connection_drops_is_partial)
{
    const struct server *server = server_start(NULL);
    const struct sender sender = sender_open(server, WAY_CHUNKED);
    sender_write(&sender, trace_of_instants(4));
    await_trace(server, "packets", "5");
    close(sender.stream);
    assert_instants(server, await_trace(server, "state", "partial"), 4);
}

DEFINE_TEST(a_cut_off_gzip_stream_is_partial)
{
    const struct server *server = server_start(NULL);
    struct bytes packed = wrapped(trace_of_instants(30), WRAP_GZIP);
    packed.size -= 4; /* of its trailer */
    HTTP(server, .path = "/v1/traces", .body = packed);
    assert_instants(server, await_trace(server, "state", "partial"), 30);
}

DEFINE_TEST(acknowledged_traces_and_deletions_survive_a_stop_or_a_kill)
{
    static const int signals[] = {SIGKILL, SIGTERM, SIGKILL, SIGKILL, SIGTERM};
    struct server *server = server_start(NULL);
    const char *ids[COUNT_OF(signals)];
    const char *doomed = upload(server, "", trace_of_instants(1));
    for (size_t round = 0; round < COUNT_OF(signals); round++) {
        const struct sender sender = sender_open(server, round % WAY_COUNT);
        sender_write(&sender, trace_of_instants(50 + round));
        ids[round] = sender_finish(&sender);
        output_of(COMMAND(server, "rm", doomed));
        doomed = upload(server, "source=doomed&label=k=v", trace_of_instants(1));
        const char *const columns = "id source labels state packets start_ns end_ns";
        const char *before = json_table(list_traces(server, ""), columns);

        server_restart(server, signals[round]);
        assert_same_lines(json_table(list_traces(server, ""), columns), before);
        assert_int_equal(json_array_size(list_traces(server, "")), round + 2);
        for (size_t i = 0; i <= round; i++)
            assert_instants(server, ids[i], 50 + i);
    }
}

/* With a checkpoint between the two halves, the second is resolved from saved state. */
DEFINE_TEST(a_push_goes_on_after_the_server_is_killed)
{
    struct server *server = server_start(LIST("--block-bytes", "100"));
    const struct sender sender = sender_open(server, WAY_PUSH);
    struct bytes rest =
        TRACE("seq:1 flags:1 snapshot{clock{id:6 ts:500} clock{id:64 incremental:1}}"
              " defaults{clock:64} interned{name{iid:1 text:'tick'}}",
              "seq:1 flags:2 ts:1 event{type:3 name_iid:1}",
              "seq:1 flags:2 ts:2 event{type:3 name_iid:1}",
              "seq:1 flags:2 ts:3 event{type:3 name_iid:1}");
    sender_write(&sender, bytes_take(&rest, rest.size - 20));
    const char *id = await_trace(server, "packets", "2");
    server_restart(server, SIGTERM);
    sender_write(&sender, bytes_take(&rest, 10));
    await_trace(server, "packets", "3");
    server_restart(server, SIGKILL);
    sender_write(&sender, rest);
    assert_string_equal(sender_finish(&sender), id);
    assert_events(server, id, "", "ts name", "501 tick\n503 tick\n506 tick\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_way_takes_every_wrapping_and_bundle),
        TEST(a_stream_may_be_split_at_every_byte),
        TEST(compressed_members_join_inside_a_packet),
        TEST(bundles_of_both_kinds_mix_and_leave_unpacked),
        TEST(a_trace_of_many_frames_comes_back_whole),
        TEST(push_prints_an_id_for_each_file),
        TEST(a_bare_stream_is_named_by_its_address_and_answered_in_one_line),
        TEST(a_post_that_expects_it_is_told_to_continue),
        TEST(a_trace_can_be_read_while_it_is_being_sent),
        TEST(a_stream_that_ends_inside_a_packet_is_partial),
        TEST(a_post_whose_connection_drops_is_partial),
        TEST(a_cut_off_gzip_stream_is_partial),
        TEST(acknowledged_traces_and_deletions_survive_a_stop_or_a_kill),
        TEST(a_push_goes_on_after_the_server_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
