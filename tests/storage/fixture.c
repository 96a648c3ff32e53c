/* A data directory that an earlier release wrote must open whole. Each folder in fixtures/ has one,
 * in data/, and beside it the files that were uploaded, each named by its source.
 *
 * `test_storage_fixture FOLDER` writes a new one. Those that are there must never be written again.
 */
#include "storage/block/codec.h"
#include "storage/block/pack.h"
#include "tests/cluster/device.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <stdio.h>

#define OPEN_SAVED_BYTES 5001 /* of the open upload, in a pack */
#define OPEN_BYTES 9001

static const char *const fixtures[] = {"v1"};
static const char *const sources[] = {"columnar", "system", "json", "rows", "journal", "open"};

static struct bytes trace_of_a_system(void)
{
    struct buffer *trace = scope_buffer();
    trace_add(trace, "seq:1 snapshot{clock{id:6 ts:1000} clock{id:1 ts:1700000000000000000}}");
    trace_add(trace, "seq:1 tree{process{pid:7 name:'app'} thread{tid:8 name:'main' pid:7}}");
    trace_add(trace, "seq:2 track{uuid:5 name:'step count' counter{}}");
    for (unsigned long long i = 0; i < 100; i++) {
        const unsigned long long time = 2000 + 100 * i;
        trace_add(trace,
                  "seq:1 ftrace{cpu:%llu event{ts:%llu tid:8 print{text:'C|7|load|%llu'}}"
                  " event{ts:%llu tid:8 switch{prev_name:'main' prev:8 next_name:'idle' next:0}}}",
                  i % 2, time, i, time + 10);
        trace_add(trace, "seq:2 ts:%llu event{type:4 track:5 real:%llu.5}", time + 20, i);
        trace_add(trace,
                  "seq:1 log{entry{pid:7 tid:8 ts:%llu tag:'app' priority:4 text:'line %llu'}}",
                  1700000000000000000 + time, i);
    }
    return buffer_bytes(trace);
}

static struct bytes trace_in_json(void)
{
    struct buffer *trace = scope_buffer();
    for (int i = 0; i < 100; i++)
        buffer_printf(trace,
                      "%c{\"ph\":\"X\",\"name\":\"step\",\"pid\":1,\"tid\":%d,\"ts\":%d,\"dur\":5,"
                      "\"args\":{\"n\":%d}}\n",
                      i == 0 ? '[' : ',', i % 3, 10 * i, i);
    buffer_printf(trace, "]\n");
    return buffer_bytes(trace);
}

static struct bytes input_of(const char *folder, const char *source)
{
    return read_file(format("%s/%s.trace", folder, source));
}

static const char *upload_input(const struct server *server, const char *folder, const char *source)
{
    return upload(server, format("source=%s", source), input_of(folder, source));
}

static void change(const struct server *server, const char *method, const char *id,
                   const char *body)
{
    const struct response response =
        HTTP(server, .method = method, .path = format("/v1/traces/%s", id), .body = bytes_of(body));
    assert_in_range(response.status, 200, 204);
}

static void write_fixture(const char *folder)
{
    const struct bytes inputs[] = {trace_of_slices(1, 1000), trace_of_a_system(),
                                   trace_in_json(),          trace_of_slices(2, 300),
                                   trace_of_slices(3, 100),  trace_of_slices(4, 500)};
    output_of(RUN("mkdir", folder, format("%s/data", folder)));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        output_of(RUN("cp", scratch_file(format("%s.trace", sources[i]), inputs[i]), folder));
    struct server *server = server_start(
        LIST("--block-bytes", "8KiB", "--checkpoint-interval", "1h", "--compact-interval", "1h"));
    const char *edited = upload_input(server, folder, "columnar");
    upload_input(server, folder, "system");
    upload_input(server, folder, "json");
    server_stop(server, SIGTERM);
    output_of(RUN(TRACEWELLD, "compact", "--data", server->data, "--block-bytes", "32KiB"));

    server_resume(server);
    struct device *device = device_new("open", input_of(folder, "open"));
    const char *deleted = upload(server, "source=deleted", trace_of_instants(5));
    upload_input(server, folder, "rows");
    device_connect(device, server);
    assert_true(device_send(device, OPEN_SAVED_BYTES));
    server_restart(server, SIGTERM);

    device_connect(device, server);
    assert_true(device_send(device, OPEN_BYTES));
    upload_input(server, folder, "journal");
    change(server, "PATCH", edited, "{\"labels\": {\"edited\": \"yes\"}, \"keep\": true}");
    change(server, "DELETE", deleted, "");
    server_stop(server, SIGKILL);
    output_of(RUN("cp", "-r", format("%s/journal", server->data), format("%s/packs", server->data),
                  format("%s/data", folder)));
    output_of(RUN("rm", "-f", format("%s/data/journal/ballast", folder)));
}

