/* Nothing acknowledged is lost or doubled when nodes or the store fail. */
#include "tests/cluster/bucket.h"
#include "tests/cluster/device.h"
#include "tests/support/random.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <unistd.h>

#define OFTEN LIST("--checkpoint-interval", "100ms")
#define NEVER LIST("--checkpoint-interval", "1h", "--compact-interval", "1h")

static size_t count_traces(const struct server *server)
{
    return json_array_size(json_object_get(http_get_json(server, "/v1/traces"), "traces"));
}

static uint64_t bytes_at(const struct server *server, const char *id)
{
    return strtoull(json_at(describe(server, id), "bytes_received"), NULL, 10);
}

/* The end of any upload makes a node send all that it has to the bucket. */
static void share_all(const struct server *node)
{
    const char *id = upload(node, "", trace_of_instants(1));
    assert_int_equal(HTTP(node, .method = "DELETE", .path = format("/v1/traces/%s", id)).status,
                     204);
    node_await_bucket(node);
}

static void resume_and_compact(struct server *node, const struct bucket *bucket, const char *id)
{
    server_resume(node);
    const char *size = json_at(describe(node, id), "bytes_stored");
    node->flags = bucket_flags(bucket, LIST("--compact-interval", "50ms"));
    server_restart(node, SIGTERM);
    for (int tries = 0; strcmp(json_at(describe(node, id), "bytes_stored"), size) == 0;)
        pause_or_fail(&tries, "compaction");
    node_await_bucket(node);
}

DEFINE_TEST(an_upload_goes_on_elsewhere_and_its_first_node_returns)
{
    const struct bucket *bucket = bucket_start();
    const struct server *reference = server_start(NULL);
    struct server *first = node_start(bucket, NEVER);
    struct server *second = node_start(bucket, NEVER);
    struct device *device = device_new("phone", trace_of_slices(1, 3000));
    device_connect(device, first);
    assert_true(device_send(device, 10001));
    share_all(first);
    assert_true(device_await_shared(device) && device_send(device, 30003));
    assert_int_equal(device->shared, 10001);
    server_stop(first, SIGKILL);

    device->least_offset = 20000;
    assert_false(device_try_connect(device, second));
    assert_contains(device->error, "unavailable");
    device->least_offset = 10001;
    device_connect(device, second);
    assert_int_equal(device->acknowledged, 10001);
    assert_int_equal(device->epoch, 2);
    assert_true(device_send(device, 20002));

    /* What the first acknowledged is still the most that anyone has. When it gathers its blocks, it
     * must spare those that the second goes on from. */
    resume_and_compact(first, bucket, device->id);
    assert_int_equal(bytes_at(second, device->id), 30003);
    assert_true(device_finish(device));
    node_await_bucket(second);
    assert_holds(first, device->id, reference, device->trace);
    assert_holds(second, device->id, reference, device->trace);
    assert_int_equal(count_traces(first), 1);
}

DEFINE_TEST(a_connection_to_another_node_shuts_out_the_old_one)
{
    const struct bucket *bucket = bucket_start();
    const struct server *first = node_start(bucket, OFTEN);
    const struct server *second = node_start(bucket, OFTEN);
    const struct bytes trace = trace_of_slices(1, 1000);
    struct device *old = device_new("phone", trace);
    struct device *new = device_new("phone", trace);
    device_connect(old, first);
    assert_true(device_send(old, 5000) && device_await_shared(old));
    device_connect(new, second);
    assert_string_equal(new->id, old->id);
    assert_true(device_send(new, 8000) && device_await_shared(new));
    assert_int_equal(bytes_at(first, new->id), 8000);
    assert_false(device_send(old, 9000));
    assert_contains(old->error, "conflict");

    device_connect(old, first);
    assert_int_equal(old->acknowledged, 8000);
    assert_int_equal(old->epoch, 3);
    assert_true(device_finish(old));
    assert_holds(first, old->id, server_start(NULL), trace);
}

/* Writes a part of the trace, and waits for the node to have it. */
static void feed(struct process *push, struct bytes *rest, size_t size, const struct server *node)
{
    const char *path = "traces.0.bytes_received";
    const char *before = json_at(http_get_json(node, "/v1/traces"), path);
    const char *after = format("%llu", strtoull(before, NULL, 10) + size);
    stream_write(push->input, bytes_take(rest, size));
    for (int tries = 0; strcmp(json_at(http_get_json(node, "/v1/traces"), path), after) != 0;)
        pause_or_fail(&tries, "the upload");
}

static size_t size_of_packets(struct bytes trace, size_t count)
{
    const size_t size = trace.size;
    for (struct bytes packet; count > 0 && trace_next(&trace, &packet);)
        count--;
    return size - trace.size;
}

