/* `tracewell push` of files and pipes, when links and servers fail and when it is run again. */
#include "protocol/base/limits.h"
#include "tests/client/checks.h"
#include "tests/client/relay.h"
#include "tests/support/stream.h"

#include <signal.h>

#define LONG_COUNT 100000 /* several pieces */

static struct process *start_pipe(const struct server *server, const char *const *arguments,
                                  struct bytes first)
{
    struct process *command = command_start(server, arguments);
    stream_write(command->input, first);
    return command;
}

DEFINE_TEST(a_rerun_prints_the_same_id_unless_content_source_or_labels_differ)
{
    const struct server *server = server_start(NULL);
    const char *file = scratch_file("a.pftrace", trace_of_instants(5));
    const char *copy = scratch_file("b.pftrace", trace_of_instants(5));
    const char *id = only_id(COMMAND(server, "push", "--label", "a=1", "--label", "b=2", file));
    assert_string_equal(
        COMMAND(server, "push", "--label", "b=2", "--label", "a=1", copy, file).text,
        format("%s\n%s\n", id, id));
    assert_int_equal(count_traces(server, ""), 1);

    only_id(COMMAND(server, "push", "--label", "a=2", "--label", "b=1", file));
    only_id(COMMAND(server, "push", "--label", "a=1", "--label", "b=2", "--source", "other", file));
    scratch_file("a.pftrace", trace_of_instants(6));
    assert_whole(server, only_id(COMMAND(server, "push", "--label", "a=1", "--label", "b=2", file)),
                 6);
    assert_int_equal(count_traces(server, ""), 4);
}

DEFINE_TEST(many_files_get_their_ids_in_order_and_a_bad_one_stops_no_other)
{
    const struct server *server = server_start(NULL);
    const char *arguments[46] = {"push", "--source", "{stem}", scratch_path("missing"),
                                 scratch_file("notes", BYTES("some text"))};
    for (size_t i = 0; i < 40; i++)
        arguments[5 + i] = scratch_file(format("t%zu.pftrace.gz", i),
                                        wrapped(long_trace(i == 0 ? LONG_COUNT : i, i), WRAP_GZIP));
    const struct outcome outcome = process_finish(command_start(server, arguments));
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "missing: cannot open it: No such file");
    assert_contains(outcome.errors, "notes: this is not a Perfetto trace");
    struct bytes ids = outcome.output;
    for (size_t i = 0; i < 40; i++)
        assert_string_equal(json_at(describe(server, text_of(bytes_split(&ids, '\n'))), "source"),
                            format("t%zu", i));
    assert_int_equal(ids.size, 0);
}

DEFINE_TEST(files_and_pipes_arrive_whole_over_a_link_that_keeps_breaking)
{
    const struct server *server = server_start(NULL);
    const struct server *relay =
        relay_start(server, (struct faults){.seed = 1, .cut_within_bytes = 200 * KIB});
    for (enum wrapping wrapping = 0; wrapping < WRAP_COUNT; wrapping++) {
        const struct bytes trace = wrapped(long_trace(LONG_COUNT, 1), wrapping);
        assert_whole(server, only_id(COMMAND(relay, "push", scratch_file("t", trace))), LONG_COUNT);
        assert_whole(server, only_id(process_finish(start_pipe(relay, LIST("push", "-"), trace))),
                     LONG_COUNT);
    }
    assert_int_equal(count_traces(server, ""), 2 * WRAP_COUNT);
    assert_int_equal(count_spool_entries(), 0);
}

DEFINE_TEST(a_lost_reply_makes_no_second_trace)
{
    const ServerFrame__BodyCase kinds[] = {SERVER_FRAME__BODY_WELCOME, SERVER_FRAME__BODY_ACK,
                                           SERVER_FRAME__BODY_DONE};
    const struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct server *relay = relay_start(server, (struct faults){.lost_kind = kinds[i]});
        assert_whole(
            server,
            only_id(process_finish(start_pipe(relay, LIST("push", "-"), trace_of_instants(9)))), 9);
        assert_int_equal(count_traces(server, ""), i + 1);
    }
}

