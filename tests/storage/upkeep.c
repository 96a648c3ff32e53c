/* Retention, compaction, damage and backups, on the real server and a real disk. */
#include "protocol/upload/frames.h"
#include "storage/block/pack.h"
#include "storage/write/core.h"
#include "tests/fuzz/bench.h"
#include "tests/storage/data.h"
#include "tests/support/trace.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define EAGER "--compact-interval", "20ms"
#define UPKEEP(server, ...) RUN(TRACEWELLD, __VA_ARGS__, "--data", (server)->data)

static const char *pack_path(const struct server *server, uint64_t number)
{
    return format("%s/%s", server->data, pack_name(number).text);
}

/* A negative offset counts from the end. */
static void damage(const char *path, off_t offset)
{
    const int file = open(path, O_WRONLY | O_CLOEXEC);
    assert_true(lseek(file, offset, offset < 0 ? SEEK_END : SEEK_SET) >= 0);
    assert_int_equal(write(file, "damage", 6), 6);
    close(file);
}

static void assert_fault(struct outcome outcome, const char *fault)
{
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.text, fault);
}

static size_t count_events(const struct server *server, const char *id)
{
    return count_packets_with(download(server, id, ""), "packet.event");
}

DEFINE_TEST(a_data_directory_has_one_user_at_a_time)
{
    const struct server *server = server_start(NULL);
    for (const char *const *command = LIST("serve", "check", "compact"); *command; command++) {
        const struct outcome second = UPKEEP(server, *command, "--listen", "127.0.0.1:0");
        assert_int_equal(second.status, 1);
        assert_contains(second.errors, "another tracewelld is using");
    }
    assert_contains(RUN(TRACEWELLD, "check", "--data", scratch_path("none")).errors,
                    "is not a data directory");
}

DEFINE_TEST(retention_by_age_spares_kept_and_open_traces)
{
    struct server *server = server_start(NULL);
    const char *old = upload(server, "", trace_of_instants(3));
    const char *kept = upload(server, "", trace_of_instants(3));
    assert_int_equal(HTTP(server, .method = "PATCH", .path = format("/v1/traces/%s", kept),
                          .body = BYTES("{\"keep\": true}"))
                         .status,
                     200);
    server->flags = LIST(EAGER, "--retain-age", "1h"); /* though their own clocks say 1970 */
    server_stop(server, SIGTERM);
    output_of(UPKEEP(server, "compact", "--retain-age", "1h"));
    server_resume(server);
    assert_true(has_trace(server, old));

    server->flags = LIST(EAGER, "--retain-age", "1ms");
    server_restart(server, SIGTERM);
    const struct sender sender = sender_open(server, WAY_BARE);
    sender_write(&sender, trace_of_instants(3));
    const char *open = await_trace(server, "state", "open");
    const char *last = upload(server, "", trace_of_instants(3));
    for (int tries = 0; has_trace(server, last);)
        pause_or_fail(&tries, "retention");
    assert_true(!has_trace(server, old) && has_trace(server, kept) && has_trace(server, open));
    sender_finish(&sender);
}

static int64_t far_future_ns(struct store_host *host)
{
    (void)host;
    return INT64_MAX;
}

/* No listing shows such an upload, so nobody could delete it by hand. */
DEFINE_TEST(retention_removes_an_upload_that_was_abandoned_in_its_first_packet)
{
    const struct ingest_request request = {.source = "device",
                                           .key = bytes_of(format("%0*d", UPLOAD_KEY_BYTES, 0))};
    struct bench bench;
    struct ingest_status status;
    struct error error = {ERROR_UNAVAILABLE, "the connection dropped"};
    bool is_done = false;
    bench_init(&bench);
    assert_true(bench_open(&bench, KIB));
    bench.store->options.retain_ns = NS_PER_S;
    struct ingest *ingest = ingest_begin(bench.store, &request, &status, &error);
    ingest_offer(ingest, (struct bytes){trace_of_instants(1).data, 6});
    assert_true(ingest_feed(ingest, &error));
    assert_null(ingest_end(ingest, &error, &status.ticket, &error));
    for (int is_old = 0; is_old <= 1; is_old++) {
        assert_true(store_compact(bench.store, &is_done, &error));
        StoredTrace *trace = store_describe(bench.store, status.id, &error);
        assert_int_equal(trace == NULL, is_old);
        MESSAGE_FREE(trace);
        bench.host.now_ns = far_future_ns;
    }
    bench_free(&bench);
}

