/* How long an event takes from its sender to a tail with delay_ms=0, and what a stalled reader does
 * to that and to the server's memory.
 *
 * One bare upload carries 100,000 events a second, 100 each millisecond, stamped with the time at
 * which they were due to be sent. Each of 100 readers filters for one of the 100 names. */
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"
#include "server/loop/clock.h"
#include "tests/tail/watch.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define READERS 100
#define SECONDS 10
#define PIECES ((size_t)SECONDS * 1000)
#define EVENTS (PIECES * READERS)

static void add_event(struct buffer *out, int64_t time, int number)
{
    char name[16];
    (void)snprintf(name, sizeof name, "op%d", number);
    const size_t packet = encode_begin(out, TRACE_PACKET);
    encode_int(out, PACKET_TIMESTAMP, time);
    encode_uint(out, PACKET_SEQUENCE_ID, 1);
    const size_t event = encode_begin(out, PACKET_TRACK_EVENT);
    encode_uint(out, EVENT_TYPE, TYPE_INSTANT);
    encode_uint(out, EVENT_TRACK_UUID, 1);
    encode_bytes(out, EVENT_NAME, bytes_of(name));
    encode_end(out, event);
    encode_end(out, packet);
}

static void *send_events(void *argument)
{
    const struct sender *sender = argument;
    struct buffer piece = {0};
    int64_t due = realtime_ns();
    for (size_t i = 0; i < PIECES; i++) {
        due += NS_PER_MS;
        piece.size = 0;
        for (int number = 0; number < READERS; number++)
            add_event(&piece, due, number);
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME,
                        &(struct timespec){due / NS_PER_S, due % NS_PER_S}, NULL);
        stream_try_write(sender->stream, buffer_bytes(&piece));
    }
    buffer_free(&piece);
    return NULL;
}

struct latencies {
    ARRAY(int64_t) ns;
};

static void receive(int tail, struct buffer *unread, struct latencies *latencies)
{
    const ssize_t size = read(tail, buffer_reserve(unread, 64 * KIB), 64 * KIB);
    const int64_t now = realtime_ns();
    assert_true(size > 0);
    unread->size += (size_t)size;
    const char *line = buffer_string(unread);
    for (const char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
        const char *time = strstr(line, "\"ts\":\"");
        if (!time || time > end)
            STOP("a reader got something other than an event: %.100s", line);
        ARRAY_PUSH(latencies->ns, now - strtoll(time + strlen("\"ts\":\""), NULL, 10));
    }
    buffer_consume(unread, (size_t)(line - (const char *)unread->data));
}

static int compare(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static double peak_memory_mib(const struct server *server)
{
    const char *status = RUN("cat", format("/proc/%d/status", server->process->pid)).text;
    return strtod(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL) / 1024;
}

static double processor_seconds(const struct server *server)
{
    clockid_t clock = 0;
    struct timespec used;
    assert_int_equal(clock_getcpuclockid(server->process->pid, &clock), 0);
    assert_int_equal(clock_gettime(clock, &used), 0);
    return (double)used.tv_sec + (double)used.tv_nsec / NS_PER_S;
}

static double percentile_ms(const struct latencies *sorted, size_t per_mille)
{
    const size_t position = (sorted->ns.count - 1) * per_mille / 1000;
    return (double)sorted->ns.items[position] / NS_PER_MS;
}

static void measure(bool with_stalled_reader)
{
    const struct server *server = server_start(NULL);
    struct pollfd tails[READERS];
    struct buffer *unread[READERS];
    for (int i = 0; i < READERS; i++) {
        const int tail = watch(server, format("format=ndjson&delay_ms=0&name=op%d", i));
        tails[i] = (struct pollfd){.fd = tail, .events = POLLIN};
        unread[i] = scope_buffer();
    }
    if (with_stalled_reader)
        watch(server, "format=ndjson&delay_ms=0");
    struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender, opening(0));

    struct latencies latencies = {0};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, send_events, &sender), 0);
    while (latencies.ns.count < EVENTS) {
        assert_true(poll(tails, READERS, PATIENCE_MS) > 0);
        for (int i = 0; i < READERS; i++)
            if (tails[i].revents != 0)
                receive(tails[i].fd, unread[i], &latencies);
    }
    pthread_join(thread, NULL);
    ARRAY_SORT(latencies.ns, compare);
    printf("%zu events: median %.1f ms, p99 %.1f ms, p99.9 %.1f ms, most %.1f ms; "
           "the server used %.1f MiB and %.1f s of CPU\n",
           latencies.ns.count, percentile_ms(&latencies, 500), percentile_ms(&latencies, 990),
           percentile_ms(&latencies, 999), percentile_ms(&latencies, 1000), peak_memory_mib(server),
           processor_seconds(server));
    ARRAY_FREE(latencies.ns);
    sender_finish(&sender);
}

DEFINE_TEST(filtered_readers)
{
    measure(false);
}

DEFINE_TEST(and_one_that_wants_everything_and_reads_nothing)
{
    measure(true);
}

int main(void)
{
    const struct CMUnitTest runs[] = {
        TEST(filtered_readers),
        TEST(and_one_that_wants_everything_and_reads_nothing),
    };
    return cmocka_run_group_tests(runs, NULL, NULL);
}
