/* `tracewell push --follow`. */
#include "tests/client/checks.h"
#include "tests/support/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static struct process *follow(const struct server *server)
{
    return command_start(server, LIST("push", "--follow", scratch_path("growing")));
}

DEFINE_TEST(a_file_is_sent_as_it_grows_and_a_second_run_goes_on_in_the_same_trace)
{
    const struct server *server = server_start(NULL);
    const char *path = scratch_path("growing");
    struct bytes rest = trace_of_instants(300);
    struct process *command = follow(server);
    await_message(command, "waiting for its first bytes");
    append_to_file(path, bytes_take(&rest, 1001));
    const char *id = next_id(command);
    append_to_file(path, bytes_take(&rest, 2002));
    await_value(server, id, "bytes_received", "3003");
    assert_string_equal(json_at(describe(server, id), "state"), "open");

    process_signal(command, SIGKILL);
    append_to_file(path, rest);
    command = follow(server);
    assert_string_equal(next_id(command), id);
    assert_string_equal(text_of(output_of(process_signal(command, SIGINT))), "");
    assert_whole(server, id, 300);
}

DEFINE_TEST(following_ends_when_the_recorder_closes_the_file)
{
    const struct server *server = server_start(NULL);
    struct bytes rest = trace_of_instants(300);
    const int file = open(scratch_path("growing"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    stream_write(file, bytes_take(&rest, 1001));
    struct process *command = follow(server);
    const char *id = next_id(command);
    sleep(2); /* how long it holds the file is what makes a writer its recorder */
    stream_write(file, rest);
    close(file);
    output_of(process_finish(command));
    assert_whole(server, id, 300);
}

DEFINE_TEST(another_recording_under_the_same_name_is_never_spliced_to_the_first)
{
    const struct server *server = server_start(NULL);
    const struct bytes start = trace_of_instants(50);
    struct process *command = follow(server);
    scratch_file("growing", joined(start, TRACE("system{name:'first'}")));
    const char *first = next_id(command);
    process_signal(command, SIGKILL);

    for (size_t count = 100; count <= 200;
         count += 100) { /* after a partial trace, then a complete one */
        scratch_file("growing", trace_of_instants(count));
        command = follow(server);
        const char *id = next_id(command);
        output_of(process_signal(command, SIGTERM));
        assert_whole(server, id, count);
    }
    assert_int_equal(count_traces(server, ""), 3);
    assert_int_equal(count_instants(download(server, first, "")), 50);
}

DEFINE_TEST(a_file_that_shrinks_ends_its_trace_as_partial)
{
    const struct server *server = server_start(NULL);
    const char *path = scratch_file("growing", trace_of_instants(50));
    struct process *command = follow(server);
    const char *id = next_id(command);
    assert_int_equal(truncate(path, 10), 0);
    const struct outcome outcome = process_finish(command);
    assert_int_equal(outcome.status, 5);
    assert_contains(outcome.errors, "truncated");
    await_value(server, id, "state", "partial");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_is_sent_as_it_grows_and_a_second_run_goes_on_in_the_same_trace),
        TEST(following_ends_when_the_recorder_closes_the_file),
        TEST(another_recording_under_the_same_name_is_never_spliced_to_the_first),
        TEST(a_file_that_shrinks_ends_its_trace_as_partial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
