/* Merges, and the wall time that they line traces up by. */
#include "protocol/base/compress.h"
#include "protocol/base/message.h"
#include "protocol/upload/frames.h"
#include "tests/support/decoder.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <inttypes.h>
#include <signal.h>
#include <time.h>

#define EPOCH INT64_C(1600000000000000000)

static const char *snapshot(int64_t boot_ns, int64_t real_ns)
{
    return format("seq:1 snapshot{clock{id:6 ts:%" PRId64 "} clock{id:1 ts:%" PRId64 "}}", boot_ns,
                  real_ns);
}

/* Every device uses the same pid, uuid, sequence and iid, for a slice of 100 ns. */
static struct bytes device(int64_t boot_ns, int64_t real_ns, const char *name)
{
    return TRACE(snapshot(boot_ns, real_ns), "seq:2 flags:1 track{uuid:1 thread{pid:1 tid:2}}",
                 format("seq:2 flags:2 ts:%" PRId64 " interned{name{iid:1 text:'%s'}}"
                        " event{type:1 track:1 name_iid:1}",
                        boot_ns, name),
                 format("seq:2 flags:2 ts:%" PRId64 " event{type:2 track:1}", boot_ns + 100));
}

/* A line for each event but the ends: its source, its name, and its wall time less EPOCH. */
static const char *timeline_of(const json_t *events, const char *time_key)
{
    struct buffer *lines = scope_buffer();
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (strcmp(json_at(event, "type"), "end") != 0)
            buffer_printf(lines, "%s %s %lld\n", json_at(event, "source"), json_at(event, "name"),
                          strtoll(json_at(event, time_key), NULL, 10) - EPOCH);
    }
    return buffer_string(lines);
}

static json_t *merged(const struct server *server, const char *query)
{
    return decode_events(http_get(server, format("/v1/merge?%s", query)));
}

static void assert_merge(const struct server *server, const char *query, const char *expected)
{
    assert_same_lines(timeline_of(merged(server, query), "ts"), expected);
    const char *path = format("/v1/merge?format=ndjson%s%s", *query ? "&" : "", query);
    assert_same_lines(timeline_of(ndjson_of(http_get(server, path)), "wall_ns"), expected);
}

static void assert_wall(const struct server *server, const char *id, const char *origin,
                        int64_t offset_ns)
{
    const json_t *description = describe(server, id);
    assert_string_equal(json_at(description, "wall_offset_origin"), origin);
    assert_string_equal(json_at(description, "wall_offset_ns"), format("%" PRId64, offset_ns));
}

DEFINE_TEST(devices_line_up_on_wall_time_and_keep_their_ids_apart)
{
    const struct server *server = server_start(NULL);
    const char *a = upload(server, "source=a&label=rank=0", device(9000000, EPOCH + 50, "one"));
    const char *b = upload(server, "source=b&label=rank=1", device(700, EPOCH + 10, "two"));
    upload(server, "source=c", device(0, EPOCH + 30, "three"));
    assert_merge(server, "", "b two 10\nc three 30\na one 50\n");
    assert_merge(server, "source=a&source=c", "c three 30\na one 50\n");
    assert_merge(server, "name=t*", "b two 10\nc three 30\n");
    assert_same_lines(
        timeline_of(merged(server, "label=rank=0&label=rank=1&name_by=label:rank"), "ts"),
        "1 two 10\n0 one 50\n");
    assert_same_lines(json_table(merged(server, "align=start&source=a&source=b"), "ts"),
                      format("%1$" PRId64 "\n%1$" PRId64 "\n%2$" PRId64 "\n%2$" PRId64 "\n",
                             EPOCH + 10, EPOCH + 110));
    assert_merge(server, format("from=%" PRId64 "&to=%" PRId64, EPOCH + 120, EPOCH + 125),
                 "c three 30\na one 50\n");

    const char *file = scratch_path("merge");
    output_of(COMMAND(server, "get", a, b, "-o", file));
    assert_same_lines(timeline_of(decode_events(read_file(file)), "ts"), "b two 10\na one 50\n");
    error_of(HTTP(server, .path = "/v1/merge?source=nobody"), 404);
}

