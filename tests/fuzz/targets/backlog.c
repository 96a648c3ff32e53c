/* A segment that a device's spool holds after a crash. Whatever is read from it must be the start
 * of what was written. */
#include "client/spool/backlog.h"
#include "protocol/base/compress.h"
#include "protocol/base/limits.h"
#include "tests/fuzz/fuzz.h"

#define SEGMENT "at-0000000000000000"
#define STREAM BYTES("a stream that is written in three pieces")

static void close_spool(void *spool)
{
    spool_close(spool);
}

static struct spool_entry *new_entry(void)
{
    struct error error;
    struct spool *spool = memory_require(spool_open(scratch_path("spool"), MIB, &error));
    return memory_require(spool_create(scope_keep(spool, close_spool), &error));
}

void fuzz_seeds(void (*add)(struct bytes seed))
{
    struct error error;
    struct spool_entry *entry = new_entry();
    struct backlog *backlog = backlog_create(entry, &error);
    for (struct bytes rest = STREAM; rest.size > 0;)
        assert_true(backlog_append(backlog, bytes_take(&rest, 15), &error));
    const struct bytes segment = read_file(scratch_path(format("spool/%s/" SEGMENT, entry->name)));
    backlog_free(backlog, false);
    spool_remove(entry);
    add(segment);
}

void fuzz_one(struct bytes input)
{
    struct error error;
    struct spool_entry *entry = new_entry();
    scratch_file(format("spool/%s/" SEGMENT, entry->name), input);
    scratch_file(format("spool/%s/tally", entry->name), input);
    struct backlog *backlog = memory_require(backlog_recover(entry, &error));
    struct feed *feed = backlog_feed(backlog);
    struct buffer *plain = scope_buffer();
    struct piece piece = {0};
    assert_true(feed->seek(feed, 0, 0, &error));
    while (feed->next(feed, &piece, &error) == FEED_PIECE)
        assert_true(decompress_frame(buffer_bytes(&piece.frame), piece.size, plain));
    assert_true(bytes_start_with(STREAM, buffer_bytes(plain)));
    buffer_free(&piece.frame);
    backlog_free(backlog, false);
    spool_remove(entry);
}
