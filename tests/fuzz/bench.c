#include "tests/fuzz/bench.h"

#include "protocol/output/json_text.h"
#include "server/api/query.h"
#include "storage/find/search.h"

/* With "format=" before them, these must name every format of download. */
static const char *const formats[] = {
    "pftrace", "pftrace&intern=0", "ndjson", "json", "json&compact=1", "csv", "systrace"};
static const char *const parts[] = {"", "&from=30ns&to=-20ns", "&name=!b*&min_level=info"};
static const char *const searches[] = {"limit=3", "group_by=name,process&over=17ns",
                                       "group_by=arg:a&from=20"};

uint64_t bench_one_read;

static int64_t host_now_ns(struct store_host *host)
{
    (void)host;
    return 1700000000 * NS_PER_S;
}

static void host_progressed(struct store_host *host)
{
    (void)host;
}

static void host_report(struct store_host *host, const struct error *error)
{
    (void)host, (void)error;
}

void bench_init(struct bench *bench)
{
    *bench = (struct bench){.host = {host_now_ns, host_progressed, host_report}};
    fake_disk_init(&bench->fake, 1);
}

bool bench_open(struct bench *bench, size_t block_bytes)
{
    struct store_options options = STORE_DEFAULTS;
    struct error error;
    options.disk = &bench->fake.disk;
    options.host = &bench->host;
    options.catalog_path = ":memory:";
    options.block_bytes = block_bytes;
    options.checkpoint_ns = 0;
    bench->store = store_open(&options, &error);
    return bench->store != NULL;
}

void bench_free(struct bench *bench)
{
    struct error error;
    bench->fake.is_dead = true; /* spares a last checkpoint */
    if (bench->store)
        store_close(bench->store, &error);
    bench->fake.disk.destroy(&bench->fake.disk);
}

struct bench *bench_reused(void)
{
    static struct bench bench;
    static unsigned uses;
    if (uses++ % 64 == 0) {
        if (bench.store)
            bench_free(&bench);
        bench_init(&bench);
        bench_open(&bench, 256);
    }
    return &bench;
}

static void drain(struct download *download, enum download_format format)
{
    struct buffer out = {0};
    struct error error;
    if (!download)
        return;
    for (bool is_done = false; !is_done && download_read(download, &out, &is_done, &error);) {
        assert(format != DOWNLOAD_PFTRACE || scan_is_well_formed(buffer_bytes(&out)));
        out.size = 0;
    }
    download_close(download);
    buffer_free(&out);
}

static void read_as(struct bench *bench, struct trace_id id, const char *text, bool is_merge)
{
    struct query query;
    struct error error;
    if (!query_parse(&query, bytes_of(text), READ_OPTIONS | FILTERS, &error))
        STOP("%s", error.message);
    drain(is_merge ? download_merge(bench->store, &query.selection, &query.download, &error)
                   : download_trace(bench->store, id, &query.download, &error),
          query.download.format);
    query_free(&query);
}

static void search_for(struct bench *bench, const char *text)
{
    struct query query;
    struct error error;
    if (!query_parse(&query, bytes_of(text), SEARCH_OPTIONS, &error))
        STOP("%s", error.message);
    struct buffer *reply = scope_buffer();
    struct search *search = search_open(bench->store, &query.search, &error);
    bool is_done = false;
    while (search && !is_done && search_step(search, reply, &is_done, &error))
        continue;
    search_close(search);
    query_free(&query);
    assert_true(!is_done || json_write_embedded(scope_buffer(), buffer_bytes(reply)));
}

void bench_read(struct bench *bench, struct trace_id id)
{
    const struct download_options rejected = {.format = DOWNLOAD_REJECTED};
    const size_t plain_ways = COUNT_OF(formats) * COUNT_OF(parts);
    const size_t ways = plain_ways + 2 + COUNT_OF(searches);
    struct error error;
    for (size_t way = 0; way < ways; way++) {
        if (bench_one_read != 0 && way != bench_one_read % ways)
            continue;
        if (way < plain_ways)
            read_as(
                bench, id,
                format("format=%s%s", formats[way / COUNT_OF(parts)], parts[way % COUNT_OF(parts)]),
                false);
        else if (way == plain_ways)
            read_as(bench, id, "", true);
        else if (way == plain_ways + 1)
            drain(download_trace(bench->store, id, &rejected, &error), rejected.format);
        else
            search_for(bench, searches[way - plain_ways - 2]);
    }
}

/* The second checkpoint pages the parser out, so that it has to be restored. */
static bool feed(struct bench *bench, struct ingest *ingest, struct bytes piece, bool pages_out,
                 struct error *error)
{
    bool ok = true;
    for (ingest_offer(ingest, piece); ok && ingest_has_input(ingest);)
        ok = ingest_feed(ingest, error);
    assert(ok || error->code != ERROR_DAMAGED);
    for (int i = 0; ok && pages_out && i < 2; i++)
        if (!store_checkpoint(bench->store, error))
            STOP("%s", error->message);
    return ok;
}

