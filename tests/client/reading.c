/* The commands that read and change what a server holds. */
#include "tests/client/checks.h"
#include "tests/client/relay.h"
#include "tests/support/decoder.h"
#include "tests/support/stream.h"

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static const char *text_from(struct outcome outcome)
{
    return text_of(output_of(outcome));
}

DEFINE_TEST(bad_usage_and_missing_traces_have_their_own_exit_codes)
{
    const struct server *server = server_start(NULL);
    const char *missing = "0123456789abcdef01234567";
    const char *const *const usages[] = {LIST("frobnicate"),
                                         LIST("ls", "--colour"),
                                         LIST("push"),
                                         LIST("push", "--label", "x", "f"),
                                         LIST("push", "--remove", "f"),
                                         LIST("get"),
                                         LIST("get", missing, "--split", "60"),
                                         LIST("edit", missing),
                                         LIST("rm"),
                                         LIST("ls", "--server", "ftp://x"),
                                         LIST("tail", "--format", "csv")};
    for (size_t i = 0; i < COUNT_OF(usages); i++)
        assert_int_equal(process_finish(command_start(server, usages[i])).status, 2);
    assert_int_equal(COMMAND(server, "show", missing).status, 4);
    assert_int_equal(COMMAND(server, "rm", missing).status, 4);
    assert_int_equal(COMMAND(server, "get", missing).status, 4);
    assert_contains(text_from(COMMAND(server, "--json", "get", "--help")), "--min-level");
}

DEFINE_TEST(ls_show_and_edit_agree)
{
    const struct server *server = server_start(NULL);
    const char *first = upload(server, "source=one&label=gone=1", trace_of_instants(3));
    const char *second = upload(server, "source=two", trace_of_instants(4));
    assert_string_equal(text_from(COMMAND(server, "ls", "-q")), format("%s\n%s\n", second, first));
    assert_string_equal(text_from(COMMAND(server, "ls", "-q", "-n", "1")), format("%s\n", second));
    assert_contains(text_from(COMMAND(server, "show", first)), "guessed from when it arrived");

    output_of(COMMAND(server, "edit", first, "--label", "note=a&b =c", "--unlabel", "gone",
                      "--wall-offset", "-1.5s", "--keep"));
    const json_t *list =
        json_of(output_of(COMMAND(server, "ls", "--json", "--label", "note=a&b =c")));
    assert_string_equal(
        json_table(json_object_get(list, "traces"), "id labels keep wall_offset_ns"),
        format("%s {\"note\":\"a&b =c\"} true -1500000000\n", first));
    assert_contains(text_from(COMMAND(server, "show", first)), "-1500000000 ns, set by hand");
    assert_contains(text_from(COMMAND(server, "ls")), format("%s  one     complete  ", first));
    const json_t *edited =
        json_of(output_of(COMMAND(server, "edit", first, "--wall-offset", "auto", "--json")));
    assert_string_equal(json_at(edited, "wall_offset_origin"), "arrival");
}

DEFINE_TEST(a_failed_get_leaves_what_was_there)
{
    struct server *server = server_start(NULL);
    const char *id = upload(server, "", long_trace(400000, 1));
    const char *path = scratch_file("out.pftrace", BYTES("earlier"));
    /* The shell's limit on file size makes the writes fail midway. */
    const char *script = "trap '' XFSZ; ulimit -f 100; \"$0\" --server \"$1\" get \"$2\" -o \"$3\" "
                         "|| \"$0\" --server \"$1\" get \"$2\" >>\"$3\"";
    const struct outcome outcome = RUN("sh", "-c", script, TRACEWELL, server->url, id, path);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.errors, "cannot write standard output: File too large");
    assert_string_equal(text_of(read_file(path)), "earlier");
    assert_string_equal(RUN("find", scratch_path(""), "-name", "*.part").text, "");

    struct process *command = command_start(server, LIST("get", id, "--format", "ndjson"));
    stream_read_until(command->output, "\n");
    server_stop(server, SIGKILL);
    const struct outcome cut = process_finish(command);
    assert_int_equal(cut.status, 3);
    assert_contains(cut.errors, "was cut off");
}

DEFINE_TEST(get_takes_windows_filters_and_merges)
{
    const struct server *server = server_start(NULL);
    const char *first = upload(server, "source=one&label=rank=0", trace_of_instants(30));
    const char *second = upload(server, "source=two&label=rank=1", trace_of_instants(1));
    const char *path = scratch_path("out.ndjson");
    output_of(COMMAND(server, "get", first, "--from", "1090", "--to", "-170ns", "--name", "!step10",
                      "-o", path));
    assert_string_equal(ndjson_table(read_file(path), "name"), "step9\nstep11\n");

    const struct bytes merged =
        output_of(COMMAND(server, "get", first, second, "--name", "step0", "--json"));
    assert_string_equal(ndjson_table(merged, "name"), "step0\nstep0\n");
    const struct bytes selected =
        output_of(COMMAND(server, "get", "--source", "t*", "--name-by", "label:rank"));
    assert_int_equal(count_packets_with(selected, "packet.event"), 1);
    const struct bytes machine = packet_with(selected, "packet.system.name");
    assert_string_equal(text_of(field_at(machine, "packet.system.name").bytes), "1");
}

