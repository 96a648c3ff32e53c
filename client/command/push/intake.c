#include "client/command/push/intake.h"

#include "client/command/push/hello.h"
#include "client/command/push/spooled.h"
#include "client/command/push/writers.h"
#include "client/command/terminal.h"
#include "client/upload/file_feed.h"
#include "client/upload/system.h"
#include "protocol/base/map.h"
#include "protocol/base/message.h"
#include "protocol/wire/scanner.h"

#include <sys/sendfile.h>
#include <unistd.h>

/* Where nothing tells whether a file is closed, it counts as finished after this long. */
#define QUIET_NS (30 * NS_PER_S)

struct known_file {
    struct stat identity;
    bool is_seen;   /* since the last sweep */
    bool is_hashed; /* so it is finished, and the next three hold */
    struct key content;
    struct key receipt;
    bool is_sent;
    bool is_reported; /* a failure to read, take or remove it */
};

enum fate {
    FATE_QUEUED,
    FATE_REFUSED
};

struct intake {
    struct sender *sender;
    struct receipt_observer observer;
    bool removes;
    bool has_direct_job;
    bool wants_scan;
    MAP(struct known_file) files; /* by a hash of the path */
    MAP(enum fate) fates;         /* by receipt, until there is one */
};

/* A file that is being considered. */
struct candidate {
    const char *path;
    int file; /* or -1 */
    struct known_file *known;
};

static struct map_key map_key_of(const struct key *key)
{
    return KEY(scan_fixed(key->bytes, 8), scan_fixed(key->bytes + 8, 8));
}

static void on_queued(struct receipt_observer *observer, const struct key *receipt)
{
    struct intake *self = CONTAINER_OF(observer, struct intake, observer);
    *MAP_AT(self->fates, map_key_of(receipt)) = FATE_QUEUED;
}

static void on_ended(struct receipt_observer *observer, const struct key *receipt, bool is_refused)
{
    struct intake *self = CONTAINER_OF(observer, struct intake, observer);
    *MAP_AT(self->fates, map_key_of(receipt)) = FATE_REFUSED;
    if (!is_refused)
        MAP_REMOVE(self->fates, map_key_of(receipt));
    self->wants_scan |= self->removes || self->has_direct_job;
}

struct intake *intake_new(struct sender *sender)
{
    struct intake *self = NEW(struct intake);
    self->sender = sender;
    self->observer = (struct receipt_observer){on_queued, on_ended};
    self->removes = flag_value(sender->arguments, "remove") != NULL;
    spooled_add_leftovers(sender, false, &self->observer);
    return self;
}

void intake_free(struct intake *self)
{
    MAP_FREE(self->files);
    MAP_FREE(self->fates);
    free(self);
}

/* A file that is not as it was is no error: it will be considered again. */
static bool is_intact(const struct candidate *candidate)
{
    struct stat now;
    return fstat(candidate->file, &now) == 0 &&
           file_is_unchanged(&candidate->known->identity, &now);
}

