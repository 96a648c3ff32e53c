/* What a tail sends, and in which order. */
#include "tests/support/random.h"
#include "tests/support/trace.h"
#include "tests/tail/watch.h"

#include <poll.h>
#include <signal.h>

#define AT_ONCE "format=ndjson&delay_ms=0"

static struct bytes one_event(int64_t time, const char *name)
{
    return joined(opening(WALL_NS), instant(time, name));
}

DEFINE_TEST(server_sent_events_hold_what_a_download_holds)
{
    const struct server *server = server_start(NULL);
    const int tail = watch(server, "");
    const char *id = upload(server, "source=rover", one_event(100, "boot"));
    const char *line = text_of(download(server, id, "format=ndjson"));
    assert_contains(line, "\"boot\"");
    assert_string_equal(stream_read_until(tail, "\n\n"), format("data: %s\n", line));
}

DEFINE_TEST(names_from_before_the_tail_resolve_and_old_events_stay_out)
{
    const struct server *server = server_start(NULL);
    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(
        &sender, joined(opening(WALL_NS), TRACE("seq:1 interned{name{iid:1 text:'stale'}}",
                                                "seq:1 ts:10 event{type:3 track:1 name_iid:1}",
                                                "seq:1 flags:1 interned{name{iid:1 text:'one'}}",
                                                "seq:2 flags:1 interned{name{iid:1 text:'two'}}")));
    const int tail = watch(server, AT_ONCE);
    sender_write(&sender, TRACE("seq:1 ts:20 event{type:3 track:1 name_iid:1}",
                                "seq:2 ts:30 event{type:3 track:1 name_iid:1}",
                                "seq:1 flags:1 interned{name{iid:1 text:'new'}}",
                                "seq:1 ts:40 event{type:3 track:1 name_iid:1}"));
    assert_same_lines(watch_events(tail, 3, "ts name thread"),
                      "20 one main\n30 two main\n40 new main\n");
    sender_finish(&sender);
}

DEFINE_TEST(selectors_match_later_uploads_and_follow_edits)
{
    const struct server *server = server_start(NULL);
    const int by_source = watch(server, AT_ONCE "&source=rover-[!2]&source=drone");
    const int by_labels = watch(server, AT_ONCE "&label=job=a&label=job=b&label=site=x");
    const int by_time = watch(server, AT_ONCE "&state=open&since=1700000000000000030");
    upload(server, "source=rover-1&label=job=a", one_event(10, "first"));
    upload(server, "source=rover-2&label=job=b&label=site=x", one_event(20, "second"));
    upload(server, "source=drone&label=job=c&label=site=x", one_event(30, "third"));

    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender, one_event(40, "unlabelled"));
    const char *path = format("/v1/traces/%s", await_trace(server, "state", "open"));
    const struct bytes labels = BYTES("{\"labels\":{\"job\":\"a\",\"site\":\"x\"}}");
    assert_int_equal(HTTP(server, .method = "PATCH", .path = path, .body = labels).status, 200);
    sender_write(&sender, instant(50, "labelled"));
    sender_finish(&sender);
    assert_same_lines(watch_events(by_source, 2, "name"), "first\nthird\n");
    assert_same_lines(watch_events(by_labels, 2, "name thread"), "second main\nlabelled main\n");
    assert_same_lines(watch_events(by_time, 1, "name"), "third\n");
}

