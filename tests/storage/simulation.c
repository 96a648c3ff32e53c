/* Seeded schedules of uploads, edits, deletes, reads, checkpoints, compaction and crashes, on a
 * disk that fails. A schedule has several lives of the server, each of which ends in a kill or a
 * power cut at some disk call. The store runs without its threads, and what they could do during a
 * checkpoint happens inside the disk's calls. */
#include "protocol/upload/frames.h"
#include "tests/storage/fake_disk.h"
#include "tests/storage/model.h"
#include "tests/support/scope.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define DEVICES 4 /* the first has no key */
#define LIVES 5
#define MOST_STEPS 50
#define SEEDS_TO_MISS_A_SYNC 5000
/* Few schedules need SYNC_BEFORE_CUT, so its search begins at one that has. */
#define RARE_SCHEDULE 2103

static const char *const catalog_suffixes[] = {"", "-wal"};

struct simulation {
    struct random random;
    struct fake_disk fake;
    struct store_host host;
    struct model model;
    struct store *store;
    struct ingest *ingests[DEVICES];
    struct download *reader;
    size_t devices;
    bool is_commit_stalled;
    int64_t now_ns;
    char catalog_folder[48];
    struct bytes old_catalog[COUNT_OF(catalog_suffixes)];
};

/* Takes the place of the C library's, so that a seed also decides the ids and salts. */
static struct random entropy;
int getentropy(void *buffer, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)random_below(&entropy, 256);
    return 0;
}

static int64_t host_now_ns(struct store_host *host)
{
    return CONTAINER_OF(host, struct simulation, host)->now_ns++;
}

static void host_progressed(struct store_host *host)
{
    struct simulation *sim = CONTAINER_OF(host, struct simulation, host);
    if (sim->store)
        model_acknowledge(&sim->model, store_durable(sim->store));
}

static void host_report(struct store_host *host, const struct error *error)
{
    struct simulation *sim = CONTAINER_OF(host, struct simulation, host);
    REQUIRE(&sim->model, error->code == ERROR_DISK, "the store reported: %s", error->message);
}

static bool chance(struct simulation *sim, unsigned odds)
{
    return random_one_in(&sim->random, odds);
}

/* What the store shows of a trace is where the device goes on from. */
static void begin_upload(struct simulation *sim, size_t device)
{
    const uint8_t key[UPLOAD_KEY_BYTES] = {(uint8_t)device};
    const struct ingest_request request = {.source = "device",
                                           .key = {key, device > 0 ? sizeof key : 0}};
    struct ingest_status status;
    struct error error;
    sim->ingests[device] = ingest_begin(sim->store, &request, &status, &error);
    if (!sim->ingests[device])
        return;
    struct model_trace *trace = model_find(&sim->model, status.id);
    if (!trace) {
        ARRAY_EACH (earlier, sim->model.traces)
            REQUIRE(&sim->model,
                    device == 0 || earlier->device != device || earlier->asked.is_deleted ||
                        earlier->acknowledged.offset == 0,
                    "a key did not resume its trace");
        ARRAY_PUSH(sim->model.traces, (struct model_trace){.id = status.id, .device = device});
        trace = &ARRAY_LAST(sim->model.traces);
    }
    REQUIRE(&sim->model, status.offset >= trace->acknowledged.offset, "a resume went back");
    REQUIRE(&sim->model, !trace->acknowledged.is_deleted, "a deleted trace was resumed");
    trace->asked.offset = status.offset;
    trace->ticket = status.ticket;
}

static void end_upload(struct simulation *sim, size_t device, bool is_whole)
{
    static const struct error dropped = {ERROR_UNAVAILABLE, "the connection dropped"};
    struct model_trace *trace = model_find(&sim->model, ingest_status(sim->ingests[device])->id);
    struct error error;
    uint64_t ticket = 0;
    StoredTrace *stored =
        ingest_end(sim->ingests[device], is_whole ? NULL : &dropped, &ticket, &error);
    sim->ingests[device] = NULL;
    trace->ticket = MAX(trace->ticket, ticket);
    trace->asked.is_finished |= stored && is_whole;
    MESSAGE_FREE(stored);
}