/* The second node takes the first one's port, as a load balancer would send the device to it. */
DEFINE_TEST(the_command_keeps_what_a_lost_disk_had)
{
    const struct bucket *bucket = bucket_start();
    struct server *node = node_start(bucket, NEVER);
    const struct bytes trace = trace_of_slices(1, 12000);
    struct bytes rest = trace;
    struct process *push = command_start(node, LIST("push", "--spool-size", "512KiB", "-"));
    feed(push, &rest, size_of_packets(rest, 4000), node);
    share_all(node);
    feed(push, &rest, size_of_packets(rest, 4000), node);
    feed(push, &rest, size_of_packets(rest, 100), node);
    server_stop(node, SIGKILL);

    node->data = scratch_path("new-disk");
    server_resume(node);
    stream_write(push->input, rest);
    struct bytes output = output_of(process_finish(push));
    assert_holds(node, text_of(bytes_split(&output, '\n')), server_start(NULL), trace);
    assert_int_equal(count_traces(node), 1);
}

/* $TRACEWELL_OUTAGE keeps the store away for so many seconds more. */
static void wait_out_the_outage(void)
{
    const char *seconds = getenv("TRACEWELL_OUTAGE");
    sleep(seconds ? (unsigned)strtoul(seconds, NULL, 10) : 0);
}

DEFINE_TEST(uploads_go_on_while_the_store_is_down)
{
    struct bucket *bucket = bucket_start();
    const struct server *reference = server_start(NULL);
    struct server *node = node_start(bucket, OFTEN);
    struct server *other = node_start(bucket, LIST("--cache-size", "off"));
    const struct bytes trace = trace_of_slices(1, 2000);
    const char *earlier = upload(node, "", trace);
    const char *doomed = upload(node, "", trace);
    struct device *device = device_new("phone", trace);
    device_connect(device, node);
    assert_true(device_send(device, 10000) && device_await_shared(device));
    assert_int_equal(count_traces(other), 3);

    bucket_stop(bucket);
    assert_true(device_send(device, 20000));
    const char *during = upload(node, "", trace);
    assert_int_equal(
        HTTP(other, .method = "DELETE", .path = format("/v1/traces/%s", doomed)).status, 204);
    assert_contains(error_of(HTTP(other, .path = format("/v1/traces/%s/download", earlier)), 503),
                    "s3://traces/fleet");
    assert_false(device_try_connect(device, other));
    assert_contains(device->error, "while the bucket is out of reach");
    server_restart(node, SIGKILL);
    device_connect(device, node);
    assert_int_equal(device->acknowledged, 20000);
    wait_out_the_outage();
    assert_true(device_finish(device));
    assert_int_equal(device->shared, 10000);
    assert_holds(node, during, reference, trace);
    assert_int_equal(node_metric(node, "bucket_failing"), 1);
    assert_true(node_metric(node, "bucket_backlog_bytes") > 0);
    const struct outcome stop = process_signal(node->process, SIGTERM);
    assert_int_equal(stop.status, 1);
    assert_contains(stop.errors, "the data directory holds what the bucket lacks");
    server_resume(node);

    bucket_resume(bucket);
    node_await_bucket(node);
    node_await_bucket(other);
    server_stop(node, SIGTERM);
    server_stop(other, SIGTERM);
    const struct server *fresh = node_start(bucket, NULL);
    assert_int_equal(count_traces(fresh), 3);
    assert_holds(fresh, earlier, reference, trace);
    assert_holds(fresh, during, reference, trace);
    assert_holds(fresh, device->id, reference, trace);
}

DEFINE_TEST(uploads_go_on_while_the_store_hangs)
{
    const struct bucket *bucket = bucket_start();
    const struct server *node = node_start(bucket, OFTEN);
    struct device *device = device_new("phone", trace_of_slices(1, 2000));
    device_connect(device, node);
    assert_int_equal(kill(bucket->process->pid, SIGSTOP), 0);
    for (uint64_t until = 1000; until < device->trace.size; until += 1000)
        assert_true(device_send(device, until));
    assert_true(device_finish(device));
    assert_int_equal(kill(bucket->process->pid, SIGCONT), 0);
    node_await_bucket(node);
    assert_holds(node_start(bucket, NULL), device->id, server_start(NULL), device->trace);
}

static struct server *start_hasty_node(const struct bucket *bucket, const char *keeper)
{
    return node_start(bucket, LIST("--checkpoint-interval", "150ms", "--compact-interval", "100ms",
                                   "--grace-period", "1s", "--block-bytes", "6KiB", "--cache-size",
                                   "64KiB", keeper));
}

