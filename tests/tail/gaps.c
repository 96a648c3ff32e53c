/* Readers that fall behind, and uploads that outrun the tail. */
#include "tests/support/trace.h"
#include "tests/tail/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define EVENTS 30000
#define NAME_BYTES 1000

/* Small to upload, and 30 MB as JSON. */
static struct bytes wordy_trace(void)
{
    struct buffer *trace = scope_buffer();
    buffer_append(trace, opening(WALL_NS));
    trace_add(trace, "seq:1 interned{name{iid:1 text:'%0*d'}}", NAME_BYTES, 0);
    for (int i = 0; i < EVENTS; i++)
        trace_add(trace, "seq:1 ts:%d event{type:3 track:1 name_iid:1}", 100 + i);
    return buffer_bytes(trace);
}

static int64_t number_after(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    return at ? strtoll(at + strlen(key), NULL, 10) : 0;
}

/* Each gap must stand where its events would have been. Returns how many were missed. */
static int64_t account_for_events(int tail, int64_t count)
{
    FILE *lines = memory_require(fdopen(dup(tail), "r"));
    char line[2 * NAME_BYTES];
    int64_t next = 0;
    int64_t missed = 0;
    for (int idle = 0; next < count && idle < MAX_KEEP_ALIVES && fgets(line, sizeof line, lines);) {
        const int64_t gap = number_after(line, "{\"type\":\"gap\",\"missed\":");
        if (line[0] == '\n')
            idle++;
        else if (gap == 0 && number_after(line, "\"ts\":\"") != 100 + next++)
            STOP("event %" PRId64 " is not: %.200s", next - 1, line);
        next += gap;
        missed += gap;
    }
    assert_int_equal(fclose(lines), 0);
    assert_int_equal(next, count);
    return missed;
}

DEFINE_TEST(a_stalled_reader_is_told_exactly_what_it_missed_and_holds_up_nobody)
{
    const struct server *server = server_start(NULL);
    const int stalled = watch(server, "format=ndjson&delay_ms=0");
    const int other = watch(server, "format=ndjson&delay_ms=0&name=over");
    upload(server, "", joined(wordy_trace(), instant(100 + EVENTS, "over")));
    assert_same_lines(watch_events(other, 1, "name"), "over\n");
    assert_in_range(account_for_events(stalled, EVENTS + 1), 1, EVENTS);

    upload(server, "", joined(opening(WALL_NS), instant(200 + EVENTS, "again")));
    assert_same_lines(watch_events(stalled, 1, "name"), "again\n");
}

/* One compressed bundle is resolved in one step, and here is more than the tail may queue. */
static struct bytes flood(const char *packet, int count)
{
    struct buffer *trace = scope_buffer();
    for (int i = 0; i < count; i++)
        trace_add(trace, "seq:1 ts:%d %s", 100 + i, packet);
    return bundled(buffer_bytes(trace), WRAP_ZSTD, (size_t)count);
}

DEFINE_TEST(an_upload_that_outruns_the_tail_leaves_a_counted_gap)
{
    const struct server *server = server_start(LIST("--memory", "64MiB"));
    const int tail = watch(server, "format=ndjson&delay_ms=0");
    const char *event = format("event{type:3 track:1 name:'%0*d'}", NAME_BYTES, 0);
    const char *id = upload(server, "", joined(opening(WALL_NS), flood(event, 6000)));
    assert_in_range(account_for_events(tail, 6000), 1, 5999);
    assert_string_equal(json_at(describe(server, id), "end_ns"), "6099");
}

/* Events that were sent while the queue was full come as gaps. */
static bool has_event_waiting(int tail)
{
    char waiting[64 * 1024];
    const ssize_t size = recv(tail, waiting, sizeof waiting - 1, MSG_PEEK | MSG_DONTWAIT);
    waiting[MAX(size, 0)] = 0;
    return strstr(waiting, "\"ts\":\"50\"") != NULL;
}

DEFINE_TEST(definitions_that_outrun_the_tail_are_read_back_from_the_store)
{
    const struct server *server = server_start(LIST("--memory", "64MiB"));
    const int tail = watch(server, "format=ndjson&delay_ms=0");
    const struct sender sender = sender_open(server, WAY_BARE);
    const char *filler = format("flags:1 interned{name{iid:1 text:'%0*d'}}", NAME_BYTES, 0);
    send_resolved(&sender, opening(WALL_NS));
    send_resolved(&sender, joined(flood(filler, 10000),
                                  TRACE("seq:1 interned{name{iid:2 text:'recalled'}}")));
    for (int tries = 0; !has_event_waiting(tail); pause_or_fail(&tries, "the queue to drain"))
        sender_write(&sender, TRACE("seq:1 ts:50 event{type:3 track:1 name_iid:2}"));
    assert_contains(text_of(watch_until(tail, "recalled", false)), "\"thread\":\"main\"");
    sender_finish(&sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_stalled_reader_is_told_exactly_what_it_missed_and_holds_up_nobody),
        TEST(an_upload_that_outruns_the_tail_leaves_a_counted_gap),
        TEST(definitions_that_outrun_the_tail_are_read_back_from_the_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
