/* What users get from several nodes while all is well. */
#include "tests/cluster/bucket.h"
#include "tests/cluster/device.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>

static const char *push(const struct server *server, const char *source, struct bytes trace)
{
    struct bytes output =
        output_of(COMMAND(server, "push", "--source", source, scratch_file(source, trace)));
    return text_of(bytes_split(&output, '\n'));
}

static const char *listing(const struct server *server, const char *query)
{
    return json_table(
        json_object_get(http_get_json(server, format("/v1/traces?%s", query)), "traces"),
        "source state packets labels keep");
}

static void edit(const struct server *server, const char *id, const char *changes)
{
    const struct response response = HTTP(
        server, .method = "PATCH", .path = format("/v1/traces/%s", id), .body = bytes_of(changes));
    assert_int_equal(response.status, 200);
}

static long status_of(const struct server *server, const char *method, const char *id)
{
    return HTTP(server, .method = method, .path = format("/v1/traces/%s", id)).status;
}

/* Every way to read them gives on `node` what it gives on `lone`. */
static void assert_same_reads(const struct server *node, const char *id, const struct server *lone,
                              const char *lone_id)
{
    static const char *const queries[] = {"", "from=300000&to=320000", "name=step+3"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        assert_same_lines(
            events_at(node, format("/v1/traces/%s/download?%s", id, queries[i])),
            events_at(lone, format("/v1/traces/%s/download?%s", lone_id, queries[i])));
        assert_same_bytes(download(node, id, queries[i]), download(lone, lone_id, queries[i]));
    }
}

static const char *search(const struct server *server)
{
    const json_t *reply = http_get_json(server, "/v1/find?group_by=source,name&limit=100");
    return json_table(json_object_get(reply, "groups"), "key count total max");
}

DEFINE_TEST(a_node_with_an_empty_disk_serves_what_two_others_took)
{
    const char *const *flags = LIST("--block-bytes", "16KiB");
    const struct bucket *bucket = bucket_start();
    const struct server *lone = server_start(flags);
    const struct server *first = node_start(bucket, flags);
    const struct server *second = node_start(bucket, flags);
    const struct bytes traces[] = {trace_of_slices(1, 4000), trace_of_slices(2, 3000)};
    const char *ids[] = {push(first, "one", traces[0]), upload(second, "source=two", traces[1])};
    const char *lone_ids[] = {push(lone, "one", traces[0]), upload(lone, "source=two", traces[1])};
    node_await_bucket(first);
    node_await_bucket(second);

    const struct server *third = node_start(bucket, LIST("--cache-size", "64KiB"));
    assert_same_lines(listing(third, ""), listing(lone, ""));
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_same_reads(third, ids[i], lone, lone_ids[i]);
    assert_same_lines(events_at(third, "/v1/merge"), events_at(lone, "/v1/merge"));
    assert_contains(search(third), "two");
    assert_same_lines(search(third), search(lone));
    assert_in_range(node_metric(third, "bucket_cache_bytes"), 1, 64 * 1024);
    assert_same_reads(first, ids[1], lone, lone_ids[1]);
}

DEFINE_TEST(a_window_fetches_a_part_and_only_once)
{
    const struct bucket *bucket = bucket_start();
    const struct server *writer = node_start(bucket, LIST("--block-bytes", "256KiB"));
    const char *id = upload(writer, "", trace_of_slices(1, 150000));
    node_await_bucket(writer);
    server_stop((struct server *)writer, SIGTERM);

    const struct server *reader = node_start(bucket, NULL);
    const char *fetched = "bucket_bytes_total{verb=\"get\"}";
    const char *window = format("/v1/traces/%s/download?from=10000000&to=10100000", id);
    const uint64_t stored = strtoull(json_at(describe(reader, id), "bytes_stored"), NULL, 10);
    const uint64_t before = node_metric(reader, fetched);
    const char *events = events_at(reader, window);
    const uint64_t after = node_metric(reader, fetched);
    assert_in_range(after - before, 1, stored / 4);
    assert_same_lines(events_at(reader, window), events);
    assert_int_equal(node_metric(reader, fetched), after);
}

