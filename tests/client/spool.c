/* The spool and the feeds, without a server. */
#include "client/spool/recording.h"
#include "client/upload/file_feed.h"
#include "protocol/base/compress.h"
#include "protocol/upload/prefix_hash.h"
#include "tests/client/checks.h"
#include "tests/support/random.h"

#include <unistd.h>

#define LIMIT_BYTES (256 * KIB)

static void close_spool(void *spool)
{
    spool_close(spool);
}

static struct spool *open_spool(void)
{
    struct error error;
    return scope_keep(memory_require(spool_open(spool_path(), LIMIT_BYTES, &error)), close_spool);
}

static struct spool_entry *new_entry(struct spool *spool)
{
    struct error error;
    struct spool_entry *entry = memory_require(spool_create(spool, &error));
    SpoolManifest manifest = SPOOL_MANIFEST__INIT;
    manifest.hello = &(UploadHello)UPLOAD_HELLO__INIT;
    assert_true(spool_commit(entry, &manifest, &error));
    return entry;
}

static uint64_t hash_of(struct bytes stream, size_t size)
{
    struct prefix_hash hash = {0};
    prefix_hash_add(&hash, bytes_take(&stream, size));
    return prefix_hash_value(&hash);
}

/* Reads a feed from `offset` until it gives `expected` in place of a piece. */
static struct bytes read_feed(struct feed *feed, struct bytes stream, size_t offset,
                              enum feed_result expected)
{
    struct error error;
    if (!feed->seek(feed, offset, hash_of(stream, offset), &error))
        STOP("%s", error.message);
    struct buffer *plain = scope_buffer();
    struct piece piece = {0};
    enum feed_result result = FEED_PIECE;
    while ((result = feed->next(feed, &piece, &error)) == FEED_PIECE) {
        assert_int_equal(piece.offset, offset + plain->size);
        assert_true(decompress_frame(buffer_bytes(&piece.frame), MAX_PIECE_BYTES, plain));
        assert_int_equal(piece.offset + piece.size, offset + plain->size);
    }
    buffer_free(&piece.frame);
    assert_int_equal(result, expected);
    return buffer_bytes(plain);
}

static void assert_feed(struct feed *feed, struct bytes stream, size_t offset, enum feed_result end)
{
    assert_same_bytes(read_feed(feed, stream, offset, end),
                      (struct bytes){stream.data + offset, stream.size - offset});
}

/* A power cut keeps any start of the last segment, perhaps followed by rubbish. */
static void tear(const struct spool_entry *entry, struct random *random)
{
    struct spool_names files = spool_list_files(entry, "at-");
    const char *path = format("%s/%s/%s", spool_path(), entry->name, ARRAY_LAST(files.names));
    spool_names_free(&files);
    assert_int_equal(truncate(path, random_below(random, read_file(path).size)), 0);
    append_to_file(path, (struct bytes){(const uint8_t[100]){0}, random_below(random, 100)});
}

static void check_backlog(uint64_t seed)
{
    struct random random = {seed};
    const struct bytes stream = long_trace(4000, seed);
    struct spool *spool = open_spool();
    struct spool_entry *entry = new_entry(spool);
    struct error error;
    struct backlog *backlog = backlog_create(entry, &error);
    struct feed *feed = backlog_feed(backlog);

    size_t acknowledged = 0;
    for (struct bytes rest = stream; rest.size > 0;) {
        const size_t before = stream.size - rest.size;
        assert_true(
            backlog_append(backlog, bytes_take(&rest, 1 + random_below(&random, 5000)), &error));
        if (random_one_in(&random, 4))
            assert_feed(feed, (struct bytes){stream.data, stream.size - rest.size}, acknowledged,
                        FEED_WAIT);
        if (random_one_in(&random, 5) && before < stream.size / 2)
            feed->settle(feed, acknowledged = before);
    }
    assert_false(feed->seek(feed, stream.size, hash_of(stream, stream.size) + 1, &error));
    assert_int_equal(error.code, ERROR_CONFLICT);
    backlog_set_losses(backlog, seed, 77);
    const bool is_ended = random_one_in(&random, 2);
    const bool is_torn = random_one_in(&random, 2);
    if (is_ended)
        backlog_end(backlog, NULL);
    backlog_free(backlog, false);
    if (is_torn)
        tear(entry, &random);

    backlog = backlog_recover(entry, &error);
    feed = backlog_feed(backlog);
    const struct bytes left =
        read_feed(feed, stream, acknowledged, is_ended && !is_torn ? FEED_END : FEED_CUT);
    assert_same_bytes(left, (struct bytes){stream.data + acknowledged,
                                           is_torn ? left.size : stream.size - acknowledged});
    assert_true(acknowledged + left.size > stream.size / 2);
    assert_int_equal(feed->status(feed).lost_packets, seed);
    backlog_free(backlog, false);
    spool_remove(entry);
    assert_int_equal(count_spool_entries(), 0);
}

DEFINE_TEST(a_backlog_gives_back_all_that_is_unacknowledged_also_after_a_power_cut)
{
    for_each_seed(40, check_backlog);
}

