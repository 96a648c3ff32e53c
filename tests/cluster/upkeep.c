/* Compaction, retention and the keeper, on a bucket. */
#include "tests/cluster/bucket.h"
#include "tests/cluster/device.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <unistd.h>

#define HASTY "--compact-interval", "100ms", "--grace-period", "1s"
#define NOISE_BYTES ((size_t)60000)

/* A trace that does not compress, so that its bytes can be told in the bucket's total. */
static struct bytes trace_of_noise(size_t size)
{
    struct buffer *trace = scope_buffer();
    uint64_t state = 1;
    for (size_t i = 0; i < size / 6; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        trace_add(trace, "seq:1 ts:%zu event{type:3 name:'step' arg{name:'n' int:%llu}}", i + 1,
                  (unsigned long long)(state >> 16));
    }
    return buffer_bytes(trace);
}

static size_t bucket_bytes(const struct bucket *bucket)
{
    size_t bytes = 0;
    bucket_list(bucket, "nodes", &bytes);
    return bytes;
}

static void await_bucket_below(const struct bucket *bucket, size_t bytes)
{
    for (int tries = 0; bucket_bytes(bucket) >= bytes;)
        pause_or_fail(&tries, "the bytes to leave the bucket");
}

static long status_of(const struct server *server, const char *method, const char *id)
{
    return HTTP(server, .method = method, .path = format("/v1/traces/%s", id)).status;
}

DEFINE_TEST(a_delete_holds_on_every_node_after_compaction)
{
    const struct bucket *bucket = bucket_start();
    const struct server *reference = server_start(NULL);
    struct server *writer = node_start(bucket, LIST(HASTY));
    struct server *deleter = node_start(bucket, LIST(HASTY));
    struct server *absent = node_start(bucket, LIST(HASTY));
    const struct bytes trace = trace_of_slices(1, 500);
    const char *doomed = upload(writer, "", trace_of_noise(NOISE_BYTES));
    const char *kept = upload(writer, "", trace);
    node_await_bucket(writer);
    assert_int_equal(status_of(absent, "GET", doomed), 200);
    server_stop(absent, SIGKILL);

    assert_true(bucket_bytes(bucket) > NOISE_BYTES);
    assert_int_equal(status_of(deleter, "DELETE", doomed), 204);
    await_bucket_below(bucket, NOISE_BYTES / 4);
    server_resume(absent);
    server_stop(writer, SIGKILL);
    assert_int_equal(unlink(format("%s/catalog.sqlite", writer->data)), 0);
    unlink(format("%s/catalog.sqlite-wal", writer->data));
    server_resume(writer);
    const struct server *nodes[] = {writer, deleter, absent, node_start(bucket, LIST(HASTY))};
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_int_equal(status_of(nodes[i], "GET", doomed), 404);
        assert_holds(nodes[i], kept, reference, trace);
    }
}

static size_t count_removals(const struct server *node)
{
    return node_metric(node, "bucket_requests_total{verb=\"delete\"}");
}

/* A node removes its own old heartbeats, one for each quarter of a grace period that passes. */
static void await_grace_periods(const struct server *node, size_t count)
{
    const size_t removals = count_removals(node);
    for (int tries = 0; count_removals(node) < removals + 4 * count;)
        pause_or_fail(&tries, "the node's compaction");
}

DEFINE_TEST(only_the_keeper_tends_what_a_departed_node_left)
{
    const struct bucket *bucket = bucket_start();
    struct server *leaver = node_start(bucket, LIST("--checkpoint-interval", "100ms"));
    const char *doomed = upload(leaver, "", trace_of_noise(NOISE_BYTES));
    struct device *device = device_new("phone", trace_of_slices(1, 1000));
    device_connect(device, leaver);
    assert_true(device_send(device, 5000) && device_await_shared(device) &&
                device_send(device, 9000));
    server_stop(leaver, SIGKILL);

    const struct server *plain = node_start(bucket, LIST(HASTY));
    assert_int_equal(status_of(plain, "DELETE", doomed), 204);
    await_grace_periods(plain, 1);
    assert_true(bucket_bytes(bucket) > NOISE_BYTES);
    assert_string_equal(json_at(describe(plain, device->id), "state"), "open");

    const struct server *keeper = node_start(bucket, LIST(HASTY, "--keeper"));
    await_bucket_below(bucket, NOISE_BYTES / 4);
    assert_string_equal(json_at(describe(keeper, device->id), "state"), "partial");

    server_resume(leaver);
    device_connect(device, leaver);
    assert_int_equal(device->acknowledged, 9000);
    assert_true(device_finish(device));
    node_await_bucket(leaver);
    assert_holds(plain, device->id, server_start(NULL), device->trace);
}

