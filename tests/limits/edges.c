/* The limits on a trace: each takes all that it allows, and refuses the next by name. Those on
 * nesting and labels are in end_to_end/bad_input.c. */
#include "protocol/wire/encoder.h"
#include "storage/read/download.h"
#include "tests/fuzz/bench.h"
#include "tests/limits/floods.h"

static void assert_one_over(struct bytes trace, const char *name)
{
    const struct server *server = server_start(NULL);
    assert_over_limit(server, upload(server, "", trace), name, 1);
}

DEFINE_TEST(max_packet_bytes)
{
    const size_t framing = 1 + varint_size(MAX_PACKET_BYTES);
    assert_one_over(joined(wrapped(padding(framing + MAX_PACKET_BYTES), WRAP_ZSTD),
                           wrapped(padding(framing + MAX_PACKET_BYTES + 1), WRAP_ZSTD)),
                    "max_packet_bytes");
}

DEFINE_TEST(max_bundle_ratio)
{
    const struct server *server = server_start(NULL);
    const struct bytes full = bundle_of(wrapped(padding(MAX_PACKET_BYTES), WRAP_ZSTD));
    for (size_t excess = 0; excess <= 1; excess++) {
        struct bytes next = {0};
        for (int i = 0; i < 4; i++) { /* its own size adds to what it may hold */
            const size_t allowed = MAX_BUNDLE_RATIO * (full.size + next.size);
            next = bundle_of(wrapped(padding(allowed + excess), WRAP_ZSTD));
        }
        const char *id = upload(server, "", joined(full, next));
        assert_int_equal(
            strstr(json_at(describe(server, id), "problems"), "max_bundle_ratio") != NULL, excess);
    }
}

DEFINE_TEST(max_interned_bytes)
{
    const struct bytes rest =
        TRACE("seq:1 interned{name{iid:2}}", "seq:1 flags:1 interned{name{iid:2}}");
    assert_one_over(joined(interned_mebibytes(MAX_INTERNED_BYTES / MIB), wrapped(rest, WRAP_ZSTD)),
                    "max_interned_bytes");
}

DEFINE_TEST(max_sequences)
{
    assert_one_over(many_sequences(MAX_SEQUENCES + 1), "max_sequences");
}

DEFINE_TEST(max_machines)
{
    struct buffer *trace = scope_buffer();
    for (int id = 0; id <= MAX_MACHINES; id++)
        trace_add(trace, "seq:1 machine:%d ts:1 event{type:3}", id);
    assert_one_over(buffer_bytes(trace), "max_machines");
}

DEFINE_TEST(max_tracks)
{
    struct buffer *trace = scope_buffer();
    for (int uuid = 1; uuid <= MAX_TRACKS + 1; uuid++)
        trace_add(trace, "60{1:%d 8{}}", uuid);
    assert_one_over(buffer_bytes(trace), "max_tracks");
}

static void add_snapshot(struct buffer *trace, int sequence, int clocks)
{
    struct buffer *readings = scope_buffer();
    for (int i = 0; i < clocks; i++)
        buffer_printf(readings, " clock{id:%d ts:1}", 64 + i);
    trace_add(trace, "seq:%d snapshot{%s}", sequence, buffer_string(readings));
}

DEFINE_TEST(max_snapshot_clocks)
{
    struct buffer *trace = scope_buffer();
    add_snapshot(trace, 1, MAX_SNAPSHOT_CLOCKS);
    add_snapshot(trace, 2, MAX_SNAPSHOT_CLOCKS + 1);
    assert_one_over(buffer_bytes(trace), "max_snapshot_clocks");
}

/* A snapshot of N clocks makes N * (N - 1) links. */
DEFINE_TEST(max_clocks)
{
    struct buffer *trace = scope_buffer();
    for (int sequence = 0; sequence <= MAX_CLOCKS / (64 * 64); sequence++)
        add_snapshot(trace, 1 + sequence, 64);
    assert_one_over(buffer_bytes(trace), "max_clocks");
}

/* A zstd frame that asks for a window and holds one uncompressed block. */
static struct bytes with_window(unsigned log, struct bytes contents)
{
    struct buffer *frame = scope_buffer();
    buffer_append(frame, BYTES("\x28\xb5\x2f\xfd\0"));
    buffer_append_byte(frame, (uint8_t)((log - 10) << 3));
    encode_fixed(frame, contents.size << 3 | 1, 3);
    buffer_append(frame, contents);
    return buffer_bytes(frame);
}

DEFINE_TEST(max_window_log)
{
    const struct server *server = server_start(NULL);
    upload(server, "", with_window(MAX_WINDOW_LOG, trace_of_instants(3)));
    const struct response refusal =
        HTTP(server, .path = "/v1/traces",
             .body = with_window(MAX_WINDOW_LOG + 1, trace_of_instants(3)));
    assert_contains(text_of(refusal.body), "max_window_log");
}

DEFINE_TEST(max_piece_bytes)
{
    struct ingest_status status;
    struct error error;
    struct ingest *ingest = ingest_begin(bench_reused()->store,
                                         &(struct ingest_request){.source = "s"}, &status, &error);
    assert_false(
        ingest_offer_frame(ingest, 0, wrapped(padding(MAX_PIECE_BYTES + 1), WRAP_ZSTD), &error));
    assert_contains(error.message, "max_piece_bytes");
    assert_true(
        ingest_offer_frame(ingest, 0, wrapped(padding(MAX_PIECE_BYTES), WRAP_ZSTD), &error) &&
        ingest_feed(ingest, &error));
    bench_end(bench_reused(), ingest, NULL, false);
}

static void add_trace(struct store *store, struct bytes trace)
{
    struct ingest_status status;
    struct error error;
    struct ingest *ingest =
        ingest_begin(store, &(struct ingest_request){.source = "s"}, &status, &error);
    ingest_offer(ingest, trace);
    assert_true(ingest_feed(ingest, &error));
    MESSAGE_FREE(ingest_end(ingest, NULL, &status.ticket, &error));
}

DEFINE_TEST(max_merged_traces)
{
    const struct bytes trace = trace_of_instants(1);
    const struct selection all = {0};
    const struct download_options options = {0};
    struct bench bench;
    struct error error;
    bench_init(&bench);
    bench_open(&bench, MIB);
    for (int i = 0; i < MAX_MERGED_TRACES; i++)
        add_trace(bench.store, trace);
    struct download *merge = download_merge(bench.store, &all, &options, &error);
    if (!merge)
        STOP("%s", error.message);
    download_close(merge);
    add_trace(bench.store, trace);
    assert_null(download_merge(bench.store, &all, &options, &error));
    assert_contains(error.message, "max_merged_traces");
    bench_free(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(max_packet_bytes),    TEST(max_bundle_ratio),  TEST(max_interned_bytes),
        TEST(max_sequences),       TEST(max_machines),      TEST(max_tracks),
        TEST(max_snapshot_clocks), TEST(max_clocks),        TEST(max_window_log),
        TEST(max_piece_bytes),     TEST(max_merged_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