/* Each step goes to the other node, as behind a load balancer. */
DEFINE_TEST(a_change_on_one_node_holds_on_the_next)
{
    const struct bucket *bucket = bucket_start();
    const struct server *first = node_start(bucket, NULL);
    const struct server *second = node_start(bucket, NULL);
    const struct bytes trace = trace_of_slices(1, 100);
    const char *id = push(first, "phone", trace);
    assert_string_equal(push(second, "phone", trace), id);

    edit(second, id, "{\"labels\": {\"a\": \"1\"}}");
    edit(first, id, "{\"labels\": {\"b\": \"2\"}, \"keep\": true}");
    assert_string_equal(listing(second, "label=b=2"),
                        "phone complete 121 {\"a\":\"1\",\"b\":\"2\"} true\n");
    assert_string_equal(listing(node_start(bucket, NULL), "label=a=1"), listing(first, ""));

    assert_int_equal(status_of(second, "DELETE", id), 204);
    assert_int_equal(status_of(first, "GET", id), 404);
    const char *again = push(first, "phone", trace);
    assert_string_not_equal(again, id);
    assert_string_equal(listing(second, ""), "phone complete 121 {} false\n");
}

DEFINE_TEST(an_open_upload_takes_edits_and_a_delete_from_another_node)
{
    const struct bucket *bucket = bucket_start();
    const struct server *first = node_start(bucket, LIST("--checkpoint-interval", "100ms"));
    const struct server *second = node_start(bucket, NULL);
    struct device *device = device_new("phone", trace_of_slices(1, 1000));
    device_connect(device, first);
    assert_true(device_send(device, 5000) && device_await_shared(device));
    assert_string_equal(json_at(describe(second, device->id), "state"), "open");

    edit(second, device->id, "{\"labels\": {\"a\": \"1\"}}");
    assert_true(device_send(device, 9000) && device_await_shared(device));
    const char *path = format("/v1/traces/%s/download", device->id);
    assert_same_lines(events_at(second, path), events_at(first, path));
    assert_string_equal(json_at(describe(first, device->id), "labels.a"), "1");
    assert_string_equal(json_at(describe(second, device->id), "labels.a"), "1");

    assert_int_equal(status_of(second, "DELETE", device->id), 204);
    assert_int_equal(status_of(first, "GET", device->id), 404);
    assert_false(device_finish(device));
    assert_contains(device->error, "not_found");
    device->least_offset = 5000;
    assert_false(device_try_connect(device, second));
    assert_contains(device->error, "not_found");
}

/* It is 0 for a request that is cut off because the tokens have changed. */
static long status_with(const struct server *server, const char *token, const char *path)
{
    const char *header = token ? format("Authorization: Bearer %s", token) : "Authorization:";
    return strtol(RUN("curl", "--silent", "--output", "/dev/null", "--write-out", "%{http_code}",
                      "--header", header, format("%s%s", server->url, path))
                      .text,
                  NULL, 10);
}

static const char *create_token(const struct server *server)
{
    struct bytes output =
        output_of(RUN(TRACEWELLD, "token", "create", "--scope", "admin", "--data", server->data));
    return text_of(bytes_split(&output, '\n'));
}

DEFINE_TEST(a_data_directory_moves_into_a_bucket_with_its_tokens)
{
    const struct bucket *bucket = bucket_start();
    const struct server *reference = server_start(NULL);
    struct server *mover = server_start(LIST("--block-bytes", "4KiB"));
    const struct bytes trace = trace_of_slices(1, 2000);
    const char *whole = upload(mover, "source=whole", trace);
    assert_int_equal(status_of(mover, "DELETE", upload(mover, "source=deleted", trace)), 204);
    struct device *device = device_new("phone", trace);
    device_connect(device, mover);
    assert_true(device_send(device, 10000));
    server_restart(mover, SIGTERM);
    device_connect(device, mover);
    assert_true(device_send(device, 20000));
    server_stop(mover, SIGKILL);

    mover->flags = bucket_flags(bucket, NULL);
    server_resume(mover);
    server_stop(mover, SIGTERM);
    const struct server *other = node_start(bucket, NULL);
    device->least_offset = 20000;
    device_connect(device, other);
    assert_true(device_finish(device));
    assert_holds(other, whole, reference, trace);
    assert_holds(other, device->id, reference, trace);
    assert_string_equal(listing(other, "source=deleted"), "");

    const struct outcome alone = RUN(TRACEWELLD, "--data", mover->data, "--listen", "127.0.0.1:0");
    assert_contains(alone.errors, "the data directory is a node's");
    const char *token = create_token(mover);
    const struct outcome astray = process_finish(
        process_start(LIST(TRACEWELLD, "--data", mover->data, "--listen", "127.0.0.1:0"),
                      bucket_flags(bucket, LIST("--store", "s3://traces/fleet/other"))));
    assert_contains(astray.errors, "belongs to another store, s3://traces/fleet");
    size_t bytes = 0;
    assert_string_equal(bucket_list(bucket, "other", &bytes), "");
    server_resume(mover);
    for (int tries = 0; status_with(other, "wrong", "/v1/traces") != 401;)
        pause_or_fail(&tries, "the token");
    assert_int_equal(status_with(other, token, "/v1/traces"), 200);
}

