/* `tracewell push --watch`. */
#include "tests/client/checks.h"
#include "tests/support/stream.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void make_folder(const char *name)
{
    output_of(RUN("mkdir", "-p", scratch_path(name)));
}

static struct process *watch(const struct server *server, const char *flag)
{
    make_folder("in");
    return command_start(server,
                         LIST("push", "--watch", scratch_path("in"), "--source", "{dir}", flag));
}

static void assert_next(const struct server *server, const struct process *watcher,
                        const char *source, size_t count)
{
    const char *id = next_id(watcher);
    await_value(server, id, "state", "complete");
    assert_string_equal(json_at(describe(server, id), "source"), source);
    assert_whole(server, id, count);
}

static void await_spool_entries(size_t count)
{
    for (int tries = 0; count_spool_entries() != count;)
        pause_or_fail(&tries, "the spool's entries");
}

/* Requires that it has printed no further id. */
static void stop(struct process *watcher)
{
    await_spool_entries(0);
    assert_string_equal(text_of(output_of(process_signal(watcher, SIGTERM))), "");
}

DEFINE_TEST(each_finished_file_is_sent_once_from_any_subfolder)
{
    const struct server *server = server_start(NULL);
    make_folder("in/old");
    scratch_file("in/old/a", trace_of_instants(1));
    const int unfinished = open(scratch_path("in/slow"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    struct bytes rest = trace_of_instants(20);
    stream_write(unfinished, bytes_take(&rest, 200));
    struct process *watcher = watch(server, NULL);
    assert_next(server, watcher, "old", 1);

    make_folder("in/new/deep");
    scratch_file("in/new/deep/b.tmp", trace_of_instants(2));
    assert_int_equal(rename(scratch_path("in/new/deep/b.tmp"), scratch_path("in/new/deep/b")), 0);
    assert_next(server, watcher, "deep", 2);
    scratch_file("in/old/same-content", trace_of_instants(1));
    stream_write(unfinished, rest);
    close(unfinished);
    assert_next(server, watcher, "in", 20);
    stop(watcher);
    assert_int_equal(count_traces(server, ""), 3);
    assert_int_equal(access(scratch_path("in/old/a"), F_OK), 0);
}

DEFINE_TEST(a_restart_sends_nothing_again_even_what_the_server_has_deleted)
{
    const struct server *server = server_start(NULL);
    struct process *watcher = watch(server, NULL);
    scratch_file("in/a", trace_of_instants(1));
    const char *id = next_id(watcher);
    stop(watcher);
    output_of(COMMAND(server, "rm", id));

    scratch_file("in/b", trace_of_instants(2));
    watcher = watch(server, NULL);
    assert_next(server, watcher, "in", 2);
    stop(watcher);
    assert_int_equal(count_traces(server, ""), 1);
}

/* The copy is made before the manifest, so the latter shows that a file has been taken. */
static void await_taken(size_t count)
{
    const char *expected = format("%.*s", (int)count, "..........");
    for (int tries = 0;
         strcmp(RUN("find", spool_path(), "-name", "manifest", "-size", "+0", "-printf", ".").text,
                expected) != 0;)
        pause_or_fail(&tries, "a copy in the spool");
}

DEFINE_TEST(snapshots_that_reuse_a_name_while_the_server_is_away_all_arrive)
{
    struct server *server = server_start(NULL);
    server_stop(server, SIGTERM);
    struct process *watcher = watch(server, "--remove");
    for (size_t count = 1; count <= 3; count++) {
        scratch_file("in/snapshot.0", trace_of_instants(count));
        await_taken(count);
    }
    process_signal(watcher, SIGKILL);
    assert_int_equal(access(scratch_path("in/snapshot.0"), F_OK), 0);

    server_resume(server);
    watcher = watch(server, "--remove");
    for (int tries = 0; access(scratch_path("in/snapshot.0"), F_OK) == 0;)
        pause_or_fail(&tries, "its removal");
    size_t seen = 0;
    for (size_t i = 0; i < 3; i++) {
        const char *id = next_id(watcher);
        await_value(server, id, "state", "complete");
        seen |= (size_t)1 << count_instants(download(server, id, ""));
    }
    assert_int_equal(seen, 2 | 4 | 8);
    stop(watcher);
}

DEFINE_TEST(what_the_server_did_not_take_whole_is_reported_and_never_removed)
{
    const struct server *server = server_start(NULL);
    struct process *watcher = watch(server, "--remove");
    struct bytes cut = trace_of_instants(20);
    cut.size--;
    const char *notes = scratch_file("in/notes.txt", BYTES("some text"));
    await_message(watcher, "notes.txt: this is not a Perfetto trace");
    const char *partial = scratch_file("in/cut", cut);
    await_value(server, next_id(watcher), "state", "partial");
    await_spool_entries(0);
    const char *good = scratch_file("in/good", trace_of_instants(1));
    assert_next(server, watcher, "in", 1);
    for (int tries = 0; access(good, F_OK) == 0;)
        pause_or_fail(&tries, "its removal");
    stop(watcher);
    assert_int_equal(access(notes, F_OK) | access(partial, F_OK), 0);
}

DEFINE_TEST(files_larger_than_the_spool_are_sent_from_where_they_are)
{
    const struct server *server = server_start(NULL);
    make_folder("in");
    scratch_file("in/a", long_trace(10000, 1));
    scratch_file("in/b", long_trace(20000, 1));
    struct process *watcher = watch(server, "--spool-size=64KiB");
    assert_next(server, watcher, "in", 10000);
    assert_next(server, watcher, "in", 20000);
    stop(watcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_finished_file_is_sent_once_from_any_subfolder),
        TEST(a_restart_sends_nothing_again_even_what_the_server_has_deleted),
        TEST(snapshots_that_reuse_a_name_while_the_server_is_away_all_arrive),
        TEST(what_the_server_did_not_take_whole_is_reported_and_never_removed),
        TEST(files_larger_than_the_spool_are_sent_from_where_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