/* A mask of 1 << codec. */
static unsigned codecs_in(const char *data)
{
    struct error error;
    struct disk *disk = memory_require(local_disk_open(data, &error));
    struct pack_files packs = {0};
    struct page_list list = {0};
    unsigned codecs = 0;
    assert_true(pack_list(disk, &packs, &error));
    ARRAY_EACH (file, packs.files) {
        Manifest *manifest = memory_require(pack_read_manifest(disk, &file->entry, &error));
        for (size_t i = 0; i < manifest->n_blocks; i++) {
            const StoredBlock *stored = manifest->blocks[i];
            const struct block block = {.pack = file->number,
                                        .offset = stored->offset,
                                        .header_size = stored->header_size,
                                        .header_checksum = stored->header_checksum};
            MESSAGE_FREE(block_read_header(disk, &block, &list, &error));
        }
        MESSAGE_FREE(manifest);
    }
    ARRAY_EACH (page, list.pages)
        codecs |= 1U << page->codec;
    ARRAY_FREE(list.pages);
    ARRAY_FREE(packs.files);
    disk->destroy(disk);
    return codecs;
}

static const json_t *trace_from(const struct server *server, const char *source)
{
    const json_t *reply = http_get_json(server, format("/v1/traces?source=%s", source));
    return json_array_get(json_object_get(reply, "traces"), 0);
}

static void assert_same_as_a_new_upload(const struct server *server, const char *folder,
                                        const char *source)
{
    static const char *const queries[] = {"format=ndjson", "format=ndjson&from=5000&to=90000"};
    const char *members = "ts type name pid tid process thread dur value args";
    const json_t *stored = trace_from(server, source);
    const char *fresh = upload(server, "source=fresh", input_of(folder, source));
    assert_string_equal(json_at(stored, "state"), "complete");
    assert_string_equal(json_at(stored, "packets"), json_at(describe(server, fresh), "packets"));
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        const char *events =
            ndjson_table(download(server, json_at(stored, "id"), queries[i]), members);
        assert_contains(events, "step");
        assert_same_lines(events, ndjson_table(download(server, fresh, queries[i]), members));
    }
    assert_same_bytes(download(server, json_at(stored, "id"), ""), download(server, fresh, ""));
}

static void open_fixture(const char *name)
{
    const char *folder = format(FIXTURES "/%s", name);
    struct server *server = server_start(NULL);
    server_stop(server, SIGTERM);
    server->data = scratch_path(name);
    output_of(RUN("cp", "-r", format("%s/data", folder), server->data));
    assert_int_equal(codecs_in(server->data), 1U << CODEC_ZSTD | 1U << CODEC_COLUMNAR);
    output_of(RUN(TRACEWELLD, "check", "--data", server->data));

    server_resume(server);
    assert_null(trace_from(server, "deleted"));
    assert_string_equal(json_at(trace_from(server, "columnar"), "labels.edited"), "yes");
    assert_string_equal(json_at(trace_from(server, "columnar"), "keep"), "true");
    struct device *device = device_new("open", input_of(folder, "open"));
    device_connect(device, server);
    assert_int_equal(device->acknowledged, OPEN_BYTES);
    assert_true(device_finish(device));
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assert_same_as_a_new_upload(server, folder, sources[i]);
}

DEFINE_TEST(every_stored_fixture_opens_whole)
{
    for (size_t i = 0; i < COUNT_OF(fixtures); i++)
        open_fixture(fixtures[i]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {TEST(every_stored_fixture_opens_whole)};
    if (argc < 2)
        return cmocka_run_group_tests(tests, NULL, NULL);
    write_fixture(argv[1]);
    return scope_end(NULL);
}