static struct outcome run_token_command(const struct bucket *bucket, const char *const *arguments)
{
    return process_finish(
        process_start(arguments, bucket_flags(bucket, LIST("--data", scratch_path("desk")))));
}

DEFINE_TEST(tokens_and_share_links_hold_on_every_node)
{
    const struct bucket *bucket = bucket_start();
    const struct server *first = node_start(bucket, NULL);
    const char *id = upload(first, "", trace_of_slices(1, 10));
    struct bytes output = output_of(
        run_token_command(bucket, LIST(TRACEWELLD, "token", "create", "--scope", "read")));
    const char *token = text_of(bytes_split(&output, '\n'));
    const struct server *second = node_start(bucket, NULL);
    const struct response shared = HTTP(
        second, .path = "/v1/shares", .headers = LIST(format("Authorization: Bearer %s", token)),
        .body = bytes_of(format("{\"path\": \"/v1/traces/%s/download\"}", id)));
    const char *link = json_at(json_of(shared.body), "url");
    for (int tries = 0; status_with(first, NULL, "/v1/traces") != 401;)
        pause_or_fail(&tries, "the token");
    assert_int_equal(status_with(first, NULL, link), 200);

    size_t bytes = 0;
    struct bytes key = bytes_of(strrchr(bucket_list(bucket, "tokens", &bytes), '/') + 1);
    output_of(run_token_command(
        bucket, LIST(TRACEWELLD, "token", "revoke", text_of(bytes_split(&key, '\n')))));
    for (int tries = 0;
         status_with(second, token, "/v1/traces") == 200 || status_with(first, NULL, link) == 200;)
        pause_or_fail(&tries, "the revocation");
}

DEFINE_TEST(a_tail_of_several_servers_has_the_events_of_each)
{
    struct server *servers[] = {server_start(NULL), server_start(NULL)};
    struct process *tail = command_start(
        servers[0], LIST("tail", "--server", servers[0]->url, "--server", servers[1]->url));
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        for (int tries = 0; node_metric(servers[i], "open_tails") == 0;)
            pause_or_fail(&tries, "the tail");
        upload(servers[i], format("source=phone-%zu", i), trace_of_instants(1));
        const char *line = stream_read_until(tail->output, "\n");
        assert_string_equal(json_at(json_of(bytes_of(line)), "source"), format("phone-%zu", i));
        server_stop(servers[i], SIGTERM);
    }
    const struct outcome outcome = process_finish(tail);
    assert_int_equal(outcome.status, 3);
    assert_contains(outcome.errors, format("no more from %s", servers[0]->url));
    assert_contains(outcome.errors, format("no more from %s", servers[1]->url));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_node_with_an_empty_disk_serves_what_two_others_took),
        TEST(a_window_fetches_a_part_and_only_once),
        TEST(a_change_on_one_node_holds_on_the_next),
        TEST(an_open_upload_takes_edits_and_a_delete_from_another_node),
        TEST(a_data_directory_moves_into_a_bucket_with_its_tokens),
        TEST(tokens_and_share_links_hold_on_every_node),
        TEST(a_tail_of_several_servers_has_the_events_of_each),
    };
    return bucket_is_available() ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