DEFINE_TEST(retention_by_size_deletes_the_oldest_and_no_more)
{
    const struct server *server = server_start(LIST(EAGER, "--retain-bytes", "250KiB"));
    const char *ids[4];
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        ids[i] = upload(server, "", trace_of_noise(i, 100 * KIB));
    await_data_below(server, 250 * KIB);
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(has_trace(server, ids[i]), i >= 2);
}

DEFINE_TEST(the_next_compaction_frees_even_a_small_part_of_a_pack)
{
    struct server *server = server_start(NULL);
    const char *large = upload(server, "", trace_of_noise(1, MIB));
    const char *small = upload(server, "", trace_of_noise(2, 64 * KIB));
    server->flags = LIST(EAGER);
    server_restart(server, SIGTERM);
    const size_t before = data_bytes(server);
    delete_trace(server, small);
    await_data_below(server, before - 60 * KIB);
    assert_int_equal(count_events(server, large), MIB / KIB);
    delete_trace(server, large);
    await_data_below(server, KIB);
}

static size_t count_packs(const struct server *server)
{
    glob_t found;
    assert_int_equal(glob(format("%s/" PACK_FOLDER "/*.pack", server->data), 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

DEFINE_TEST(compact_merges_tiny_packs_and_leaves_larger_ones)
{
    const struct bytes traces[] = {trace_of_noise(1, 64 * KIB), trace_of_noise(2, KIB),
                                   trace_of_noise(3, KIB)};
    const char *ids[COUNT_OF(traces)];
    struct server *server = server_start(NULL);
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        ids[i] = upload(server, "", traces[i]);
        server_stop(server, SIGTERM);
        output_of(UPKEEP(server, "compact"));
        assert_int_equal(count_packs(server), 2);
        server_resume(server);
    }
    for (size_t i = 0; i < COUNT_OF(traces); i++)
        assert_int_equal(count_events(server, ids[i]), i == 0 ? 64 : 1);
}

DEFINE_TEST(compact_gathers_the_blocks_of_a_trickle)
{
    struct server *server = server_start(NULL);
    const struct sender sender = sender_open(server, WAY_BARE);
    struct bytes rest = trace_of_instants(60);
    const char *id = NULL;
    for (size_t sent = 1; rest.size > 0; sent++) {
        const uint8_t *start = rest.data;
        trace_next(&rest, &(struct bytes){0});
        sender_write(&sender, bytes_between(start, rest.data));
        id = await_trace(server, "packets", format("%zu", sent));
        download(server, id, ""); /* which seals a block */
    }
    sender_finish(&sender);
    const struct bytes expected = download(server, id, "");
    server_stop(server, SIGTERM);
    const size_t before = data_bytes(server);
    output_of(UPKEEP(server, "compact"));
    assert_in_range(data_bytes(server), 1, before / 3);
    output_of(UPKEEP(server, "check"));
    server_resume(server);
    assert_same_bytes(download(server, id, ""), expected);
}

/* Four threads that were written one after another, so that every block spans the same times. */
static struct bytes trace_of_threads_in_turn(void)
{
    struct buffer *trace = scope_buffer();
    for (size_t thread = 1; thread <= 4; thread++)
        for (size_t i = 0; i < 100; i++)
            trace_add(trace, "seq:1 ts:%zu event{type:3 name:'%zu of %zu'}", 1000 + i, i, thread);
    return buffer_bytes(trace);
}

static size_t count_compacted_pages(struct bytes trace)
{
    struct server *server = server_start(LIST("--block-bytes", "2KiB"));
    const char *id = upload(server, "", trace);
    const struct bytes expected = download(server, id, "");
    server_stop(server, SIGTERM);
    output_of(UPKEEP(server, "compact", "--block-bytes", "2KiB"));
    const char *totals = text_of(output_of(UPKEEP(server, "check")));
    server_resume(server);
    assert_same_bytes(download(server, id, ""), expected);
    return strtoul(strstr(totals, "and ") + strlen("and "), NULL, 10);
}

DEFINE_TEST(compact_gathers_full_blocks_only_if_they_overlap)
{
    struct buffer *in_order = scope_buffer();
    for (size_t i = 0; i < 400; i++)
        trace_add(in_order, "seq:1 ts:%zu event{type:3 name:'%zu of 1'}", 1000 + i, i % 100);
    assert_in_range(count_compacted_pages(trace_of_threads_in_turn()), 1,
                    count_compacted_pages(buffer_bytes(in_order)) * 2 / 3);
}

/* Ends an upload at the first read of a block, when a step of gathering has been planned. */
struct meddler {
    struct bench bench;
    struct disk usual;
    struct ingest *ingest;
    bool deletes;
};

static bool meddle_and_read(struct disk *disk, const char *name, uint64_t offset, size_t size,
                            struct buffer *out, struct error *error)
{
    struct meddler *meddler = CONTAINER_OF(disk, struct meddler, bench.fake.disk);
    struct store *store = meddler->bench.store;
    const struct trace_id id = ingest_status(meddler->ingest)->id;
    uint64_t ticket = 0;
    *disk = meddler->usual;
    MESSAGE_FREE(ingest_end(meddler->ingest, NULL, &ticket, error));
    assert_true(!meddler->deletes || store_delete(store, id, &ticket, error));
    assert_true(store_checkpoint(store, error));
    return disk->read(disk, name, offset, size, out, error);
}

DEFINE_TEST(a_trace_may_end_or_be_deleted_while_it_is_gathered)
{
    for (int deletes = 0; deletes <= 1; deletes++) {
        struct meddler meddler = {.deletes = deletes};
        struct bench *bench = &meddler.bench;
        struct ingest_status status;
        struct block_list list = {0};
        struct error error;
        bool is_done = false;
        bench_init(bench);
        assert_true(bench_open(bench, KIB));
        meddler.ingest =
            ingest_begin(bench->store, &(struct ingest_request){.source = "s"}, &status, &error);
        ingest_offer(meddler.ingest, trace_of_instants(100));
        assert_true(ingest_feed(meddler.ingest, &error));
        meddler.usual = bench->fake.disk;
        bench->fake.disk.read = meddle_and_read;
        for (int round = 0; round < 2; round++)
            assert_true(store_compact(bench->store, &is_done, &error));
        const struct branch_id only = {.trace = status.id};
        assert_true(catalog_read(bench->store->catalog, only, NULL, NULL, &list, &error));
        assert_int_equal(list.blocks.count == 0, deletes);
        ARRAY_EACH (block, list.blocks)
            assert_true(block->is_compact);
        block_list_free(&list);
        bench_free(bench);
    }
}

static const char *only_segment(const struct server *server)
{
    glob_t found;
    assert_int_equal(glob(format("%s/journal/*.log", server->data), 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    const char *path = format("%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

DEFINE_TEST(check_tells_a_damaged_journal_from_one_that_was_cut_short)
{
    struct server *server = server_start(LIST("--checkpoint-interval", "1h"));
    const char *other = upload(server, "", trace_of_instants(5));
    upload(server, "", trace_of_noise(1, 8 * KIB));
    server_stop(server, SIGKILL);
    const char *segment = only_segment(server);
    assert_int_equal(truncate(segment, (off_t)read_file(segment).size - 1), 0);
    output_of(UPKEEP(server, "check"));
    damage(segment, 4 * KIB);
    assert_fault(UPKEEP(server, "check"), ".log are damaged");
    output_of(UPKEEP(server, "check", "--repair"));
    server_resume(server);
    assert_int_equal(count_events(server, other), 5);
}

DEFINE_TEST(a_stop_whose_checkpoint_fails_is_clean_and_loses_nothing)
{
    struct server *server = server_start(LIST("--checkpoint-interval", "1h"));
    const char *id = upload(server, "", trace_of_instants(5));
    const char *obstacle = format("%s/" UNFINISHED_PACK, server->data);
    assert_int_equal(mkdir(obstacle, S_IRWXU), 0);
    const struct outcome stop = process_signal(server->process, SIGTERM);
    assert_int_equal(stop.status, 0);
    assert_contains(stop.errors, "checkpoint: cannot remove " UNFINISHED_PACK);
    assert_int_equal(rmdir(obstacle), 0);
    server_resume(server);
    assert_int_equal(count_events(server, id), 5);
}

DEFINE_TEST(a_damaged_page_costs_that_page_and_is_reported)
{
    struct server *server = server_start(NULL);
    const char *hurt = upload(server, "", trace_of_noise(1, 2 * MIB));
    const char *other = upload(server, "", trace_of_instants(5));
    server_stop(server, SIGTERM);
    assert_contains(text_of(output_of(UPKEEP(server, "check"))), "1 packs, 2 traces");
    damage(pack_path(server, 1), MIB);
    assert_fault(UPKEEP(server, "check"), format("trace %s: the page at byte", hurt));
    assert_fault(UPKEEP(server, "check", "--repair"), hurt);
    server_resume(server);
    const size_t events = json_array_size(ndjson_of(download(server, hurt, "format=ndjson")));
    assert_in_range(events, 2048 - MIB / 1365, 2047);
    assert_contains(json_at(describe(server, hurt), "problems"), "damaged");
    assert_int_equal(count_events(server, hurt), events);
    assert_int_equal(count_events(server, other), 5);
}

/* Two packs of one trace each, the first with a damaged manifest. */
static struct server *damage_a_manifest(const char *ids[2])
{
    struct server *server = server_start(NULL);
    ids[0] = upload(server, "", trace_of_instants(5));
    server_restart(server, SIGTERM);
    ids[1] = upload(server, "", trace_of_instants(7));
    server_stop(server, SIGTERM);
    damage(pack_path(server, 1), -40);
    assert_fault(UPKEEP(server, "check"), "the manifest of packs/0000000000000001.pack");
    return server;
}

DEFINE_TEST(repair_restores_a_manifest_from_the_catalog)
{
    const char *ids[2];
    struct server *server = damage_a_manifest(ids);
    output_of(UPKEEP(server, "check", "--repair"));
    server_resume(server);
    assert_int_equal(count_events(server, ids[0]), 5);
    assert_int_equal(count_events(server, ids[1]), 7);
}

DEFINE_TEST(without_the_catalog_a_damaged_manifest_costs_its_pack_which_is_kept)
{
    const char *ids[2];
    struct server *server = damage_a_manifest(ids);
    assert_int_equal(unlink(format("%s/catalog.sqlite", server->data)), 0);
    assert_fault(UPKEEP(server, "check", "--repair"), "the manifest of");
    output_of(UPKEEP(server, "compact"));
    server_resume(server);
    assert_false(has_trace(server, ids[0]));
    assert_int_equal(count_events(server, ids[1]), 7);
    assert_int_equal(access(pack_path(server, 1), F_OK), 0);
}

DEFINE_TEST(repair_rebuilds_a_catalog_that_is_wrong)
{
    struct server *server = server_start(NULL);
    const char *id = upload(server, "source=the-right-name", trace_of_instants(5));
    server_stop(server, SIGTERM);
    const char *path = format("%s/catalog.sqlite", server->data);
    const struct bytes catalog = read_file(path);
    for (size_t at = 0; at + 6 <= catalog.size; at++)
        if (memcmp(catalog.data + at, "right-", 6) == 0)
            damage(path, (off_t)at);
    assert_fault(UPKEEP(server, "check"), "the catalog");
    output_of(UPKEEP(server, "check", "--repair"));
    server_resume(server);
    assert_string_equal(json_at(describe(server, id), "source"), "the-right-name");
}

DEFINE_TEST(a_missing_pack_is_reported)
{
    struct server *server = server_start(NULL);
    upload(server, "", trace_of_instants(5));
    server_stop(server, SIGTERM);
    assert_int_equal(unlink(pack_path(server, 1)), 0);
    assert_fault(UPKEEP(server, "check"), "0000000000000001.pack is missing");
}

/* The manual's own commands. */
static const char *backup_script(void)
{
    const char *start = strstr(text_of(read_file(MANUAL)), "until rm");
    assert_non_null(start);
    return text_of((struct bytes){(const uint8_t *)start, strcspn(start, "`")});
}

DEFINE_TEST(a_backup_of_a_busy_server_restores_all_that_came_before_it)
{
    const struct server *server = server_start(LIST(EAGER, "--checkpoint-interval", "5ms"));
    struct server *restored = server_start(NULL);
    const char *ids[8];
    for (size_t round = 0; round < COUNT_OF(ids); round++) {
        server_stop(restored, SIGTERM);
        ids[round] = upload(server, "", trace_of_instants(1 + round));
        const char *doomed = upload(server, "", trace_of_noise(round, 8 * KIB));
        delete_trace(server, doomed);
        struct process *backup =
            process_start(LIST("env", format("data=%s", server->data),
                               format("backup=%s", restored->data), "sh", "-c", backup_script()),
                          NULL);
        for (size_t i = 0; i < 5; i++)
            delete_trace(server, upload(server, "", trace_of_noise(i, 8 * KIB)));
        output_of(process_finish(backup));
        output_of(UPKEEP(restored, "check"));
        server_resume(restored);
        assert_false(has_trace(restored, doomed));
        for (size_t i = 0; i <= round; i++)
            assert_int_equal(count_events(restored, ids[i]), 1 + i);
    }
}

DEFINE_TEST(a_restored_server_still_needs_its_tokens)
{
    const struct server *server = server_start(NULL);
    struct server *restored = server_start(NULL);
    server_stop(restored, SIGTERM);
    output_of(RUN(TRACEWELLD, "token", "create", "--data", server->data, "--scope", "read"));
    output_of(RUN("env", format("data=%s", server->data), format("backup=%s", restored->data), "sh",
                  "-c", backup_script()));
    server_resume(restored);
    error_of(HTTP(restored, .path = "/v1/traces"), 401);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_data_directory_has_one_user_at_a_time),
        TEST(retention_by_age_spares_kept_and_open_traces),
        TEST(retention_removes_an_upload_that_was_abandoned_in_its_first_packet),
        TEST(retention_by_size_deletes_the_oldest_and_no_more),
        TEST(the_next_compaction_frees_even_a_small_part_of_a_pack),
        TEST(compact_merges_tiny_packs_and_leaves_larger_ones),
        TEST(compact_gathers_the_blocks_of_a_trickle),
        TEST(compact_gathers_full_blocks_only_if_they_overlap),
        TEST(a_trace_may_end_or_be_deleted_while_it_is_gathered),
        TEST(check_tells_a_damaged_journal_from_one_that_was_cut_short),
        TEST(a_stop_whose_checkpoint_fails_is_clean_and_loses_nothing),
        TEST(a_damaged_page_costs_that_page_and_is_reported),
        TEST(repair_restores_a_manifest_from_the_catalog),
        TEST(without_the_catalog_a_damaged_manifest_costs_its_pack_which_is_kept),
        TEST(repair_rebuilds_a_catalog_that_is_wrong),
        TEST(a_missing_pack_is_reported),
        TEST(a_restored_server_still_needs_its_tokens),
        TEST(a_backup_of_a_busy_server_restores_all_that_came_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