void bench_end(struct bench *bench, struct ingest *ingest, const struct error *cause, bool compacts)
{
    const struct trace_id id = ingest_status(ingest)->id;
    struct error error;
    uint64_t ticket = 0;
    bool is_done = false;
    StoredTrace *trace = ingest_end(ingest, cause, &ticket, &error);
    if (compacts && !store_compact(bench->store, &is_done, &error))
        STOP("%s", error.message);
    if (trace)
        bench_read(bench, id);
    MESSAGE_FREE(trace);
    store_delete(bench->store, id, &ticket, &error);
}

void bench_upload(struct bytes input)
{
    const uint8_t choice = (uint8_t)(input.size * 37);
    struct bench *bench = bench_reused();
    struct ingest_status status;
    struct error error;
    struct ingest *ingest = memory_require(
        ingest_begin(bench->store, &(struct ingest_request){.source = "fuzz"}, &status, &error));
    const struct bytes first = bytes_take(&input, input.size * (choice / 4) / 64);
    const bool ok = feed(bench, ingest, first, choice % 4 > 1, &error) &&
                    feed(bench, ingest, input, false, &error);
    bench_end(bench, ingest, ok ? NULL : &error, choice % 4 == 3);
}

void sample_traces(void (*add)(struct bytes trace))
{
    add(TRACE(
        "seq:1 flags:1 track{uuid:1 thread{pid:1 tid:2 name:'t'}} defaults{clock:64 "
        "event{track:1}}",
        "seq:1 track{uuid:2 parent:1 name:'c' counter{multiplier:2 incremental:1}}",
        "seq:1 track{uuid:3 process{pid:1 name:'p'}}",
        "seq:1 snapshot{clock{id:6 ts:100} clock{id:1 ts:900} clock{id:64 ts:5 incremental:1}}",
        "seq:1 ts:5 interned{name{iid:1 text:'a'} cat{iid:1 text:'c'} string{iid:1 text:'s'}}"
        " event{type:1 name_iid:1 cat_iid:1 flow:7 extra:3 extra_track:2}",
        "seq:1 ts:40 event{type:3 name:'b' arg{name:'x' entry{name:'y' item{string_iid:1}}}}",
        "seq:1 ts:9 event{type:4 track:2 value:4}",
        "seq:1 ts:9 interned{body{iid:1 text:'m'}} event{type:3 message{body_iid:1 priority:4}}",
        "seq:1 ts:70 event{type:2 end_flow:7 arg{name:'r' real:0.5}}"));
    add(TRACE("seq:2 cleared:1 thread{pid:1 tid:3 time_us:10 cpu_us:4}",
              "seq:2 event{delta_us:1 cpu_delta_us:1 name:'x' legacy{phase:88 dur_us:5}}",
              "seq:2 event{time_us:30 name:'y' legacy{phase:98 id:4}}", "seq:2 dropped:1",
              "seq:3 flags:1 ts:50 interned{callstack{iid:1}} sample{pid:1 tid:3 callstack_iid:1}",
              "seq:3 ts:60 service{started:1}"));
    add(TRACE("tree{process{pid:1 name:'init'} thread{tid:2 pid:1 name:'t'}}",
              "ftrace{cpu:0 event{ts:10 tid:2 print{text:'B|1|a'}} event{ts:50 tid:2 switch{prev:2"
              " next:3 next_name:'n'}} event{ts:90 tid:2 print{text:'E|1'}}}",
              "ftrace{cpu:1 compact{ts:[20 5 70] prev_state:[0 1 0] next:[2 3 2] priority:[1 1 1]"
              " name:'t' name_index:[0 0 0]}}",
              "snapshot{clock{id:6 ts:10} clock{id:1 ts:1000}}",
              "log{entry{pid:1 tid:2 ts:1040 tag:'g' priority:4 text:'hello'}}"));
    add(TRACE("seq:1 machine:7 system{name:'guest'}",
              "seq:1 machine:7 clock:200 ts:5 event{type:3 name:'early'}",
              "machine:7 107{1{2{1{1:6 2:10}} 3{1{1:6 2:110}}} 1{2{1{1:6 2:20}} 3{1{1:6 2:121}}}}",
              "seq:1 machine:7 snapshot{clock{id:6 ts:10} clock{id:200 ts:1 unit:10} primary:6}",
              "seq:2 snapshot{clock{id:3 ts:10} clock{id:6 ts:12} primary:3}",
              "seq:2 ts:200 event{type:3 name:'host'}"));
    add(bundled(trace_of_instants(4), WRAP_GZIP, 2));
    add(bundled(trace_of_instants(4), WRAP_ZSTD, 2));
}