DEFINE_TEST(a_killed_push_goes_on_when_it_is_run_again)
{
    const struct server *server = server_start(NULL);
    const struct server *slow = relay_start(server, (struct faults){.delay_us = 20000});
    const char *file = scratch_file("t", long_trace(4 * LONG_COUNT, 1));
    struct process *first = command_start(slow, LIST("push", file));
    const char *id = next_id(first);
    process_signal(first, SIGKILL);
    await_value(server, id, "state", "partial");
    assert_string_equal(only_id(COMMAND(server, "push", file)), id);
    assert_whole(server, id, 4 * LONG_COUNT);
}

DEFINE_TEST(a_server_that_was_never_reached_is_an_error_unless_told_to_wait)
{
    struct server *server = server_start(NULL);
    server_stop(server, SIGTERM);
    const char *file = scratch_file("t", trace_of_instants(3));
    const struct outcome outcome =
        COMMAND(server, "push", file, scratch_file("u", trace_of_instants(4)));
    assert_int_equal(outcome.status, 3);
    assert_string_equal(
        outcome.errors,
        format("tracewell: %s: cannot reach %s: connection refused\n", file, server->url));
    assert_int_equal(COMMAND(server, "push", "-").status, 3);
    assert_int_equal(count_spool_entries(), 0);

    struct process *patient = command_start(server, LIST("push", "--wait", file));
    await_message(patient, "waiting");
    server_resume(server);
    assert_whole(server, only_id(process_finish(patient)), 3);
}

DEFINE_TEST(a_cut_off_input_is_stored_as_partial_and_says_so)
{
    const struct server *server = server_start(NULL);
    for (enum wrapping wrapping = 0; wrapping < WRAP_COUNT; wrapping++) {
        struct bytes trace = wrapped(long_trace(20000, 1), wrapping);
        trace.size -= 99;
        const struct outcome outcomes[] = {
            COMMAND(server, "push", scratch_file("t", trace)),
            process_finish(start_pipe(server, LIST("push", "-"), trace))};
        for (size_t i = 0; i < COUNT_OF(outcomes); i++) {
            assert_int_equal(outcomes[i].status, 5);
            struct bytes output = outcomes[i].output;
            const char *id = text_of(bytes_split(&output, '\n'));
            await_value(server, id, "state", "partial");
            assert_in_range(count_instants(download(server, id, "")), 15000, 19999);
        }
    }
}

DEFINE_TEST(what_a_pipe_left_in_the_spool_is_sent_later)
{
    struct server *server = server_start(NULL);
    for (int is_asked = 0; is_asked < 2; is_asked++) {
        struct bytes rest = long_trace(LONG_COUNT, 1);
        struct process *command =
            start_pipe(server, LIST("push", "--retry-for", "0s", "-"), bytes_take(&rest, MIB));
        const char *id = next_id(command);
        server_stop(server, SIGKILL);
        stream_write(command->input, rest);
        const struct outcome outcome = process_finish(command);
        assert_int_equal(outcome.status, 3);
        assert_contains(outcome.errors, "--leftovers");

        server_resume(server);
        if (is_asked)
            assert_string_equal(only_id(COMMAND(server, "push", "--leftovers")), id);
        else
            assert_string_not_equal(only_id(process_finish(start_pipe(server, LIST("push", "-"),
                                                                      trace_of_instants(1)))),
                                    id);
        assert_whole(server, id, LONG_COUNT);
        assert_int_equal(count_spool_entries(), 0);
    }
}