static bool open_candidate(struct candidate *candidate, struct error *error)
{
    if (candidate->file < 0)
        candidate->file = open(candidate->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (candidate->file < 0 && errno != ENOENT)
        return FAIL_ERRNO(error, "cannot open it");
    return is_intact(candidate);
}

static bool is_finished(const struct candidate *candidate, bool was_closed)
{
    const enum writers writers = writers_of(candidate->file);
    if (writers != WRITERS_UNKNOWN)
        return writers == WRITERS_NONE;
    const int64_t age = clock_ns(CLOCK_REALTIME) - timespec_ns(candidate->known->identity.st_mtim);
    return was_closed || llabs(age) > QUIET_NS;
}

static bool hash(const struct intake *self, struct candidate *candidate, bool was_closed,
                 struct error *error)
{
    struct known_file *known = candidate->known;
    if (!open_candidate(candidate, error) || !is_finished(candidate, was_closed) ||
        !key_of_file(candidate->file, &known->content, error) || !is_intact(candidate))
        return false;
    /* Labels are left out, so that one that changes with each boot does not send it all again. */
    const struct arguments *arguments = self->sender->arguments;
    UploadHello *hello = hello_new(arguments, candidate->path);
    known->receipt =
        key_mix(key_mix(known->content, bytes_of(hello->source)), bytes_of(arguments->server.url));
    MESSAGE_FREE(hello);
    known->is_hashed = true;
    return true;
}

static bool copy_into(const struct spool_entry *entry, const struct candidate *candidate,
                      struct error *error)
{
    const int copy = openat(entry->directory, SPOOLED_COPY, SPOOL_CREATE_FLAGS, SPOOL_CREATE_MODE);
    off_t offset = 0;
    ssize_t size = copy < 0 ? -1 : 1;
    while (size > 0 && offset < candidate->known->identity.st_size)
        size = sendfile(copy, candidate->file, &offset, MAX_PACKET_BYTES);
    const bool ok =
        (size >= 0 && fdatasync(copy) == 0) || FAIL_ERRNO(error, "cannot copy it to the spool");
    spool_count(entry->spool, offset);
    if (copy >= 0)
        close(copy);
    return ok && is_intact(candidate);
}

static void take_copy(struct intake *self, const struct candidate *candidate, UploadHello *hello,
                      struct error *error)
{
    struct spool_entry *entry = spool_create(self->sender->spool, error);
    if (!entry)
        return;
    if (copy_into(entry, candidate, error) &&
        spooled_commit(self->sender, entry, hello, candidate->path, &candidate->known->receipt,
                       error) &&
        (spool_sync(entry, SPOOLED_COPY) || FAIL_ERRNO(error, "cannot copy it to the spool")))
        spooled_add(self->sender, entry, false, &self->observer);
    else
        spool_remove(entry);
}

/* Files for which the spool has no room are sent from where they are, one at a time. */
struct direct_job {
    struct job job;
    struct intake *intake;
    struct feed *feed;
    uint64_t bytes;
    struct key receipt;
};

static void open_direct(struct job *job, struct error *error)
{
    (void)error;
    const struct direct_job *self = CONTAINER_OF(job, struct direct_job, job);
    job->feed = self->feed;
    job->file_bytes = self->bytes;
}

static void close_direct(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    struct direct_job *self = CONTAINER_OF(job, struct direct_job, job);
    if (is_stored)
        spool_add_receipt(self->intake->sender->spool, &self->receipt);
    on_ended(&self->intake->observer, &self->receipt, !is_stored && outcome != UPLOAD_POSTPONED);
    self->intake->has_direct_job = false;
    file_feed_free(self->feed);
    free(self);
}

static void take_directly(struct intake *self, struct candidate *candidate,
                          const UploadHello *hello)
{
    const struct known_file *known = candidate->known;
    struct direct_job *direct = NEW(struct direct_job);
    *direct = (struct direct_job){
        .job = {.name = string_copy(bytes_of(candidate->path)),
                .open = open_direct,
                .close = close_direct,
                .hello = MESSAGE_COPY(UploadHello, hello)},
        .intake = self,
        .feed = file_feed_new(candidate->file, &known->identity, FILE_FIXED),
        .bytes = (uint64_t)known->identity.st_size,
        .receipt = known->receipt,
    };
    candidate->file = -1;
    self->has_direct_job = true;
    on_queued(&self->observer, &known->receipt);
    sender_add(self->sender, &direct->job);
}

/* Copies stop at three quarters of the spool, which leaves room for a pipe that shares it. */
static void take(struct intake *self, struct candidate *candidate, struct error *error)
{
    const struct spool_usage usage = spool_usage(self->sender->spool);
    const bool fits =
        usage.bytes + (uint64_t)candidate->known->identity.st_size <= usage.limit_bytes / 4 * 3;
    if ((!fits && self->has_direct_job) || !open_candidate(candidate, error))
        return;
    UploadHello *hello = hello_new(self->sender->arguments, candidate->path);
    hello_set_key(hello, candidate->known->content);
    if (fits)
        take_copy(self, candidate, hello, error);
    else
        take_directly(self, candidate, hello);
    MESSAGE_FREE(hello);
}

static void remove_sent(struct candidate *candidate, struct error *error)
{
    if (open_candidate(candidate, error) && writers_of(candidate->file) != WRITERS_SOME &&
        unlink(candidate->path) < 0)
        (void)FAIL_ERRNO(error, "it was sent, but cannot be removed");
}

static void advance(struct intake *self, struct candidate *candidate, bool was_closed,
                    struct error *error)
{
    struct known_file *known = candidate->known;
    if ((!known->is_hashed && !hash(self, candidate, was_closed, error)) ||
        MAP_FIND(self->fates, map_key_of(&known->receipt)))
        return;
    known->is_sent = known->is_sent || spool_has_receipt(self->sender->spool, &known->receipt);
    if (!known->is_sent)
        take(self, candidate, error);
    else if (self->removes)
        remove_sent(candidate, error);
}

void intake_consider(struct intake *self, const char *path, bool was_closed)
{
    struct stat identity;
    if (lstat(path, &identity) < 0 || !S_ISREG(identity.st_mode) || identity.st_size == 0)
        return;
    const struct key name = key_mix((struct key){0}, bytes_of(path));
    struct candidate candidate = {path, -1, MAP_AT(self->files, map_key_of(&name))};
    struct known_file *known = candidate.known;
    /* Timestamps are coarse, so a file that was just written is read again whatever they say. */
    if (was_closed || !file_is_unchanged(&known->identity, &identity))
        *known = (struct known_file){.identity = identity};
    known->is_seen = true;

    struct error error = {0};
    advance(self, &candidate, was_closed, &error);
    if (error.code != ERROR_NONE && !known->is_reported)
        report("%s: %s", path, error.message);
    known->is_reported |= error.code != ERROR_NONE;
    if (candidate.file >= 0)
        close(candidate.file);
}

void intake_sweep(struct intake *self)
{
    for (size_t i = MAP_COUNT(self->files); i-- > 0;) {
        struct known_file *known = &self->files.values[i];
        if (known->is_seen)
            known->is_seen = false;
        else
            MAP_REMOVE(self->files, MAP_KEY_OF(self->files, known));
    }
    self->wants_scan = false;
}

bool intake_wants_scan(const struct intake *self)
{
    return self->wants_scan;
}