DEFINE_TEST(the_keeper_empties_the_folder_of_a_node_that_is_long_gone)
{
    const struct bucket *bucket = bucket_start();
    struct server *leaver = node_start(bucket, NULL);
    const struct bytes trace = trace_of_slices(1, 500);
    const char *id = upload(leaver, "", trace);
    const char *doomed = upload(leaver, "", trace);
    assert_int_equal(status_of(leaver, "DELETE", doomed), 204);
    assert_int_equal(HTTP(leaver, .method = "PATCH", .path = format("/v1/traces/%s", id),
                          .body = BYTES("{\"keep\": true}"))
                         .status,
                     200);
    server_stop(leaver, SIGTERM);

    const char *folder =
        format("nodes%%2F%.6s", text_of(read_file(format("%s/packs/node", leaver->data))));
    size_t bytes = 0;
    assert_contains(bucket_list(bucket, folder, &bytes), ".pack");
    const struct server *keeper = node_start(
        bucket, LIST("--keeper", "--compact-interval", "50ms", "--grace-period", "100ms"));
    for (int tries = 0; bucket_list(bucket, folder, &bytes)[0] != 0;)
        pause_or_fail(&tries, "the folder to go");
    assert_string_equal(json_at(describe(keeper, id), "keep"), "true");
    server_resume(leaver);
    assert_string_equal(json_at(describe(leaver, id), "keep"), "true");
    assert_int_equal(status_of(leaver, "GET", doomed), 404);
    assert_holds(leaver, id, server_start(NULL), trace);
}

DEFINE_TEST(the_keeper_applies_retention_to_every_node)
{
    const struct bucket *bucket = bucket_start();
    const struct server *writer = node_start(bucket, LIST(HASTY));
    const char *kept = upload(writer, "", trace_of_instants(10));
    const char *old = upload(writer, "", trace_of_instants(10));
    assert_int_equal(HTTP(writer, .method = "PATCH", .path = format("/v1/traces/%s", kept),
                          .body = BYTES("{\"keep\": true}"))
                         .status,
                     200);
    node_await_bucket(writer);
    const struct outcome refused =
        process_finish(process_start(LIST(TRACEWELLD, "--data", scratch_path("unused")),
                                     bucket_flags(bucket, LIST("--retain-age", "1ms"))));
    assert_contains(refused.errors, "only the one with --keeper");

    const struct server *keeper =
        node_start(bucket, LIST(HASTY, "--keeper", "--retain-age", "1ms"));
    for (int tries = 0; status_of(writer, "GET", old) != 404;)
        pause_or_fail(&tries, "retention");
    assert_int_equal(status_of(keeper, "GET", kept), 200);
}

/* The download stalls, since nothing reads it, and with the long source on each line it is far
 * larger than a socket's buffers. */
DEFINE_TEST(a_download_on_one_node_outlasts_a_delete_on_another)
{
    const struct bucket *bucket = bucket_start();
    const struct server *writer =
        node_start(bucket, LIST(HASTY, "--grace-period", "3s", "--block-bytes", "16KiB"));
    const struct server *reader =
        node_start(bucket, LIST(HASTY, "--grace-period", "3s", "--cache-size", "off"));
    const char *id = upload(writer, format("source=%01000d", 0), trace_of_noise(2 * NOISE_BYTES));
    const char *path = format("/v1/traces/%s/download?format=ndjson", id);
    const struct bytes whole = http_get(writer, path);
    node_await_bucket(writer);
    const int stream = stream_connect(reader->port);
    stream_write(stream, bytes_of(format("GET %s HTTP/1.0\r\n\r\n", path)));
    assert_contains(stream_read_until(stream, "\r\n\r\n"), "200 OK");

    assert_int_equal(status_of(writer, "DELETE", id), 204);
    const char *puts = "bucket_requests_total{verb=\"put\"}";
    const uint64_t beats = node_metric(writer, puts);
    for (int tries = 0; node_metric(writer, puts) < beats + 7;)
        pause_or_fail(&tries, "more than a grace period");
    const char *fetched = "bucket_bytes_total{verb=\"get\"}";
    const uint64_t before = node_metric(reader, fetched);
    assert_same_bytes(stream_read_all(stream), whole);
    assert_true(node_metric(reader, fetched) - before > NOISE_BYTES / 4);
    close(stream);
    await_bucket_below(bucket, NOISE_BYTES / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_delete_holds_on_every_node_after_compaction),
        TEST(only_the_keeper_tends_what_a_departed_node_left),
        TEST(the_keeper_empties_the_folder_of_a_node_that_is_long_gone),
        TEST(the_keeper_applies_retention_to_every_node),
        TEST(a_download_on_one_node_outlasts_a_delete_on_another),
    };
    return bucket_is_available() ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
