/* Sending a pipe. This thread reads it into the spool, and the upload's thread sends from there. */
#include "client/command/push/hello.h"
#include "client/command/push/jobs.h"
#include "client/command/push/spooled.h"
#include "client/command/terminal.h"
#include "client/spool/recording.h"
#include "client/upload/system.h"
#include "protocol/base/message.h"

#include <poll.h>
#include <unistd.h>

#define READ_BYTES MIB

struct stream {
    struct job job;
    struct sender *sender;
    int input; /* -1 once it has ended */
    bool is_open;
    bool has_data;
    bool has_dropped;
    struct spool_entry *entry;
    struct backlog *backlog;
    struct recording *recording;
    struct buffer block;
};

static void open_stream(struct job *job, struct error *error)
{
    (void)error;
    job->feed = backlog_feed(CONTAINER_OF(job, struct stream, job)->backlog);
}

static void close_stream(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    (void)is_stored;
    struct stream *stream = CONTAINER_OF(job, struct stream, job);
    /* A run that never got going fails as a whole, so that trying again doubles nothing. */
    const bool is_kept =
        outcome == UPLOAD_POSTPONED && stream->has_data && stream->sender->waits_for_server;
    if (is_kept)
        report("%s: the rest is in the spool; 'tracewell push --leftovers' sends it", job->name);
    recording_free(stream->recording);
    backlog_free(stream->backlog, is_kept);
    (is_kept ? spool_release : spool_remove)(stream->entry);
    stream->is_open = false;
}

static void end_input(struct stream *stream, const struct error *cause)
{
    recording_end(stream->recording, cause);
    stream->input = -1;
}

/* Takes all that is there, since larger pieces compress better. */
static void read_input(struct stream *stream)
{
    struct pollfd more = {stream->input, POLLIN, 0};
    struct error error = {0};
    ssize_t size = 0;
    stream->block.size = 0;
    do {
        const size_t room = READ_BYTES - stream->block.size;
        size = read(stream->input, buffer_reserve(&stream->block, room), room);
        stream->block.size += (size_t)MAX(size, 0);
    } while (size > 0 && stream->block.size < READ_BYTES && poll(&more, 1, 0) > 0);
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        (void)FAIL_ERRNO(&error, "cannot read it");

    stream->has_data |= stream->block.size > 0;
    if (!recording_write(stream->recording, buffer_bytes(&stream->block)))
        stream->input = -1;
    else if (size == 0 || error.code != ERROR_NONE)
        end_input(stream, size == 0 ? NULL : &error);
    if (stream->job.upload)
        upload_wake(stream->job.upload);
    if (!stream->has_dropped && recording_losses(stream->recording).packets > 0) {
        stream->has_dropped = true;
        report("%s: the spool is full, so events are being dropped", stream->job.name);
    }
}

static bool begin(struct stream *stream, const char *path, struct error *error)
{
    struct sender *sender = stream->sender;
    const char *name = path ? path : "standard input";
    stream->entry = spool_create(sender->spool, error);
    if (!stream->entry)
        return false;
    UploadHello *hello = hello_new(sender->arguments, path);
    hello_set_key(hello, key_random());
    if (spooled_commit(sender, stream->entry, hello, name, NULL, error))
        stream->backlog = backlog_create(stream->entry, error);
    if (!stream->backlog) {
        MESSAGE_FREE(hello);
        spool_remove(stream->entry);
        return false;
    }
    stream->recording =
        recording_new(sender->spool, stream->backlog, !flag_value(sender->arguments, "no-drop"));
    stream->job = (struct job){.name = string_copy(bytes_of(name)),
                               .open = open_stream,
                               .close = close_stream,
                               .hello = hello};
    stream->is_open = true;
    sender_add(sender, &stream->job);
    return true;
}

/* Ctrl-C reaches the recorder too, which then writes its last and best data, so reading goes on. */
static void pump(struct stream *stream)
{
    while (stream->is_open && !sender_must_stop(stream->sender)) {
        const bool may_read = stream->input >= 0 && !recording_is_blocked(stream->recording);
        if (sender_wait(stream->sender, may_read ? stream->input : -1) && stream->is_open)
            read_input(stream);
    }
    if (stream->is_open)
        sender_cancel(stream->sender, &stream->job);
}

bool stream_run(struct sender *sender, const char *path, struct error *error)
{
    const int input = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0)
        return FAIL_ERRNO(error, "%s: cannot open it", path);
    fcntl(input, F_SETPIPE_SZ, (int)READ_BYTES); /* room for a burst, where that is allowed */
    struct stream stream = {.sender = sender, .input = input};
    const bool is_first = !sender->spool;
    const bool ok = sender_open_spool(sender, error) && begin(&stream, path, error);
    if (ok && is_first)
        spooled_add_leftovers(sender, true, NULL);
    if (ok)
        pump(&stream);
    buffer_free(&stream.block);
    if (path)
        close(input);
    return ok;
}