/* Returns the times of the events of all pieces, each of which must open alone. */
static const char *split(const struct server *server, const char *id, const char *amount,
                         size_t most_bytes, size_t *count)
{
    struct bytes names =
        output_of(COMMAND(server, "get", id, "--split", amount, "-o", scratch_path("t.pftrace")));
    struct buffer *times = scope_buffer();
    for (*count = 0; names.size > 0;) {
        const char *name = text_of(bytes_split(&names, '\n'));
        assert_string_equal(name, scratch_path(format("t-%04zu.pftrace", ++*count)));
        assert_in_range(read_file(name).size, 1, most_bytes);
        buffer_append(times, bytes_of(json_table(decode_events(read_file(name)), "ts tid name")));
    }
    return buffer_string(times);
}

DEFINE_TEST(the_pieces_of_a_split_hold_every_event_once)
{
    const struct server *server = server_start(NULL);
    struct buffer *trace = scope_buffer();
    buffer_append(trace, trace_of_instants(1000));
    for (size_t i = 0; i < 2000; i++) /* a denser burst, after a gap */
        trace_add(trace, "seq:1 ts:%zu event{type:3 track:1 name:'burst'}", 90000 + i / 2);
    const char *id = upload(server, "", buffer_bytes(trace));
    const struct bytes whole = download(server, id, "");
    const char *expected = json_table(decode_events(whole), "ts tid name");
    size_t count = 0;
    assert_same_lines(split(server, id, "10us", whole.size, &count), expected);
    assert_int_equal(count, 9);
    assert_same_lines(split(server, id, "8kB", 8000, &count), expected);
    assert_in_range(count, whole.size / 8000, whole.size / 4000);

    assert_contains(COMMAND(server, "get", id, "--split", "10B", "-o", scratch_path("u")).errors,
                    "even the shortest window");
    assert_contains(COMMAND(server, "get", id, "--split", "1ns", "-o", scratch_path("u")).errors,
                    "more than 9999 pieces");
}

/* Plays the server, so that the stream can stop anywhere. Returns what the command printed. */
static struct bytes tail(const char *format_name, const char *query, struct bytes body)
{
    struct server stand_in = {0};
    const int listener = listen_on_loopback(&stand_in);
    struct process *command = command_start(
        &stand_in, LIST("tail", "--source", "a b*", "--delay-ms", "0", "--format", format_name));
    const int connection = accept(listener, NULL, NULL);
    assert_contains(stream_read_until(connection, "\r\n\r\n"),
                    format("GET /v1/tail?%s&source=a%%20b%%2A&delay_ms=0 ", query));
    stream_write(connection, joined(BYTES("HTTP/1.1 200 OK\r\n\r\n"), body));
    struct pollfd output = {command->output, POLLIN, 0};
    assert_int_equal(poll(&output, 1, PATIENCE_MS), 1);
    const struct outcome outcome = process_signal(command, SIGINT);
    close(connection);
    close(listener);
    return output_of(outcome);
}

DEFINE_TEST(a_tail_prints_only_whole_events_and_keeps_a_devices_text_as_text)
{
    const struct bytes lines =
        BYTES("{\"source\":\"board\",\"wall_ns\":\"1000001000\",\"type\":\"begin\",\"name\":"
              "\"\\u001b[31m\","
              "\"process\":\"app\",\"pid\":1,\"tid\":2,\"args\":{\"n\":7}}\n"
              "{\"type\":\"gap\",\"missed\":12}\n"
              "{\"source\":\"b\",\"wall_ns\":\"2000000000\",\"type\":\"counter\",\"track\":\"fps\","
              "\"pid\":1,\"value\":59.9,\"late\":true}\n");
    const struct bytes stream = joined(joined(BYTES("\n"), lines), BYTES("\n{\"cut\":"));
    assert_same_bytes(tail("ndjson", "format=ndjson", stream), lines);
    const char *first = text_of(output_of(RUN("env", "-i", "date", "-d@1", "+%T.000001")));
    const char *second = text_of(output_of(RUN("env", "-i", "date", "-d@2", "+%T.000000")));
    assert_string_equal(text_of(tail("text", "format=ndjson", stream)),
                        format("%.15s board app/2 begin    \\x1b[31m n=7\n"
                               "-- missed 12 events --\n"
                               "%.15s b     1     counter  fps 59.9 [late]\n",
                               first, second));
    const struct bytes trace = trace_of_instants(3);
    assert_same_bytes(tail("pftrace", "format=pftrace", joined(trace, BYTES("\x0a\x09 cut"))),
                      trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(bad_usage_and_missing_traces_have_their_own_exit_codes),
        TEST(ls_show_and_edit_agree),
        TEST(a_failed_get_leaves_what_was_there),
        TEST(get_takes_windows_filters_and_merges),
        TEST(the_pieces_of_a_split_hold_every_event_once),
        TEST(a_tail_prints_only_whole_events_and_keeps_a_devices_text_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