DEFINE_TEST(devices_are_ordered_by_wall_time_within_the_delay)
{
    const struct server *server = server_start(NULL);
    const int patient = watch(server, "format=ndjson&delay_ms=3000");
    const int eager = watch(server, AT_ONCE);
    const struct sender first = sender_open(server, WAY_BARE);
    const struct sender second = sender_open(server, WAY_BARE);
    sender_write(&first, joined(one_event(1400, "d"), instant(1200, "b")));
    assert_same_lines(watch_events(eager, 2, "name late"), "b -\nd -\n");
    sender_write(&second, joined(opening(WALL_NS + 1000), instant(300, "c")));
    sender_write(&second, instant(500, "e"));
    assert_same_lines(watch_events(eager, 2, "name late"), "c true\ne -\n");
    sender_write(&first, instant(1100, "a"));
    assert_same_lines(watch_events(patient, 5, "name late"), "a -\nb -\nc -\nd -\ne -\n");

    sender_write(&first, instant(1450, "overdue"));
    sender_finish(&first);
    sender_finish(&second);
    assert_same_lines(watch_events(patient, 1, "name late"), "overdue true\n");
}

DEFINE_TEST(a_wild_timestamp_makes_nothing_late)
{
    const struct server *server = server_start(NULL);
    const int tail = watch(server, AT_ONCE);
    upload(server, "", one_event(WALL_NS, "wild"));
    assert_same_lines(watch_events(tail, 1, "name late"), "wild -\n");
    upload(server, "", one_event(10, "sane"));
    assert_same_lines(watch_events(tail, 1, "name late"), "sane -\n");
}

DEFINE_TEST(an_end_goes_to_those_who_got_its_begin)
{
    const struct server *server = server_start(NULL);
    const int outer = watch(server, AT_ONCE "&name=outer&name=over");
    const int inner = watch(server, AT_ONCE "&name=!outer");
    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender,
                  joined(opening(WALL_NS), TRACE("seq:1 interned{name{iid:1 text:'outer'}}",
                                                 "seq:1 ts:10 event{type:1 track:1 name_iid:1}",
                                                 "seq:1 ts:20 event{type:1 track:1 name:'in'}")));
    sender_write(&sender, TRACE("seq:1 flags:1 ts:30 event{type:2 track:1}",
                                "seq:1 ts:40 event{type:2 track:1 name:'outer'}"));
    sender_write(&sender, instant(50, "over"));
    sender_finish(&sender);
    assert_same_lines(watch_events(outer, 3, "ts type"), "10 begin\n40 end\n50 instant\n");
    assert_same_lines(watch_events(inner, 3, "ts type"), "20 begin\n30 end\n50 instant\n");
}

DEFINE_TEST(more_readers_than_one_feed_seats_each_get_their_own)
{
    const struct server *server = server_start(NULL);
    int tails[70];
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        tails[i] = watch(server, format(AT_ONCE "&name=step%zu", i));
    upload(server, "", trace_of_instants(COUNT_OF(tails)));
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        assert_same_lines(watch_events(tails[i], 1, "name"), format("step%zu\n", i));
}

/* Three sequences that clear and reuse iids, and two CPUs, each in bursts of its own. */
static struct bytes random_trace(struct random *random)
{
    struct buffer *trace = scope_buffer();
    int times[5] = {10, 11, 12, 13, 14};
    buffer_append(trace, opening(WALL_NS));
    for (int burst = 0; burst < 40; burst++) {
        const int lane = (int)random_below(random, 5);
        if (lane < 3)
            trace_add(trace, "seq:%d flags:1 interned{name{iid:1 text:'n%d'}}", lane + 1,
                      burst % 4);
        for (uint64_t i = random_below(random, 6); i > 0; i--) {
            const int time = times[lane] += 5 * (1 + (int)random_below(random, 9));
            const int type = 1 + (int)random_below(random, 3);
            if (lane < 3)
                trace_add(trace, "seq:%d ts:%d event{type:%d track:1 %s}", lane + 1, time, type,
                          type == 2 ? "" : "name_iid:1");
            else
                trace_add(trace, "seq:9 ftrace{cpu:%d event{ts:%d tid:7 print{text:'%s'}}}", lane,
                          time, type == 2 ? "E|7" : format("B|7|n%d", burst % 4));
        }
    }
    buffer_append(trace, instant(1000000, "n1-last"));
    return buffer_bytes(trace);
}