/* Instant i is at 1000 + 10 i on an incremental clock, and its counter has reached 3 (i + 1). */
static struct bytes incremental_trace(size_t count)
{
    struct buffer *trace = scope_buffer();
    trace_add(trace, "seq:1 flags:1 defaults{clock:64 event{track:1 extra_track:2}}"
                     " snapshot{clock{id:6 ts:990} clock{id:64 ts:990 incremental:1}}");
    trace_add(trace, "seq:1 track{uuid:1 thread{pid:1 tid:2}}");
    trace_add(trace, "seq:1 track{uuid:2 counter{incremental:1}}");
    for (size_t i = 0; i < count; i++)
        trace_add(trace, "seq:1 flags:2 ts:10 event{type:3 extra:3 name:'%zu %zx'}", i,
                  i * 2654435761U);
    return buffer_bytes(trace);
}

DEFINE_TEST(a_full_spool_never_stalls_the_recorder_and_what_follows_the_loss_is_right)
{
    struct server *server = server_start(NULL);
    struct bytes rest = incremental_trace(LONG_COUNT);
    struct process *command =
        start_pipe(server, LIST("push", "--spool-size", "64KiB", "-"), bytes_take(&rest, 1000));
    const char *id = next_id(command);
    server_stop(server, SIGKILL);
    stream_write(command->input, bytes_take(&rest, rest.size - 1000));
    await_message(command, "events are being dropped");
    server_resume(server);
    await_value(server, id, "problems.0.kind", "dropped_on_device");
    stream_write(command->input, rest);
    const struct outcome outcome = process_finish(command);
    assert_int_equal(outcome.status, 0);
    assert_contains(outcome.errors, "dropped_on_device");

    size_t count = 0;
    size_t serial = 0;
    struct bytes trace = download(server, id, "intern=0");
    for (struct bytes packet; trace_next(&trace, &packet);) {
        if (field_at(packet, "packet.event").number == 0)
            continue;
        serial = strtoul(text_of(field_at(packet, "packet.event.name").bytes), NULL, 10);
        assert_int_equal(field_at(packet, "packet.ts").value, 1000 + 10 * serial);
        assert_int_equal(field_at(packet, "packet.event.extra").value, 3 * (serial + 1));
        count++;
    }
    assert_int_equal(serial, LONG_COUNT - 1);
    assert_string_equal(json_at(describe(server, id), "problems.0.count"),
                        format("%zu", LONG_COUNT - count));
}

DEFINE_TEST(with_no_drop_a_tiny_spool_loses_nothing)
{
    const struct server *server = server_start(NULL);
    const struct server *slow = relay_start(server, (struct faults){.delay_us = 1000});
    struct process *command = start_pipe(
        slow, LIST("push", "--no-drop", "--spool-size", "64KiB", "-"), long_trace(LONG_COUNT, 1));
    assert_whole(server, only_id(process_finish(command)), LONG_COUNT);
}

DEFINE_TEST(an_interrupt_leaves_the_recorder_time_to_write_its_last_data)
{
    const struct server *server = server_start(NULL);
    struct bytes rest = trace_of_instants(100);
    struct process *command = start_pipe(server, LIST("push", "-"), bytes_take(&rest, 500));
    const char *id = next_id(command);
    assert_int_equal(kill(command->pid, SIGINT), 0);
    stream_write(command->input, rest);
    output_of(process_finish(command));
    assert_whole(server, id, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_rerun_prints_the_same_id_unless_content_source_or_labels_differ),
        TEST(many_files_get_their_ids_in_order_and_a_bad_one_stops_no_other),
        TEST(files_and_pipes_arrive_whole_over_a_link_that_keeps_breaking),
        TEST(a_lost_reply_makes_no_second_trace),
        TEST(a_killed_push_goes_on_when_it_is_run_again),
        TEST(a_server_that_was_never_reached_is_an_error_unless_told_to_wait),
        TEST(a_cut_off_input_is_stored_as_partial_and_says_so),
        TEST(what_a_pipe_left_in_the_spool_is_sent_later),
        TEST(a_full_spool_never_stalls_the_recorder_and_what_follows_the_loss_is_right),
        TEST(with_no_drop_a_tiny_spool_loses_nothing),
        TEST(an_interrupt_leaves_the_recorder_time_to_write_its_last_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