static void send_some(struct simulation *sim, size_t device)
{
    struct ingest *ingest = sim->ingests[device];
    const struct ingest_status *status = ingest_status(ingest);
    struct model_trace *trace = model_find(&sim->model, status->id);
    struct bytes rest = buffer_bytes(&sim->model.script.bytes);
    struct error error;
    bytes_take(&rest, status->offset);
    /* A trace that cannot be resumed is removed if it ends without a whole packet. */
    const size_t least = device == 0 ? 200 : 1;
    const struct bytes piece =
        bytes_take(&rest, least + random_below(&sim->random, chance(sim, 4) ? 3 : 400));
    bool ok = true;
    for (ingest_offer(ingest, piece); ok && ingest_has_input(ingest);)
        ok = ingest_feed(ingest, &error);
    trace->asked.offset = status->offset;
    trace->ticket = MAX(trace->ticket, status->ticket);
    if (!ok || piece.size == 0)
        end_upload(sim, device, ok);
}

static void step_device(struct simulation *sim)
{
    const size_t device = DEVICES - 1 - random_below(&sim->random, sim->devices);
    if (!sim->ingests[device])
        begin_upload(sim, device);
    if (sim->ingests[device] && chance(sim, 10))
        end_upload(sim, device, false);
    else if (sim->ingests[device])
        send_some(sim, device);
}

/* Recent ones are the likeliest to exist. */
static struct model_trace *pick_trace(struct simulation *sim)
{
    const size_t count = sim->model.traces.count;
    const size_t among = chance(sim, 2) ? count : MIN(count, DEVICES);
    return count > 0 ? &sim->model.traces.items[count - 1 - random_below(&sim->random, among)]
                     : NULL;
}

static void edit(struct simulation *sim)
{
    struct model_trace *trace = pick_trace(sim);
    const struct trace_edit change = {.wall_offset = EDIT_SET, .wall_offset_ns = sim->now_ns++};
    struct error error;
    if (trace && store_edit(sim->store, trace->id, &change, &trace->ticket, &error))
        trace->asked.edit = change.wall_offset_ns;
}

static void delete_trace(struct simulation *sim)
{
    struct model_trace *trace = pick_trace(sim);
    struct error error;
    if (trace && store_delete(sim->store, trace->id, &trace->ticket, &error))
        trace->asked.is_deleted = true;
}

/* A download stays open across whatever comes until the next such step. */
static void step_reader(struct simulation *sim)
{
    const struct download_options options = {.format = DOWNLOAD_NDJSON};
    const struct model_trace *trace = pick_trace(sim);
    struct error error;
    if (sim->reader) {
        const struct faults faults = sim->fake.faults;
        sim->fake.faults = (struct faults){0};
        model_check_download(&sim->model, sim->reader);
        sim->fake.faults = faults;
        sim->reader = NULL;
    } else if (trace) {
        sim->reader = download_trace(sim->store, trace->id, &options, &error);
        REQUIRE(&sim->model,
                !sim->reader ||
                    download_subject(sim->reader)->bytes_received >= trace->acknowledged.offset,
                "a read missed what was acknowledged");
    }
}

static void list(struct simulation *sim)
{
    struct trace_list traces = {0};
    struct error error;
    store_list(sim->store, &(struct selection){0}, (struct list_cursor){0}, 1, &traces, &error);
    trace_list_free(&traces);
}

static void commit(struct simulation *sim)
{
    struct error error;
    if (!sim->is_commit_stalled)
        store_commit(sim->store, &error);
}

/* What other threads may do at any time. */
static void step_beside(struct simulation *sim)
{
    static void (*const steps[])(struct simulation *) = {
        step_device, step_device, step_device, step_device, step_device,  step_device, step_device,
        commit,      commit,      commit,      edit,        delete_trace, step_reader, list};
    if (!sim->fake.is_dead)
        steps[random_below(&sim->random, COUNT_OF(steps))](sim);
}

