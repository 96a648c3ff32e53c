/* A long read has a thread that looks ahead, if there is memory for that. It changes nothing. */
#include "protocol/base/limits.h"
#include "tests/support/http.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <unistd.h>

#define EVENTS 60000
#define LARGE_EVERY 20000

/* Many times round the thread's ring, with some records that are larger than a batch. */
static struct bytes varied_trace(void)
{
    struct random random = {1};
    struct buffer *trace = scope_buffer();
    trace_add(trace, "seq:1 track{uuid:9 name:'level' counter{}}");
    for (int track = 1; track <= 3; track++)
        trace_add(trace, "seq:1 track{uuid:%d thread{pid:1 tid:%d}}", track, track);
    for (int i = 0; i < EVENTS; i++) {
        const uint32_t track = 1 + random_below(&random, 3);
        const int ts = 1000 + 10 * i + (int)random_below(&random, 30);
        const int size = i % LARGE_EVERY == 1 ? 600 * (int)KIB : (int)random_below(&random, 40);
        const char *const kinds[] = {"type:1", "type:2", "type:3 extra_track:9 extra:5",
                                     "legacy{phase:88 dur_us:1}"};
        trace_add(trace, "seq:1 ts:%d event{%s track:%u name:'n' arg{name:'a' string:'%*s'}}", ts,
                  kinds[random_below(&random, COUNT_OF(kinds))], track, size, "");
        if (i % 100 == 0)
            trace_add(trace, "ftrace{cpu:0 event{ts:%d tid:7 print{text:'C|1|load|%d'}}}", ts, i);
    }
    return buffer_bytes(trace);
}

DEFINE_TEST(every_format_is_the_same_with_and_without_the_thread)
{
    struct server *server = server_start(LIST("--block-bytes", "1MiB"));
    const char *id = upload(server, "", varied_trace());
    const char *const queries[] = {"format=json", "format=csv", "format=ndjson", "name=n",
                                   "format=json&from=20000"};
    struct bytes ahead[COUNT_OF(queries)];
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        ahead[i] = download(server, id, queries[i]);
    assert_in_range(count_packets_with(ahead[3], "packet.event"), EVENTS * 3 / 4, EVENTS);
    server->flags = LIST("--memory", "32MiB");
    server_restart(server, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_same_bytes(ahead[i], download(server, id, queries[i]));
}

DEFINE_TEST(a_reader_may_leave_and_the_server_stop_while_the_thread_is_ahead)
{
    struct server *server = server_start(NULL);
    const char *id = upload(server, "", varied_trace());
    const char *request =
        format("GET /v1/traces/%s/download?format=ndjson HTTP/1.1\r\nHost: localhost\r\n\r\n", id);
    int streams[2];
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        streams[i] = stream_connect(server->port);
        stream_write(streams[i], bytes_of(request));
        assert_contains(stream_read_until(streams[i], "\r\n\r\n"), " 200 ");
    }
    close(streams[0]);
    assert_int_equal(process_signal(server->process, SIGTERM).status, 0);
    close(streams[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_format_is_the_same_with_and_without_the_thread),
        TEST(a_reader_may_leave_and_the_server_stop_while_the_thread_is_ahead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