DEFINE_TEST(a_source_that_comes_twice_is_numbered)
{
    const struct server *server = server_start(NULL);
    upload(server, "source=a", device(0, EPOCH + 1, "one"));
    upload(server, "source=a", device(0, EPOCH + 2, "two"));
    assert_same_lines(timeline_of(merged(server, ""), "ts"), "a one 1\na#2 two 2\n");
}

DEFINE_TEST(an_open_trace_merges_and_one_of_two_machines_keeps_both)
{
    const struct server *server = server_start(NULL);
    upload(server, "",
           TRACE(snapshot(0, EPOCH), "seq:2 ts:1 event{type:3 name:'host'}",
                 "machine:1 seq:2 ts:2 event{type:3 name:'guest'}"));
    const struct sender sender = sender_open(server, WAY_BARE);
    sender_write(&sender, TRACE(snapshot(0, EPOCH), "seq:2 ts:3 event{type:3 name:'open'}"));
    await_trace(server, "packets", "2");
    const json_t *events = merged(server, "");
    assert_same_lines(json_table(events, "name"), "host\nguest\nopen\n");
    for (unsigned i = 0; i < 3; i++)
        assert_string_not_equal(json_at(events, format("%u.machine", i)),
                                json_at(events, format("%u.machine", (i + 1) % 3)));
    sender_finish(&sender);
}

DEFINE_TEST(the_wall_offset_comes_from_the_best_origin_there_is)
{
    struct server *server = server_start(NULL);
    const char *id = upload(server, "source=a", device(700, EPOCH, "one"));
    assert_wall(server, id, "realtime", EPOCH - 700);
    const struct bytes unix_times = TRACE(format("seq:1 ts:%" PRId64 " event{type:3}", EPOCH));
    assert_wall(server, upload(server, "", unix_times), "timestamps", 0);

    const char *body = format("{\"wall_offset_ns\": \"%" PRId64 "\"}", EPOCH + 5);
    assert_int_equal(
        HTTP(server, .method = "PATCH", .path = format("/v1/traces/%s", id), .body = bytes_of(body))
            .status,
        200);
    server_restart(server, SIGKILL);
    assert_wall(server, id, "manual", EPOCH + 5);
    assert_merge(server, "source=a", "a one 705\n");
}

DEFINE_TEST(a_device_with_no_clock_or_one_that_says_1970_is_placed_by_its_arrival)
{
    const struct server *server = server_start(NULL);
    const struct bytes traces[] = {trace_of_instants(1), device(700, 5 * NS_PER_S, "one")};
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        const time_t before = time(NULL);
        const char *id = upload(server, "", traces[i]);
        assert_string_equal(json_at(describe(server, id), "wall_offset_origin"), "arrival");
        const char *wall_ns = json_at(merged(server, format("id=%s", id)), "0.ts");
        assert_in_range(strtoll(wall_ns, NULL, 10) / NS_PER_S, before - 1, time(NULL) + 1);
    }
}

DEFINE_TEST(after_a_clock_was_stepped_its_latest_reading_counts)
{
    const struct server *server = server_start(NULL);
    const int64_t hour_ns = 3600 * NS_PER_S;
    upload(server, "source=a",
           joined(device(1000, EPOCH - hour_ns, "one"), TRACE(snapshot(3000, EPOCH + 2000))));
    assert_merge(server, "", "a one 0\n");
}

