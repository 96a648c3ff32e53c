/* Which digests are kept, and which outlast the process. */
#include "storage/find/digests.h"

#include "storage/write/core.h"
#include "tests/fuzz/bench.h"
#include "tests/support/trace.h"

static void release_bench(void *bench)
{
    bench_free(bench);
    free(bench);
}

static struct store *open_store(void)
{
    struct bench *bench = NEW(struct bench);
    bench_init(bench);
    scope_keep(bench, release_bench);
    assert_true(bench_open(bench, MIB));
    return bench->store;
}

static void release_trace(void *trace)
{
    MESSAGE_FREE(trace);
}

/* A small trace, described as if it were as large as this. */
static StoredTrace *add_trace(struct store *store, uint64_t bytes)
{
    const struct ingest_request request = {.source = "device"};
    struct ingest_status status;
    struct error error;
    struct ingest *ingest = ingest_begin(store, &request, &status, &error);
    ingest_offer(ingest, trace_of_instants(1));
    while (ingest_has_input(ingest))
        assert_true(ingest_feed(ingest, &error));
    StoredTrace *trace = ingest_end(ingest, NULL, &status.ticket, &error);
    if (!trace)
        STOP("%s", error.message);
    trace->bytes_received = bytes;
    return scope_keep(trace, release_trace);
}

static const char *kept(struct digests *digests, const StoredTrace *trace)
{
    struct buffer *digest = scope_buffer();
    return digests_get(digests, trace, digest) ? buffer_string(digest) : "none";
}

/* As a process that has just started finds it. */
static const char *saved(struct store *store, const StoredTrace *trace)
{
    struct digests *fresh = digests_new(store);
    const char *digest = kept(fresh, trace);
    digests_free(fresh);
    return digest;
}

DEFINE_TEST(digests_are_saved_once_there_are_many_and_go_with_their_traces)
{
    struct store *store = open_store();
    StoredTrace *first = add_trace(store, MIB);
    const StoredTrace *tiny = add_trace(store, KIB);
    const StoredTrace *wordy = add_trace(store, MIB);
    const StoredTrace *large = add_trace(store, 511 * MIB);
    digests_put(store->digests, first, BYTES("first"));
    digests_put(store->digests, tiny, BYTES("tiny"));
    digests_put(store->digests, wordy, bytes_of(format("%20000s", "")));
    assert_string_equal(kept(store->digests, first), "first");
    assert_string_equal(saved(store, first), "none");

    digests_put(store->digests, large, BYTES("large"));
    assert_string_equal(saved(store, first), "first");
    assert_string_equal(saved(store, large), "large");
    assert_string_equal(saved(store, tiny), "none");
    assert_string_equal(saved(store, wordy), "none");

    first->bytes_received++;
    assert_string_equal(kept(store->digests, first), "none");

    uint64_t ticket = 0;
    struct error error;
    assert_true(store_delete(store, trace_id_of(large->id), &ticket, &error));
    assert_true(store_checkpoint(store, &error));
    assert_string_equal(saved(store, large), "none");
    digests_put(store->digests, large, BYTES("made meanwhile"));
    assert_string_equal(saved(store, large), "none");
}

DEFINE_TEST(the_oldest_make_way_and_an_open_trace_has_none)
{
    struct store *store = open_store();
    store->options.memory_bytes = 4 * MIB;
    const char *digest = format("%*s", (int)(DIGEST_SHARE(store) * 2 / 5), "");
    StoredTrace *traces[3];
    for (size_t i = COUNT_OF(traces); i-- > 0;) {
        traces[i] = add_trace(store, KIB);
        traces[i]->received_ns = (int64_t)i;
        digests_put(store->digests, traces[i], bytes_of(digest));
    }
    assert_string_equal(kept(store->digests, traces[0]), "none");
    assert_string_equal(kept(store->digests, traces[1]), digest);
    assert_string_equal(kept(store->digests, traces[2]), digest);

    traces[0]->state = TRACE_STATE__TRACE_OPEN;
    digests_put(store->digests, traces[0], BYTES("open"));
    assert_string_equal(kept(store->digests, traces[0]), "none");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(digests_are_saved_once_there_are_many_and_go_with_their_traces),
        TEST(the_oldest_make_way_and_an_open_trace_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