static void check_against_download(uint64_t seed)
{
    static const char *const filters[] = {"", "&name=n1*", "&name=!n2", "&pid=1"};
    struct random random = {seed};
    const struct server *server = server_start(NULL);
    const struct bytes trace = random_trace(&random);
    int tails[COUNT_OF(filters)];
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        tails[i] = watch(server, format("format=ndjson&delay_ms=1000%s", filters[i]));
    const struct sender sender = sender_open(server, WAY_BARE);
    for (struct bytes rest = trace; rest.size > 0;)
        sender_write(&sender, bytes_take(&rest, 1 + random_below(&random, 200)));
    const char *id = sender_finish(&sender);
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        assert_same_lines(text_of(watch_until(tails[i], "n1-last", false)),
                          text_of(download(server, id, format("format=ndjson%s", filters[i]))));
}

DEFINE_TEST(a_tail_that_waits_long_enough_equals_the_download)
{
    for_each_seed(3, check_against_download);
}

DEFINE_TEST(bad_requests_are_refused_with_their_cause)
{
    const struct server *server = server_start(NULL);
    assert_contains(error_of(HTTP(server, .path = "/v1/tail?delay_ms=60001"), 400), "delay_ms");
    assert_contains(error_of(HTTP(server, .path = "/v1/tail?format=csv"), 400), "sse, ndjson");
    assert_contains(error_of(HTTP(server, .path = "/v1/tail?from=1s"), 400), "unknown parameter");
    assert_contains(error_of(HTTP(server, .path = "/v1/tail?id=0123456789abcdef01234567"), 404),
                    "there is no trace");
}

DEFINE_TEST(an_idle_tail_is_kept_alive_and_ends_with_the_server)
{
    struct server *server = server_start(NULL);
    const int events = watch(server, "delay_ms=60000");
    const int lines = watch(server, "format=ndjson&source=none");
    const int packets = watch(server, "format=pftrace&source=none");
    const struct sender sender = sender_open(server, WAY_BARE);
    send_resolved(&sender, one_event(10, "waiting"));
    assert_string_equal(stream_read_until(events, "\n\n"), ": keep-alive\n\n");
    assert_string_equal(stream_read_until(lines, "\n"), "\n");
    server_stop(server, SIGTERM);
    assert_int_equal(stream_read_all(events).size, 0);
    assert_true(scan_is_well_formed(stream_read_all(packets)));
}

DEFINE_TEST(the_command_prints_the_events)
{
    const struct server *server = server_start(NULL);
    const struct sender sender = sender_open(server, WAY_BARE);
    struct process *command = command_start(server, LIST("tail", "--name", "beat"));
    struct pollfd printed = {.fd = command->output, .events = POLLIN};
    sender_write(&sender, opening(WALL_NS));
    for (int tries = 0; poll(&printed, 1, 0) == 0; pause_or_fail(&tries, "an event"))
        sender_write(&sender, joined(instant(10 + tries, "other"), instant(10 + tries, "beat")));
    assert_same_lines(watch_events(command->output, 1, "name thread"), "beat main\n");
    assert_int_equal(process_signal(command, SIGINT).status, 0);
    sender_finish(&sender);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(server_sent_events_hold_what_a_download_holds),
        TEST(names_from_before_the_tail_resolve_and_old_events_stay_out),
        TEST(selectors_match_later_uploads_and_follow_edits),
        TEST(devices_are_ordered_by_wall_time_within_the_delay),
        TEST(a_wild_timestamp_makes_nothing_late),
        TEST(an_end_goes_to_those_who_got_its_begin),
        TEST(more_readers_than_one_feed_seats_each_get_their_own),
        TEST(a_tail_that_waits_long_enough_equals_the_download),
        TEST(bad_requests_are_refused_with_their_cause),
        TEST(an_idle_tail_is_kept_alive_and_ends_with_the_server),
        TEST(the_command_prints_the_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
