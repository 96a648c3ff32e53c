#include "client/upload/file_feed.h"

#include "client/upload/system.h"
#include "protocol/base/compress.h"
#include "protocol/base/memory.h"
#include "protocol/input/unwrapper.h"
#include "protocol/upload/prefix_hash.h"

#include <stdatomic.h>
#include <unistd.h>

#define READ_BYTES (128 * KIB)

struct file_feed {
    struct feed feed;
    int file;
    struct stat identity;
    _Atomic enum file_state state;
    _Atomic uint64_t position; /* in the file */
    uint64_t offset;           /* in the plain stream */
    struct unwrapper unwrapper;
    struct buffer raw;
    struct bytes unread; /* of `raw` */
    struct buffer plain;
    struct error failure;        /* it is told after the bytes that came before it */
    struct prefix_hash verified; /* by the last seek, so that the next need not start over */
};

/* Adds up to `size` bytes of the file to `out`. Fails at its end too, with no failure noted. */
static bool read_more(struct file_feed *reader, size_t size, struct buffer *out)
{
    const size_t before = out->size;
    if (!file_read(reader->file, reader->position, size, out))
        return FAIL_ERRNO(&reader->failure, "cannot read it");
    reader->position += out->size - before;
    return out->size > before;
}

/* Bytes read from a file that was rewritten meanwhile belong to another trace. */
static bool check_file(struct file_feed *reader, enum file_state state)
{
    struct stat now;
    if (fstat(reader->file, &now) < 0)
        return FAIL_ERRNO(&reader->failure, "cannot read it");
    if (state == FILE_FIXED && !file_is_unchanged(&reader->identity, &now))
        return FAIL(&reader->failure, ERROR_BROKEN_STREAM,
                    "it changed while it was being sent; a growing file must be followed");
    if ((uint64_t)now.st_size < reader->position)
        return FAIL(&reader->failure, ERROR_BROKEN_STREAM, "it was truncated while being sent");
    return true;
}

/* Replaces `plain` with the next `room` bytes of the stream, or as many as there are. */
static void fill(struct file_feed *reader, size_t room, enum file_state state)
{
    struct buffer *plain = &reader->plain;
    plain->size = 0;
    if (reader->failure.code != ERROR_NONE)
        return;
    bool has_more = true;
    while (has_more && plain->size < room) {
        if (unwrapper_is_plain(&reader->unwrapper) && reader->unread.size == 0) {
            has_more = read_more(reader, room - plain->size, plain);
        } else if (!unwrapper_run(&reader->unwrapper, &reader->unread, room - plain->size, plain,
                                  &reader->failure)) {
            has_more = false;
        } else if (plain->size < room) {
            reader->raw.size = 0;
            has_more = read_more(reader, READ_BYTES, &reader->raw);
            reader->unread = buffer_bytes(&reader->raw);
        }
    }
    if (!check_file(reader, state))
        plain->size = 0;
    else if (!has_more && reader->failure.code == ERROR_NONE &&
             (state == FILE_FIXED || state == FILE_GROWN))
        unwrapper_finish(&reader->unwrapper, plain, &reader->failure);
    reader->offset += plain->size;
}

static bool seek(struct feed *feed, uint64_t offset, uint64_t prefix_hash, struct error *error)
{
    struct file_feed *reader = CONTAINER_OF(feed, struct file_feed, feed);
    if (!unwrapper_is_plain(&reader->unwrapper) || offset < reader->verified.size ||
        reader->verified.size == 0) {
        unwrapper_free(&reader->unwrapper);
        reader->verified = (struct prefix_hash){0};
    }
    reader->position = reader->offset = reader->verified.size;
    reader->unread.size = 0;
    reader->failure = (struct error){0};
    while (reader->offset < offset) {
        fill(reader, (size_t)MIN(offset - reader->offset, MAX_PIECE_BYTES), reader->state);
        if (reader->plain.size == 0)
            break;
        prefix_hash_add(&reader->verified, buffer_bytes(&reader->plain));
    }
    if (reader->offset < offset && reader->failure.code != ERROR_NONE) {
        *error = reader->failure;
        return false;
    }
    if (reader->offset != offset ||
        (offset > 0 && prefix_hash_value(&reader->verified) != prefix_hash))
        return FAIL(error, ERROR_CONFLICT, "the part that the server holds is not from this file");
    return true;
}

static enum feed_result next(struct feed *feed, struct piece *piece, struct error *error)
{
    struct file_feed *reader = CONTAINER_OF(feed, struct file_feed, feed);
    const enum file_state state =
        reader->state; /* before reading, or the last bytes could be missed */
    piece->offset = reader->offset;
    fill(reader, MAX_PIECE_BYTES, state);
    piece->size = reader->plain.size;
    if (piece->size > 0) {
        piece->frame.size = 0;
        compress_frame(buffer_bytes(&reader->plain), COMPRESS_FAST, &piece->frame);
        return FEED_PIECE;
    }
    *error = reader->failure;
    if (error->code == ERROR_NONE && state == FILE_ABANDONED)
        error_set(error, ERROR_BROKEN_STREAM,
                  "it is still being written; follow it again to go on");
    if (error->code != ERROR_NONE)
        return FEED_CUT;
    return state == FILE_GROWING ? FEED_WAIT : FEED_END;
}

static struct feed_status status(struct feed *feed)
{
    const struct file_feed *reader = CONTAINER_OF(feed, struct file_feed, feed);
    return (struct feed_status){.is_live = reader->state == FILE_GROWING};
}

struct feed *file_feed_new(int file, const struct stat *identity, enum file_state state)
{
    struct file_feed *reader = NEW(struct file_feed);
    reader->feed = (struct feed){.seek = seek, .next = next, .status = status};
    reader->file = file;
    reader->identity = *identity;
    reader->state = state;
    return &reader->feed;
}

void file_feed_free(struct feed *feed)
{
    struct file_feed *reader = CONTAINER_OF(feed, struct file_feed, feed);
    close(reader->file);
    unwrapper_free(&reader->unwrapper);
    buffer_free(&reader->raw);
    buffer_free(&reader->plain);
    free(reader);
}

void file_feed_set_state(struct feed *feed, enum file_state state)
{
    CONTAINER_OF(feed, struct file_feed, feed)->state = state;
}

uint64_t file_feed_position(const struct feed *feed)
{
    return CONTAINER_OF(feed, const struct file_feed, feed)->position;
}