/* Writes far more than fits while nothing is acknowledged, and returns what was kept. */
static struct bytes overfill(struct bytes stream)
{
    struct spool *spool = open_spool();
    struct spool_entry *entry = new_entry(spool);
    struct error error;
    struct backlog *backlog = backlog_create(entry, &error);
    struct recording *recording = recording_new(spool, backlog, true);
    assert_true(recording_write(recording, stream));
    assert_false(recording_is_blocked(recording));
    recording_end(recording, NULL);
    assert_in_range(backlog_bytes(backlog), LIMIT_BYTES * 3 / 4, LIMIT_BYTES + LIMIT_BYTES / 32);

    struct feed *feed = backlog_feed(backlog);
    const struct bytes kept = read_feed(feed, stream, 0, FEED_END);
    assert_int_equal(feed->status(feed).lost_bytes, stream.size - kept.size);
    feed->settle(feed, kept.size);
    assert_in_range(spool_usage(spool).bytes, 0, LIMIT_BYTES / 32);
    recording_free(recording);
    backlog_free(backlog, false);
    spool_remove(entry);
    return kept;
}

DEFINE_TEST(a_full_spool_drops_events_and_still_takes_state)
{
    const struct bytes descriptor = TRACE("seq:1 track{uuid:9 name:'late'}");
    const struct bytes kept = overfill(joined(long_trace(200000, 1), descriptor));
    assert_in_range(count_instants(kept), 1000, 199999);
    assert_same_bytes((struct bytes){kept.data + kept.size - descriptor.size, descriptor.size},
                      descriptor);
}

DEFINE_TEST(endless_state_does_not_overflow_the_spool)
{
    struct random random = {1};
    struct buffer *stream = scope_buffer();
    trace_add(stream, "seq:1 flags:1");
    for (unsigned i = 1; i < 60000; i++)
        trace_add(stream, "seq:1 interned{name{iid:%u text:'%x%x'}}", i,
                  random_below(&random, UINT32_MAX), random_below(&random, UINT32_MAX));
    overfill(buffer_bytes(stream));
}

DEFINE_TEST(an_entry_is_private_and_has_one_sender_and_one_never_committed_is_cleared_away)
{
    struct spool *spool = open_spool();
    struct spool_entry *entry = new_entry(spool);
    const char *name = format("%s", entry->name);
    assert_string_equal(RUN("find", spool_path(), "-perm", "/077").text, "");
    assert_null(spool_claim(spool, name));
    spool_release(entry);
    spool_remove(memory_require(spool_claim(spool, name)));

    struct error error;
    entry = memory_require(spool_create(spool, &error));
    name = format("%s", entry->name);
    spool_release(entry);
    assert_null(spool_claim(spool, name));
    assert_int_equal(count_spool_entries(), 0);

    assert_int_equal(chmod(spool_path(), 0777), 0);
    assert_null(spool_open(spool_path(), LIMIT_BYTES, &error));
    assert_contains(error.message, "other users can write");
}

static struct feed *feed_of(const char *path)
{
    struct stat identity;
    assert_int_equal(stat(path, &identity), 0);
    return file_feed_new(open(path, O_RDONLY | O_CLOEXEC), &identity, FILE_FIXED);
}

DEFINE_TEST(a_file_resumes_at_any_plain_offset_but_only_after_its_own_start)
{
    const struct bytes stream = long_trace(60000, 1);
    const size_t offsets[] = {0, 2, MIB, 2 * MIB + 7, 1, stream.size, 300};
    for (enum wrapping wrapping = 0; wrapping < WRAP_COUNT; wrapping++) {
        struct feed *feed = feed_of(scratch_file("trace", wrapped(stream, wrapping)));
        for (size_t i = 0; i < COUNT_OF(offsets); i++)
            assert_feed(feed, stream, offsets[i], FEED_END);
        struct error error;
        assert_false(feed->seek(feed, MIB, hash_of(long_trace(60000, 2), MIB), &error));
        assert_int_equal(error.code, ERROR_CONFLICT);
        assert_false(feed->seek(feed, stream.size + 1, hash_of(stream, stream.size), &error));
        file_feed_free(feed);
    }
}

DEFINE_TEST(nothing_is_sent_of_a_file_that_changed_after_its_key_was_made)
{
    const struct bytes stream = trace_of_instants(10);
    const char *path = scratch_file("trace", stream);
    struct feed *feed = feed_of(path);
    append_to_file(path, stream);
    assert_int_equal(read_feed(feed, stream, 0, FEED_CUT).size, 0);
    file_feed_free(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_backlog_gives_back_all_that_is_unacknowledged_also_after_a_power_cut),
        TEST(a_full_spool_drops_events_and_still_takes_state),
        TEST(endless_state_does_not_overflow_the_spool),
        TEST(an_entry_is_private_and_has_one_sender_and_one_never_committed_is_cleared_away),
        TEST(a_file_resumes_at_any_plain_offset_but_only_after_its_own_start),
        TEST(nothing_is_sent_of_a_file_that_changed_after_its_key_was_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
