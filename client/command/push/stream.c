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
    struct stream *self = CONTAINER_OF(job, struct stream, job);
    /* A run that never got going fails as a whole, so that trying again doubles nothing. */
    const bool is_kept =
        outcome == UPLOAD_POSTPONED && self->has_data && self->sender->waits_for_server;
    if (is_kept)
        report("%s: the rest is in the spool; 'tracewell push --leftovers' sends it", job->name);
    recording_free(self->recording);
    backlog_free(self->backlog, is_kept);
    (is_kept ? spool_release : spool_remove)(self->entry);
    self->is_open = false;
}

static void end_input(struct stream *self, const struct error *cause)
{
    recording_end(self->recording, cause);
    self->input = -1;
}

/* Takes all that is there, since larger pieces compress better. */
static void read_input(struct stream *self)
{
    struct pollfd more = {self->input, POLLIN, 0};
    struct error error = {0};
    ssize_t size = 0;
    self->block.size = 0;
    do {
        const size_t room = READ_BYTES - self->block.size;
        size = read(self->input, buffer_reserve(&self->block, room), room);
        self->block.size += (size_t)MAX(size, 0);
    } while (size > 0 && self->block.size < READ_BYTES && poll(&more, 1, 0) > 0);
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        (void)FAIL_ERRNO(&error, "cannot read it");

    self->has_data |= self->block.size > 0;
    if (!recording_write(self->recording, buffer_bytes(&self->block)))
        self->input = -1;
    else if (size == 0 || error.code != ERROR_NONE)
        end_input(self, size == 0 ? NULL : &error);
    if (self->job.upload)
        upload_wake(self->job.upload);
    if (!self->has_dropped && recording_losses(self->recording).packets > 0) {
        self->has_dropped = true;
        report("%s: the spool is full, so events are being dropped", self->job.name);
    }
}

static bool begin(struct stream *self, const char *path, struct error *error)
{
    struct sender *sender = self->sender;
    const char *name = path ? path : "standard input";
    self->entry = spool_create(sender->spool, error);
    if (!self->entry)
        return false;
    UploadHello *hello = hello_new(sender->arguments, path);
    hello_set_key(hello, key_random());
    if (spooled_commit(sender, self->entry, hello, name, NULL, error))
        self->backlog = backlog_create(self->entry, error);
    if (!self->backlog) {
        MESSAGE_FREE(hello);
        spool_remove(self->entry);
        return false;
    }
    self->recording =
        recording_new(sender->spool, self->backlog, !flag_value(sender->arguments, "no-drop"));
    self->job = (struct job){.name = string_copy(bytes_of(name)),
                             .open = open_stream,
                             .close = close_stream,
                             .hello = hello};
    self->is_open = true;
    sender_add(sender, &self->job);
    return true;
}

/* Ctrl-C reaches the recorder too, which then writes its last and best data, so reading goes on. */
static void pump(struct stream *self)
{
    while (self->is_open && !sender_must_stop(self->sender)) {
        const bool may_read = self->input >= 0 && !recording_is_blocked(self->recording);
        if (sender_wait(self->sender, may_read ? self->input : -1) && self->is_open)
            read_input(self);
    }
    if (self->is_open)
        sender_cancel(self->sender, &self->job);
}

bool stream_run(struct sender *sender, const char *path, struct error *error)
{
    const int input = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : STDIN_FILENO;
    if (input < 0)
        return FAIL_ERRNO(error, "%s: cannot open it", path);
    fcntl(input, F_SETPIPE_SZ, (int)READ_BYTES); /* room for a burst, where that is allowed */
    struct stream self = {.sender = sender, .input = input};
    const bool is_first = !sender->spool;
    const bool ok = sender_open_spool(sender, error) && begin(&self, path, error);
    if (ok && is_first)
        spooled_add_leftovers(sender, true, NULL);
    if (ok)
        pump(&self);
    buffer_free(&self.block);
    if (path)
        close(input);
    return ok;
}
