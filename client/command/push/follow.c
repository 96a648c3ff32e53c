/* Sending a file as it grows. Its content is not known yet, so its key comes from its path and its
 * first bytes, and the prefix hash tells whether it is the file that the server holds part of. */
#include "client/command/push/hello.h"
#include "client/command/push/jobs.h"
#include "client/command/push/writers.h"
#include "client/command/signals.h"
#include "client/command/terminal.h"
#include "client/upload/file_feed.h"
#include "client/upload/system.h"
#include "protocol/base/message.h"

#include <unistd.h>

/* A writer that keeps the file open for this long is its recorder, and not an append by a script.
 */
#define RECORDER_NS NS_PER_S
#define POLL_MS 50
#define HEAD_BYTES 64

struct follower {
    struct job job;
    int file;
    struct feed *feed;
    struct key key;
    bool is_open;
    int64_t held_since_ns; /* or 0 */
    bool has_recorder;
};

static void open_follower(struct job *job, struct error *error)
{
    (void)error;
    job->feed = CONTAINER_OF(job, struct follower, job)->feed;
}

/* The keys form a chain, which a later run walks in the same way. */
static void try_another_key(struct job *job)
{
    struct follower *follower = CONTAINER_OF(job, struct follower, job);
    follower->key = key_mix(follower->key, BYTES("next"));
    hello_set_key(job->hello, follower->key);
}

static void close_follower(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    (void)outcome, (void)is_stored;
    struct follower *follower = CONTAINER_OF(job, struct follower, job);
    file_feed_free(follower->feed);
    follower->is_open = false;
}

static enum file_state look(struct follower *follower)
{
    const enum writers writers = writers_of(follower->file);
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (writers == WRITERS_SOME) {
        follower->held_since_ns = follower->held_since_ns != 0 ? follower->held_since_ns : now_ns;
        follower->has_recorder |= now_ns - follower->held_since_ns >= RECORDER_NS;
        return FILE_GROWING;
    }
    follower->held_since_ns = 0;
    struct stat status;
    const bool is_removed = fstat(follower->file, &status) == 0 && status.st_nlink == 0;
    return follower->has_recorder || is_removed || signals_count() > 0 ? FILE_GROWN : FILE_GROWING;
}

/* After a signal the recorder gets a moment to finish, since Ctrl-C may have reached it too. */
static void pump(struct follower *follower, struct sender *sender)
{
    enum file_state state = FILE_GROWING;
    while (follower->is_open) {
        if (state == FILE_GROWING) {
            state = look(follower);
            if (state == FILE_GROWING && sender_must_stop(sender)) {
                state = FILE_ABANDONED;
                sender_extend_grace(sender);
            }
            file_feed_set_state(follower->feed, state);
            if (follower->job.upload)
                upload_wake(follower->job.upload);
        }
        if (state != FILE_GROWING && sender_must_stop(sender))
            sender_cancel(sender, &follower->job);
        else
            sender_wait(sender, -1);
    }
}

static void await_bytes(struct sender *sender, const char *path)
{
    for (bool has_told = false; signals_count() == 0; has_told = true) {
        struct stat status;
        if (stat(path, &status) == 0 ? status.st_size > 0 || !S_ISREG(status.st_mode)
                                     : errno != ENOENT)
            return;
        if (!has_told)
            report("%s: waiting for its first bytes", path);
        sender_wait(sender, -1);
    }
}

static bool identify(struct follower *follower, const char *path, struct stat *identity,
                     struct error *error)
{
    if (follower->file < 0 || fstat(follower->file, identity) < 0)
        return FAIL_ERRNO(error, "cannot open it");
    if (!S_ISREG(identity->st_mode))
        return FAIL(error, ERROR_BAD_REQUEST, "only a regular file can be followed");
    struct buffer head = {0};
    const bool ok =
        file_read(follower->file, 0, HEAD_BYTES, &head) || FAIL_ERRNO(error, "cannot read it");
    char *resolved = realpath(path, NULL);
    follower->key =
        key_mix(key_mix(follower->key, bytes_of(resolved ? resolved : path)), buffer_bytes(&head));
    free(resolved);
    buffer_free(&head);
    return ok;
}

bool follow_run(struct sender *sender, const char *path, struct error *error)
{
    sender->moment_ms = POLL_MS;
    await_bytes(sender, path);
    struct follower follower = {.file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                                .is_open = true};
    struct stat identity;
    if (!identify(&follower, path, &identity, error)) {
        if (follower.file >= 0)
            close(follower.file);
        return FAIL_WITHIN(error, "%s", path);
    }
    follower.feed = file_feed_new(follower.file, &identity, FILE_GROWING);
    follower.job = (struct job){.name = string_copy(bytes_of(path)),
                                .open = open_follower,
                                .try_another_key = try_another_key,
                                .close = close_follower,
                                .hello = hello_new(sender->arguments, path)};
    hello_set_key(follower.job.hello, follower.key);
    sender_add(sender, &follower.job);
    pump(&follower, sender);
    return true;
}
