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
static bool read_more(struct file_feed *self, size_t size, struct buffer *out)
{
    const size_t before = out->size;
    if (!file_read(self->file, self->position, size, out))
        return FAIL_ERRNO(&self->failure, "cannot read it");
    self->position += out->size - before;
    return out->size > before;
}

/* Bytes read from a file that was rewritten meanwhile belong to another trace. */
static bool check_file(struct file_feed *self, enum file_state state)
{
    struct stat now;
    if (fstat(self->file, &now) < 0)
        return FAIL_ERRNO(&self->failure, "cannot read it");
    if (state == FILE_FIXED && !file_is_unchanged(&self->identity, &now))
        return FAIL(&self->failure, ERROR_BROKEN_STREAM,
                    "it changed while it was being sent; a growing file must be followed");
    if ((uint64_t)now.st_size < self->position)
        return FAIL(&self->failure, ERROR_BROKEN_STREAM, "it was truncated while being sent");
    return true;
}

/* Replaces `plain` with the next `room` bytes of the stream, or as many as there are. */
static void fill(struct file_feed *self, size_t room, enum file_state state)
{
    struct buffer *plain = &self->plain;
    plain->size = 0;
    if (self->failure.code != ERROR_NONE)
        return;
    bool has_more = true;
    while (has_more && plain->size < room) {
        if (unwrapper_is_plain(&self->unwrapper) && self->unread.size == 0) {
            has_more = read_more(self, room - plain->size, plain);
        } else if (!unwrapper_run(&self->unwrapper, &self->unread, room - plain->size, plain,
                                  &self->failure)) {
            has_more = false;
        } else if (plain->size < room) {
            self->raw.size = 0;
            has_more = read_more(self, READ_BYTES, &self->raw);
            self->unread = buffer_bytes(&self->raw);
        }
    }
    if (!check_file(self, state))
        plain->size = 0;
    else if (!has_more && self->failure.code == ERROR_NONE &&
             (state == FILE_FIXED || state == FILE_GROWN))
        unwrapper_finish(&self->unwrapper, plain, &self->failure);
    self->offset += plain->size;
}

static bool seek(struct feed *feed, uint64_t offset, uint64_t prefix_hash, struct error *error)
{
    struct file_feed *self = CONTAINER_OF(feed, struct file_feed, feed);
    if (!unwrapper_is_plain(&self->unwrapper) || offset < self->verified.size ||
        self->verified.size == 0) {
        unwrapper_free(&self->unwrapper);
        self->verified = (struct prefix_hash){0};
    }
    self->position = self->offset = self->verified.size;
    self->unread.size = 0;
    self->failure = (struct error){0};
    while (self->offset < offset) {
        fill(self, (size_t)MIN(offset - self->offset, MAX_PIECE_BYTES), self->state);
        if (self->plain.size == 0)
            break;
        prefix_hash_add(&self->verified, buffer_bytes(&self->plain));
    }
    if (self->offset < offset && self->failure.code != ERROR_NONE) {
        *error = self->failure;
        return false;
    }
    if (self->offset != offset || (offset > 0 && prefix_hash_value(&self->verified) != prefix_hash))
        return FAIL(error, ERROR_CONFLICT, "the part that the server holds is not from this file");
    return true;
}

static enum feed_result next(struct feed *feed, struct piece *piece, struct error *error)
{
    struct file_feed *self = CONTAINER_OF(feed, struct file_feed, feed);
    const enum file_state state =
        self->state; /* before reading, or the last bytes could be missed */
    piece->offset = self->offset;
    fill(self, MAX_PIECE_BYTES, state);
    piece->size = self->plain.size;
    if (piece->size > 0) {
        piece->frame.size = 0;
        compress_frame(buffer_bytes(&self->plain), COMPRESS_FAST, &piece->frame);
        return FEED_PIECE;
    }
    *error = self->failure;
    if (error->code == ERROR_NONE && state == FILE_ABANDONED)
        error_set(error, ERROR_BROKEN_STREAM,
                  "it is still being written; follow it again to go on");
    if (error->code != ERROR_NONE)
        return FEED_CUT;
    return state == FILE_GROWING ? FEED_WAIT : FEED_END;
}

static struct feed_status status(struct feed *feed)
{
    const struct file_feed *self = CONTAINER_OF(feed, struct file_feed, feed);
    return (struct feed_status){.is_live = self->state == FILE_GROWING};
}

struct feed *file_feed_new(int file, const struct stat *identity, enum file_state state)
{
    struct file_feed *self = NEW(struct file_feed);
    self->feed = (struct feed){.seek = seek, .next = next, .status = status};
    self->file = file;
    self->identity = *identity;
    self->state = state;
    return &self->feed;
}

void file_feed_free(struct feed *feed)
{
    struct file_feed *self = CONTAINER_OF(feed, struct file_feed, feed);
    close(self->file);
    unwrapper_free(&self->unwrapper);
    buffer_free(&self->raw);
    buffer_free(&self->plain);
    free(self);
}

void file_feed_set_state(struct feed *feed, enum file_state state)
{
    CONTAINER_OF(feed, struct file_feed, feed)->state = state;
}

uint64_t file_feed_position(const struct feed *feed)
{
    return CONTAINER_OF(feed, const struct file_feed, feed)->position;
}