/* Devices move between nodes that are killed, come back and compact, with the keeper among them. */
static void wander(uint64_t seed)
{
    struct random random = {seed};
    const struct bucket *bucket = bucket_start();
    struct server *nodes[] = {start_hasty_node(bucket, "--keeper"), start_hasty_node(bucket, NULL),
                              start_hasty_node(bucket, NULL)};
    struct device *devices[3];
    uint64_t acknowledged[COUNT_OF(devices)] = {0};
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        devices[i] = device_new(format("phone-%zu", i), trace_of_slices(seed + i, 3000));
    for (int step = 0; step < 24; step++) {
        const size_t at = random_below(&random, COUNT_OF(devices));
        struct device *device = devices[at];
        struct server *node = nodes[random_below(&random, COUNT_OF(nodes))];
        if (node->process->pid == 0)
            server_resume(node);
        device_connect(device, node);
        for (uint32_t frames = random_below(&random, 4); frames > 0 && !device->error; frames--) {
            device_send(device, MIN(device->acknowledged + 1 + random_below(&random, 3000),
                                    device->trace.size));
            if (random_one_in(&random, 2))
                http_get(node, "/v1/traces"); /* which takes a while, so that packs fall between */
        }
        if (device->error)
            assert_contains(device->error, "conflict");
        acknowledged[at] = MAX(acknowledged[at], device->acknowledged);
        if (random_one_in(&random, 3))
            server_stop(node, SIGKILL);
    }
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        if (nodes[i]->process->pid > 0)
            server_stop(nodes[i], SIGTERM);
        server_resume(nodes[i]);
        node_await_bucket(nodes[i]);
    }
    const struct server *reference = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        struct server *node = nodes[random_below(&random, COUNT_OF(nodes))];
        devices[i]->least_offset = acknowledged[i];
        do
            device_connect(devices[i], node);
        while (!device_finish(devices[i]));
        node_await_bucket(node);
    }
    const struct server *readers[] = {nodes[0], nodes[1], nodes[2], start_hasty_node(bucket, NULL)};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        assert_int_equal(count_traces(readers[i]), COUNT_OF(devices));
        for (size_t at = 0; at < COUNT_OF(devices); at++)
            assert_holds(readers[i], devices[at]->id, reference, devices[at]->trace);
    }
}

DEFINE_TEST(wandering_uploads_come_out_whole)
{
    for_each_seed(1, wander);
}

/* The second node knows nothing of the first one's branch when its own comes to nothing. */
static void end_without_a_packet_elsewhere(size_t size)
{
    const struct bucket *bucket = bucket_start();
    const struct server *first = node_start(bucket, NEVER);
    const struct server *second = node_start(bucket, NEVER);
    struct device *device = device_new("phone", trace_of_slices(1, 3000));
    struct device *cut_short = device_new("phone", (struct bytes){device->trace.data, size});
    device_connect(device, first);
    assert_true(device_send(device, 30003));
    device_connect(cut_short, second);
    assert_false(device_finish(cut_short));
    share_all(second);
    assert_int_equal(bytes_at(first, device->id), 30003);
    share_all(first);
    device_connect(device, second);
    assert_int_equal(device->acknowledged, 30003);
    assert_true(device_finish(device));
    assert_holds(second, device->id, server_start(NULL), device->trace);
}

DEFINE_TEST(an_end_with_no_byte_spares_what_another_node_has)
{
    end_without_a_packet_elsewhere(0);
}

DEFINE_TEST(an_end_within_the_first_packet_spares_what_another_node_has)
{
    end_without_a_packet_elsewhere(10);
}

DEFINE_TEST(an_end_without_a_packet_leaves_no_trace_and_frees_the_key)
{
    const struct bucket *bucket = bucket_start();
    struct server *nodes[] = {node_start(bucket, OFTEN), node_start(bucket, OFTEN)};
    struct device *junk = device_new("phone", BYTES("%PDF-1.7 is not a trace"));
    for (size_t i = 0; i < 2 * COUNT_OF(nodes); i++) {
        struct server *node = nodes[i / 2];
        device_connect(junk, node);
        assert_int_equal(junk->acknowledged, 0);
        assert_false(device_finish(junk));
        assert_contains(junk->error, "not_a_trace");
        error_of(HTTP(node, .path = format("/v1/traces/%s", junk->id)), 404);
        assert_int_equal(count_traces(node), 0);
        share_all(node);
    }
    struct device *device = device_new("phone", trace_of_slices(1, 1000));
    device_connect(device, nodes[0]);
    assert_true(device_send(device, 5000));
    server_restart(nodes[0], SIGKILL);
    device_connect(device, nodes[0]);
    assert_int_equal(device->acknowledged, 5000);
    assert_true(device_finish(device));
    node_await_bucket(nodes[0]);
    assert_holds(nodes[1], device->id, server_start(NULL), device->trace);
    assert_int_equal(count_traces(nodes[1]), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_upload_goes_on_elsewhere_and_its_first_node_returns),
        TEST(a_connection_to_another_node_shuts_out_the_old_one),
        TEST(the_command_keeps_what_a_lost_disk_had),
        TEST(uploads_go_on_while_the_store_is_down),
        TEST(uploads_go_on_while_the_store_hangs),
        TEST(wandering_uploads_come_out_whole),
        TEST(an_end_with_no_byte_spares_what_another_node_has),
        TEST(an_end_within_the_first_packet_spares_what_another_node_has),
        TEST(an_end_without_a_packet_leaves_no_trace_and_frees_the_key),
    };
    return bucket_is_available() ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