/* Uploads as a client would that booted at `booted_ns` by its own clock, and measured it. */
static void upload_measured(const struct server *server, const char *source, int64_t booted_ns,
                            int64_t error_ns, int64_t uncertainty_ns, struct bytes trace)
{
    uint8_t key[UPLOAD_KEY_BYTES] = {(uint8_t)source[0]};
    struct buffer *packed = scope_buffer();
    compress_frame(trace, COMPRESS_FAST, packed);
    UploadHello hello = UPLOAD_HELLO__INIT;
    hello.version = UPLOAD_VERSION;
    hello.source = (char *)source;
    hello.key = (ProtobufCBinaryData){sizeof key, key};
    UploadClock clock = UPLOAD_CLOCK__INIT;
    clock.boottime_ns = 2000;
    clock.realtime_ns = booted_ns + clock.boottime_ns;
    clock.error_ns = error_ns;
    clock.uncertainty_ns = uncertainty_ns;
    UploadData data = UPLOAD_DATA__INIT;
    data.zstd_frame = message_borrow(buffer_bytes(packed));
    UploadFinish finish = UPLOAD_FINISH__INIT;
    finish.offset = trace.size;

    const ProtobufCMessage base = PROTOBUF_C_MESSAGE_INIT(&client_frame__descriptor);
    const ClientFrame frames[] = {{base, CLIENT_FRAME__BODY_HELLO, {.hello = &hello}},
                                  {base, CLIENT_FRAME__BODY_CLOCK, {.clock = &clock}},
                                  {base, CLIENT_FRAME__BODY_DATA, {.data = &data}},
                                  {base, CLIENT_FRAME__BODY_FINISH, {.finish = &finish}}};
    struct buffer *conversation = scope_buffer();
    buffer_append(conversation, UPLOAD_MAGIC);
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frame_write(conversation, &frames[i].base);
    const int stream = stream_connect(server->port);
    stream_write(stream, buffer_bytes(conversation));
    stream_read_until(stream, "\"complete\"");
    stream_finish(stream);
}

DEFINE_TEST(a_measured_error_corrects_only_a_trace_of_the_clock_that_was_measured)
{
    const struct server *server = server_start(NULL);
    const int64_t wrong = EPOCH + 60 * NS_PER_S;
    upload_measured(server, "a", EPOCH, 300, NS_PER_MS, device(1, EPOCH + 1, "right"));
    upload_measured(server, "b", wrong, EPOCH - wrong, NS_PER_MS, device(2, wrong + 2, "wrong"));
    upload_measured(server, "c", wrong, EPOCH - wrong, NS_PER_MS, device(3, EPOCH + 3, "copied"));
    assert_merge(server, "", "a right 1\nb wrong 2\nc copied 3\n");
    assert_merge(server, "clock=device", "a right 1\nc copied 3\nb wrong 60000000002\n");
}

DEFINE_TEST(devices_that_agree_are_not_pulled_apart_by_a_slow_link)
{
    const struct server *server = server_start(NULL);
    const int64_t error_ns = 10 * NS_PER_S;
    upload_measured(server, "a", EPOCH, error_ns, NS_PER_MS, device(1, EPOCH + 1, "near"));
    upload_measured(server, "b", EPOCH, error_ns + 150 * NS_PER_MS, 200 * NS_PER_MS,
                    device(2, EPOCH + 2, "far"));
    const json_t *events = merged(server, "");
    const int64_t first_ns = strtoll(json_at(events, "0.ts"), NULL, 10) - EPOCH;
    assert_in_range(first_ns, error_ns - NS_PER_MS, error_ns + NS_PER_MS + 1);
    assert_merge(server, "",
                 format("a near %" PRId64 "\nb far %" PRId64 "\n", first_ns, first_ns + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_line_up_on_wall_time_and_keep_their_ids_apart),
        TEST(a_source_that_comes_twice_is_numbered),
        TEST(an_open_trace_merges_and_one_of_two_machines_keeps_both),
        TEST(the_wall_offset_comes_from_the_best_origin_there_is),
        TEST(a_device_with_no_clock_or_one_that_says_1970_is_placed_by_its_arrival),
        TEST(after_a_clock_was_stepped_its_latest_reading_counts),
        TEST(a_measured_error_corrects_only_a_trace_of_the_clock_that_was_measured),
        TEST(devices_that_agree_are_not_pulled_apart_by_a_slow_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