static void interrupt(struct fake_disk *fake)
{
    struct simulation *sim = CONTAINER_OF(fake, struct simulation, fake);
    while (chance(sim, 3))
        step_beside(sim);
}

static const char *catalog_file(const struct simulation *sim, size_t i)
{
    return format("%s/catalog%s", sim->catalog_folder, catalog_suffixes[i]);
}

static void remember_catalog(struct simulation *sim)
{
    for (size_t i = 0; i < COUNT_OF(catalog_suffixes); i++)
        sim->old_catalog[i] = access(catalog_file(sim, i), F_OK) == 0
                                  ? read_file(catalog_file(sim, i))
                                  : (struct bytes){0};
}

static void replace_catalog(const struct simulation *sim, bool is_missing)
{
    for (size_t i = 0; i < COUNT_OF(catalog_suffixes); i++) {
        unlink(catalog_file(sim, i));
        if (is_missing || sim->old_catalog[i].size == 0)
            continue;
        FILE *file = memory_require(fopen(catalog_file(sim, i), "we"));
        assert_int_equal(fwrite(sim->old_catalog[i].data, sim->old_catalog[i].size, 1, file), 1);
        assert_int_equal(fclose(file), 0);
    }
}

static void step(struct simulation *sim)
{
    struct error error;
    bool is_done = false;
    if (chance(sim, 10))
        store_checkpoint(sim->store, &error);
    else if (chance(sim, 10))
        store_compact(sim->store, &is_done, &error);
    else if (chance(sim, 60))
        remember_catalog(sim);
    else
        step_beside(sim);
}

static void start(struct simulation *sim)
{
    struct store_options options = STORE_DEFAULTS;
    struct error error;
    options.disk = &sim->fake.disk;
    options.host = &sim->host;
    options.catalog_path = catalog_file(sim, 0);
    options.block_bytes = chance(sim, 3) ? 200 : 4 * KIB;
    options.reserve_bytes = 0;
    options.checkpoint_ns = 0; /* so that parsers are paged out */
    sim->store = store_open(&options, &error);
    REQUIRE(&sim->model, sim->store || error.code == ERROR_DISK, "no start: %s", error.message);
}

/* On a dead disk, closing only frees memory. */
static void crash(struct simulation *sim)
{
    struct store *store = sim->store;
    struct error error;
    sim->fake.is_dead = true;
    sim->fake.interrupt = NULL;
    sim->fake.faults = (struct faults){0};
    sim->store = NULL;
    for (size_t device = 0; device < DEVICES; device++) {
        uint64_t ticket = 0;
        if (sim->ingests[device])
            MESSAGE_FREE(ingest_end(sim->ingests[device], &(struct error){0}, &ticket, &error));
        sim->ingests[device] = NULL;
    }
    if (sim->reader)
        download_close(sim->reader);
    sim->reader = NULL;
    if (store)
        store_close(store, &error);
    ARRAY_EACH (trace, sim->model.traces)
        trace->ticket = UINT64_MAX;
    fake_disk_revive(&sim->fake, chance(sim, 2));
    if (chance(sim, 2))
        replace_catalog(sim, chance(sim, 3));
}

/* What was asked and did not happen never will, so a later ticket must not acknowledge it. */
static void adopt_state(struct simulation *sim)
{
    ARRAY_EACH (trace, sim->model.traces) {
        struct error error;
        StoredTrace *stored = store_describe(sim->store, trace->id, &error);
        if (stored)
            trace->asked =
                (struct promise){.offset = stored->bytes_received,
                                 .is_finished = stored->state == TRACE_STATE__TRACE_COMPLETE,
                                 .edit = stored->settings->wall_offset_ns};
        MESSAGE_FREE(stored);
    }
}

