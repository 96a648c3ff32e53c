/* Reads whose pages do not fit in memory give what they give when all fits. */
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"
#include "tests/support/http.h"
#include "tests/support/random.h"

#define UNIX_NS (1700000000 * NS_PER_S)

/* Each event has a name of its own, which is interned or inline and half compressible. */
static void add_instant(struct buffer *out, struct random *random, uint32_t sequence, uint64_t iid,
                        int64_t time)
{
    uint8_t letters[192];
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (uint8_t)('a' + random_below(random, 16));
    const struct bytes name = {letters, sizeof letters};
    const size_t packet = encode_begin(out, TRACE_PACKET);
    encode_uint(out, PACKET_SEQUENCE_ID, sequence);
    encode_uint(out, PACKET_SEQUENCE_FLAGS, iid == 1 ? SEQUENCE_CLEARED : 0);
    encode_int(out, PACKET_TIMESTAMP, UNIX_NS + time);
    const size_t event = encode_begin(out, PACKET_TRACK_EVENT);
    encode_uint(out, EVENT_TYPE, TYPE_INSTANT);
    if (iid != 0)
        encode_uint(out, EVENT_NAME_IID, iid);
    else
        encode_bytes(out, EVENT_NAME, name);
    encode_end(out, event);
    if (iid != 0) {
        const size_t interned = encode_begin(out, PACKET_INTERNED_DATA);
        const size_t entry = encode_begin(out, INTERNED_EVENT_NAMES);
        encode_uint(out, INTERNED_IID, iid);
        encode_bytes(out, INTERNED_STRING, name);
        encode_end(out, entry);
        encode_end(out, interned);
    }
    encode_end(out, packet);
}

static struct bytes merged(const char *memory, const struct bytes *traces, size_t count)
{
    const struct server *server = server_start(LIST("--memory", memory));
    for (size_t i = 0; i < count; i++)
        upload(server, format("source=device%zu", i), traces[i]);
    return http_get(server, "/v1/merge?format=csv");
}

static void assert_same_in_little_memory(const struct bytes *traces, size_t count, size_t events)
{
    struct bytes roomy = merged("1GiB", traces, count);
    assert_same_bytes(merged("32MiB", traces, count), roomy);
    size_t lines = 0;
    for (; roomy.size > 0; lines++)
        bytes_split(&roomy, '\n');
    assert_int_equal(lines, 1 + events);
}

DEFINE_TEST(a_wide_merge_reads_its_pages_in_slices)
{
    const int64_t events = 2500;
    struct random random = {1};
    struct bytes traces[64];
    for (size_t i = 0; i < COUNT_OF(traces); i++) {
        struct buffer *trace = scope_buffer();
        for (int64_t event = 0; event < events; event++)
            add_instant(trace, &random, 2, 0, 100 * event + (int64_t)i);
        traces[i] = buffer_bytes(trace);
    }
    assert_same_in_little_memory(traces, COUNT_OF(traces), COUNT_OF(traces) * (size_t)events);
}

DEFINE_TEST(sequences_keep_their_names_when_those_overflow_the_cache)
{
    const uint32_t sequences = 1000;
    const uint32_t names = 25;
    struct random random = {1};
    struct buffer *trace = scope_buffer();
    for (uint32_t iid = 1; iid <= names; iid++)
        for (uint32_t i = 0; i < sequences; i++)
            add_instant(trace, &random, 2 + i, iid, (int64_t)iid * sequences + i * 387 % sequences);
    const struct bytes traces[] = {buffer_bytes(trace)};
    assert_same_in_little_memory(traces, 1, (size_t)sequences * names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_wide_merge_reads_its_pages_in_slices),
        TEST(sequences_keep_their_names_when_those_overflow_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
