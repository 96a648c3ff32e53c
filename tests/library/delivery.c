/* Events reach the server once, or are counted as dropped. */
#include "tests/library/tracing.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS 8
#define BURST 10000
#define ROOMY_BYTES (8 << 20) /* a thread can be ahead by its own burst and one of each other */

static int64_t events_each = 50000; /* or $TRACEWELL_EVENTS, a multiple of BURST */
static atomic_int_fast64_t sent;

static int64_t count_handled(void)
{
    const struct tracewell_status status = tracewell_get_status();
    return (int64_t)(status.events + status.dropped);
}

/* Each thread waits for the library's, but never for the server. */
static void *count_up(void *number)
{
    for (int64_t i = 0; i < events_each; i += BURST) {
        for (int64_t n = i; n < i + BURST; n++)
            TRACEWELL_INSTANT("c", "step", tracewell_int("n", n * THREADS + *(const int *)number));
        for (const int64_t goal = atomic_fetch_add(&sent, BURST) + BURST; count_handled() < goal;)
            usleep(5000);
    }
    return NULL;
}

static void start_threads(pthread_t *threads, void *(*run)(void *number))
{
    static int numbers[THREADS] = {0, 1, 2, 3, 4, 5, 6, 7};
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, &numbers[i]), 0);
}

static void join_threads(const pthread_t *threads)
{
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void close_pipe(void *pipe)
{
    pclose(pipe);
}

/* Too much to hold in memory. */
static FILE *open_ndjson(const struct server *server, const char *id)
{
    const char *command =
        format("%s get --server %s %s --format ndjson -o -", TRACEWELL, server->url, id);
    FILE *pipe = popen(command, "re"); /* NOLINT(cert-env33-c): the words are the test's own */
    assert_non_null(pipe);
    return scope_keep(pipe, close_pipe);
}

static int64_t number_after(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    if (!at)
        STOP("no %s in %s", key, line);
    return strtoll(at + strlen(key), NULL, 10);
}

DEFINE_TEST(events_arrive_once_and_in_order_across_a_crash_of_the_server)
{
    struct server *server = server_start(NULL);
    pthread_t threads[THREADS];
    START(SINKS(to_server(server)), .buffer_bytes = ROOMY_BYTES);
    start_threads(threads, count_up);
    while (sent < events_each * THREADS / 4 || tracewell_get_status().trace_id[0] == 0)
        usleep(1000);
    server_stop(server, SIGKILL);
    while (sent < events_each * THREADS / 2)
        usleep(1000);
    server_resume(server);
    join_threads(threads);

    FILE *ndjson = open_ndjson(server, finish_tracing());
    int64_t counts[THREADS] = {0};
    for (char line[1024]; fgets(line, sizeof line, ndjson);) {
        const int64_t n = number_after(line, "\"n\":");
        assert_int_equal(n / THREADS, counts[n % THREADS]++);
    }
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(counts[i], events_each);
}

/* Five events each time round. */
static void *flood(void *number)
{
    const int thread = *(const int *)number;
    for (int64_t i = 0; i < events_each; i += 5) {
        TRACEWELL_SCOPE("c", "outer", tracewell_int("n", thread));
        TRACEWELL_BEGIN("c", "inner", tracewell_int("n", thread));
        TRACEWELL_INSTANT("c", "step", tracewell_string("text", &"0123456789abcdef"[i % 16]));
        TRACEWELL_END();
    }
    return NULL;
}

DEFINE_TEST(with_tiny_buffers_received_and_dropped_add_up_and_slices_balance)
{
    const struct server *server = server_start(NULL);
    pthread_t threads[THREADS];
    START(SINKS(to_server(server)), .buffer_bytes = 4096);
    start_threads(threads, flood);
    join_threads(threads);
    const char *id = finish_tracing();

    int64_t tids[THREADS] = {0};
    int64_t depths[THREADS] = {0};
    int64_t received = 0;
    int64_t dropped = 0;
    FILE *ndjson = open_ndjson(server, id);
    for (char line[1024]; fgets(line, sizeof line, ndjson);) {
        const bool is_loss = strstr(line, "events dropped");
        dropped += is_loss ? number_after(line, "\"count\":") : 0;
        received += !is_loss;
        const int64_t tid = number_after(line, "\"tid\":");
        if (strstr(line, "\"type\":\"begin\""))
            tids[number_after(line, "\"n\":")] = tid;
        for (size_t i = 0; i < THREADS; i++) {
            if (tids[i] == tid)
                depths[i] += !!strstr(line, ":\"begin\"") - !!strstr(line, ":\"end\"");
            assert_in_range(depths[i], 0, 2);
        }
    }
    assert_memory_equal(depths, (int64_t[THREADS]){0}, sizeof depths);
    assert_true(received > 0 && dropped > 0);
    assert_int_equal(received + dropped, THREADS * events_each);
    assert_int_equal(tracewell_get_status().dropped, dropped);
    assert_contains(json_at(describe(server, id), "problems"), "packet_loss");
}

static const char *names_in(const struct server *server, const char *id)
{
    return ndjson_table(download(server, id, "format=ndjson"), "name");
}

DEFINE_TEST(what_was_flushed_survives_a_crash_of_the_server)
{
    struct server *server = server_start(NULL);
    START(SINKS(to_server(server)));
    TRACEWELL_INSTANT("c", "flushed");
    assert_true(tracewell_flush(PATIENCE_MS));
    server_stop(server, SIGKILL);
    TRACEWELL_INSTANT("c", "late");
    assert_false(tracewell_flush(100));
    assert_false(tracewell_shutdown(100));
    tracewell_shutdown(PATIENCE_MS);
    server_resume(server);
    assert_same_lines(names_in(server, format("%s", tracewell_get_status().trace_id)), "flushed\n");
}

DEFINE_TEST(a_later_run_sends_what_one_without_a_server_left)
{
    struct server *server = server_start(NULL);
    server_stop(server, SIGTERM);
    START(SINKS(to_server(server)), .source = "offline");
    TRACEWELL_INSTANT("c", "spooled");
    assert_false(tracewell_shutdown(200));
    tracewell_shutdown(PATIENCE_MS);

    server_resume(server);
    START(SINKS(to_server(server)));
    const char *id = "-";
    for (int tries = 0; strcmp(id, "-") == 0; pause_or_fail(&tries, "the earlier trace"))
        id = json_at(http_get_json(server, "/v1/traces?source=offline&state=complete"),
                     "traces.0.id");
    assert_same_lines(names_in(server, id), "spooled\n");
    finish_tracing();
}

int main(void)
{
    const char *wanted = getenv("TRACEWELL_EVENTS");
    events_each = wanted ? strtoll(wanted, NULL, 10) : events_each;
    const struct CMUnitTest tests[] = {
        TEST(events_arrive_once_and_in_order_across_a_crash_of_the_server),
        TEST(with_tiny_buffers_received_and_dropped_add_up_and_slices_balance),
        TEST(what_was_flushed_survives_a_crash_of_the_server),
        TEST(a_later_run_sends_what_one_without_a_server_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