static struct faults choose_faults(struct simulation *sim, bool is_deadly)
{
    static const struct faults kinds[] = {
        {0}, {0}, {.odds = 40}, {.odds = 12}, {.odds = 3, .spare_journal = true}};
    struct faults faults = kinds[random_below(&sim->random, COUNT_OF(kinds))];
    faults.count_pack_syncs = chance(sim, 2);
    if (is_deadly)
        faults.calls_to_death = 1 + random_below(&sim->random, faults.count_pack_syncs ? 3 : 60);
    return faults;
}

/* Each phase has its own weather, since some faults show only after a calm. */
static void run_phase(struct simulation *sim, bool is_last)
{
    sim->fake.faults = choose_faults(sim, is_last && !chance(sim, 3));
    sim->fake.interrupt = chance(sim, 2) ? interrupt : NULL;
    sim->is_commit_stalled = is_last && chance(sim, 2);
    for (size_t left = random_below(&sim->random, MOST_STEPS); left > 0 && !sim->fake.is_dead;
         left--)
        step(sim);
}

static void live(struct simulation *sim)
{
    sim->fake.faults = choose_faults(sim, chance(sim, 3));
    start(sim);
    if (sim->store && !sim->fake.is_dead) {
        sim->fake.faults = (struct faults){0};
        model_check_store(&sim->model, sim->store);
        adopt_state(sim);
        run_phase(sim, false);
        run_phase(sim, true);
    }
    crash(sim);
}

/* Returns the first promise that was broken, if any. */
static struct error simulate(uint64_t seed, enum sync_kind ignored_sync)
{
    /* SQLite syncs its files, which is slow anywhere but in memory. */
    struct simulation sim = {.random = {seed},
                             .host = {host_now_ns, host_progressed, host_report},
                             .now_ns = 1,
                             .catalog_folder = "/dev/shm/tracewell-test-XXXXXX"};
    assert_non_null(mkdtemp(sim.catalog_folder));
    sim.devices = 1 + random_below(&sim.random, DEVICES);
    entropy = (struct random){~seed};
    fake_disk_init(&sim.fake, seed << 32);
    sim.fake.ignored_sync = ignored_sync;
    model_init(&sim.model);
    for (size_t life = 0; life < LIVES && sim.model.violation.code == ERROR_NONE; life++)
        live(&sim);
    start(&sim);
    REQUIRE(&sim.model, sim.store, "no start on a sound disk");
    if (sim.store)
        model_check_store(&sim.model, sim.store);
    crash(&sim);
    replace_catalog(&sim, true);
    assert_int_equal(rmdir(sim.catalog_folder), 0);
    sim.fake.disk.destroy(&sim.fake.disk);
    model_free(&sim.model);
    return sim.model.violation;
}

static void keeps_its_promises(uint64_t seed)
{
    const struct error violation = simulate(seed, SYNC_NONE);
    if (violation.code != ERROR_NONE)
        STOP("%s", violation.message);
}

DEFINE_TEST(nothing_acknowledged_is_lost_and_nothing_deleted_returns)
{
    for_each_seed(150, keeps_its_promises);
}

DEFINE_TEST(every_sync_is_needed)
{
    for (enum sync_kind kind = SYNC_NONE + 1; kind < SYNC_KIND_COUNT; kind++) {
        struct error violation = {0};
        const uint64_t skipped = kind == SYNC_BEFORE_CUT ? RARE_SCHEDULE - 1 : 0;
        uint64_t seed = skipped;
        while (violation.code == ERROR_NONE && seed < skipped + SEEDS_TO_MISS_A_SYNC) {
            violation = simulate(++seed, kind);
            scope_end(NULL);
        }
        if (violation.code == ERROR_NONE)
            STOP("no schedule needs sync %d", kind);
        print_message("without sync %d, seed %" PRIu64 ": %.70s\n", kind, seed, violation.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nothing_acknowledged_is_lost_and_nothing_deleted_returns),
        TEST(every_sync_is_needed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
