/* The library as a guest in someone's process. This test uses the shared one. */
#include "tests/library/tracing.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *table_in(const struct server *server, const char *id, const char *paths)
{
    return ndjson_table(download(server, id, "format=ndjson"), paths);
}

static void assert_exits_well(pid_t child)
{
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

DEFINE_TEST(the_child_of_a_fork_leaves_the_trace_alone_and_can_start_its_own)
{
    const struct server *server = server_start(NULL);
    const struct tracewell_config own = {SINKS(to_file(TRACEWELL_TO_PFTRACE, "child-{pid}"))};
    START(SINKS(to_server(server)));
    TRACEWELL_BEGIN("c", "parent");
    assert_true(tracewell_flush(PATIENCE_MS));
    TRACEWELL_INSTANT("c", "buffered");
    const pid_t child = fork();
    if (child == 0) {
        TRACEWELL_INSTANT("c", "untraced");
        const bool is_started = tracewell_shutdown(0) && tracewell_start(&own);
        TRACEWELL_END();
        TRACEWELL_INSTANT("c", "child");
        _exit(!is_started || !tracewell_shutdown(PATIENCE_MS));
    }
    assert_exits_well(child);
    TRACEWELL_END();
    assert_same_lines(table_in(server, finish_tracing(), "type name"),
                      "begin parent\ninstant buffered\nend -\n");
    const char *id = upload(server, "", read_file(scratch_path(format("child-%d", child))));
    assert_same_lines(table_in(server, id, "name pid"), format("child %d\n", child));
}

static void *say_goodbye(void *name)
{
    TRACEWELL_INSTANT("c", "goodbye");
    tracewell_name_thread(name);
    return NULL;
}

DEFINE_TEST(threads_that_exit_lose_nothing_and_hand_on_their_sequences)
{
    const struct server *server = server_start(NULL);
    struct buffer *expected = scope_buffer();
    START(SINKS(to_server(server)));
    for (int i = 0; i < 50; i++) {
        run_on_new_thread(say_goodbye, (void *)format("thread %d", i));
        buffer_printf(expected, "goodbye thread %d\n", i);
        if (i % 10 == 0)
            assert_true(tracewell_flush(PATIENCE_MS));
    }
    assert_same_lines(table_in(server, finish_tracing(), "name thread"), buffer_string(expected));
}

DEFINE_TEST(nothing_points_into_a_module_once_it_is_closed)
{
    struct buffer *lines = scope_buffer();
    START(SINKS(to_lines(lines)));
    for (int i = 0; i < 2; i++) {
        void *plugin = dlopen(PLUGIN, RTLD_NOW);
        assert_non_null(plugin);
        dlclose(plugin);
        assert_null(dlopen(PLUGIN, RTLD_NOW | RTLD_NOLOAD));
        tracewell_set_categories("plugin");
    }
    finish_tracing();
    assert_same_lines(ndjson_table(buffer_bytes(lines), "name args.text"),
                      "loaded static\nunloaded -\nloaded static\nunloaded -\n");
}

static void wait_for_release(const struct tracewell_event *event, void *release)
{
    (void)event;
    TRACEWELL_INSTANT("c", "ignored");
    tracewell_flush(-1);
    sem_wait(release);
    sem_post(release);
}

DEFINE_TEST(a_sink_that_is_stuck_holds_up_nobody)
{
    static sem_t release;
    sem_init(&release, 0, 0);
    START(SINKS({TRACEWELL_TO_CALLBACK, .callback = wait_for_release, .context = &release}));
    for (int i = 0; i < 200000; i++)
        TRACEWELL_INSTANT("c", "step");
    assert_false(tracewell_flush(20));
    assert_false(tracewell_shutdown(20));
    sem_post(&release);
    finish_tracing();
    assert_int_equal(tracewell_get_status().events + tracewell_get_status().dropped, 200000);
}

static atomic_uint alarms;

static void on_alarm(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): that it is safe is what is tested */
    TRACEWELL_SCOPE("c", "handler", tracewell_int("signal", number));
    alarms++;
}

DEFINE_TEST(signals_stay_with_the_program_whose_handlers_may_record)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    const struct server *server = server_start(NULL);
    const sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_DFL);
    START(SINKS(to_server(server)));
    TRACEWELL_INSTANT("c", "first");
    assert_true(tracewell_flush(PATIENCE_MS));
    assert_true(signal(SIGPIPE, on_broken_pipe) == SIG_DFL);
    signal(SIGALRM, on_alarm);
    sigprocmask(SIG_BLOCK, &alarm, NULL);
    kill(getpid(), SIGALRM);
    assert_true(tracewell_flush(PATIENCE_MS));
    assert_int_equal(alarms, 0);

    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    uint64_t slices = 0;
    for (; alarms < 200; slices++) {
        TRACEWELL_BEGIN("c", "work");
        TRACEWELL_END();
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    finish_tracing();
    const struct tracewell_status status = tracewell_get_status();
    assert_int_equal(status.events + status.dropped, 1 + 2 * (slices + alarms));
}

static struct outcome run_example(const char *name, const char *setting)
{
    return RUN("env", setting, format("TRACEWELL_SPOOL=%s", scratch_path("spool")),
               "TRACEWELL_SOURCE=example", format("%s/%s", EXAMPLES, name));
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

DEFINE_TEST(the_examples_need_one_variable_and_exit_ends_their_traces)
{
    struct server *server = server_start(NULL);
    const char *setting = format("TRACEWELL_SERVER=%s", server->url);
    struct bytes printed = output_of(run_example("workers", setting));
    const char *id = text_of(bytes_split(&printed, '\n'));
    assert_int_equal(count_of(table_in(server, id, "name"), "count primes"), 24);

    output_of(run_example("frames", setting));
    const json_t *trace = http_get_json(server, "/v1/traces?source=example");
    assert_string_equal(json_at(trace, "traces.0.state"), "complete");
    assert_int_equal(
        count_of(table_in(server, json_at(trace, "traces.0.id"), "type track"), "end GPU queue"),
        30);

    const struct outcome cache =
        run_example("cache", format("TRACEWELL_FILE=%s", scratch_path("cache.pftrace")));
    assert_string_equal(cache.errors, "warning: nothing is under three\n");
    id = upload(server, "", read_file(scratch_path("cache.pftrace")));
    assert_same_lines(table_in(server, id, "type name"),
                      "begin Cache\ninstant Cache\ninstant Cache\nbegin get\nend -\nlog log\n"
                      "begin get\nend -\nlog log\nend Cache\n");

    server_stop(server, SIGTERM);
    output_of(run_example("frames", setting));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(signals_stay_with_the_program_whose_handlers_may_record),
        TEST(the_child_of_a_fork_leaves_the_trace_alone_and_can_start_its_own),
        TEST(threads_that_exit_lose_nothing_and_hand_on_their_sequences),
        TEST(nothing_points_into_a_module_once_it_is_closed),
        TEST(a_sink_that_is_stuck_holds_up_nobody),
        TEST(the_examples_need_one_variable_and_exit_ends_their_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
