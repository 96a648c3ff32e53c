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
    struct intake *intake = CONTAINER_OF(observer, struct intake, observer);
    *MAP_AT(intake->fates, map_key_of(receipt)) = FATE_QUEUED;
}

static void on_ended(struct receipt_observer *observer, const struct key *receipt, bool is_refused)
{
    struct intake *intake = CONTAINER_OF(observer, struct intake, observer);
    *MAP_AT(intake->fates, map_key_of(receipt)) = FATE_REFUSED;
    if (!is_refused)
        MAP_REMOVE(intake->fates, map_key_of(receipt));
    intake->wants_scan |= intake->removes || intake->has_direct_job;
}

struct intake *intake_new(struct sender *sender)
{
    struct intake *intake = NEW(struct intake);
    intake->sender = sender;
    intake->observer = (struct receipt_observer){on_queued, on_ended};
    intake->removes = flag_value(sender->arguments, "remove") != NULL;
    spooled_add_leftovers(sender, false, &intake->observer);
    return intake;
}

void intake_free(struct intake *intake)
{
    MAP_FREE(intake->files);
    MAP_FREE(intake->fates);
    free(intake);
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

static bool hash(const struct intake *intake, struct candidate *candidate, bool was_closed,
                 struct error *error)
{
    struct known_file *known = candidate->known;
    if (!open_candidate(candidate, error) || !is_finished(candidate, was_closed) ||
        !key_of_file(candidate->file, &known->content, error) || !is_intact(candidate))
        return false;
    /* Labels are left out, so that one that changes with each boot does not send it all again. */
    const struct arguments *arguments = intake->sender->arguments;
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

static void take_copy(struct intake *intake, const struct candidate *candidate, UploadHello *hello,
                      struct error *error)
{
    struct spool_entry *entry = spool_create(intake->sender->spool, error);
    if (!entry)
        return;
    if (copy_into(entry, candidate, error) &&
        spooled_commit(intake->sender, entry, hello, candidate->path, &candidate->known->receipt,
                       error) &&
        (spool_sync(entry, SPOOLED_COPY) || FAIL_ERRNO(error, "cannot copy it to the spool")))
        spooled_add(intake->sender, entry, false, &intake->observer);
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
    const struct direct_job *direct = CONTAINER_OF(job, struct direct_job, job);
    job->feed = direct->feed;
    job->file_bytes = direct->bytes;
}

static void close_direct(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    struct direct_job *direct = CONTAINER_OF(job, struct direct_job, job);
    if (is_stored)
        spool_add_receipt(direct->intake->sender->spool, &direct->receipt);
    on_ended(&direct->intake->observer, &direct->receipt,
             !is_stored && outcome != UPLOAD_POSTPONED);
    direct->intake->has_direct_job = false;
    file_feed_free(direct->feed);
    free(direct);
}

static void take_directly(struct intake *intake, struct candidate *candidate,
                          const UploadHello *hello)
{
    const struct known_file *known = candidate->known;
    struct direct_job *direct = NEW(struct direct_job);
    *direct = (struct direct_job){
        .job = {.name = string_copy(bytes_of(candidate->path)),
                .open = open_direct,
                .close = close_direct,
                .hello = MESSAGE_COPY(UploadHello, hello)},
        .intake = intake,
        .feed = file_feed_new(candidate->file, &known->identity, FILE_FIXED),
        .bytes = (uint64_t)known->identity.st_size,
        .receipt = known->receipt,
    };
    candidate->file = -1;
    intake->has_direct_job = true;
    on_queued(&intake->observer, &known->receipt);
    sender_add(intake->sender, &direct->job);
}

/* Copies stop at three quarters of the spool, which leaves room for a pipe that shares it. */
static void take(struct intake *intake, struct candidate *candidate, struct error *error)
{
    const struct spool_usage usage = spool_usage(intake->sender->spool);
    const bool fits =
        usage.bytes + (uint64_t)candidate->known->identity.st_size <= usage.limit_bytes / 4 * 3;
    if ((!fits && intake->has_direct_job) || !open_candidate(candidate, error))
        return;
    UploadHello *hello = hello_new(intake->sender->arguments, candidate->path);
    hello_set_key(hello, candidate->known->content);
    if (fits)
        take_copy(intake, candidate, hello, error);
    else
        take_directly(intake, candidate, hello);
    MESSAGE_FREE(hello);
}

/* Timestamps are too coarse to stake a file on, so its content is checked once more. */
static void remove_sent(struct candidate *candidate, struct error *error)
{
    struct key content;
    if (open_candidate(candidate, error) && key_of_file(candidate->file, &content, error) &&
        bytes_equal(key_bytes(&content), key_bytes(&candidate->known->content)) &&
        writers_of(candidate->file) != WRITERS_SOME && is_intact(candidate) &&
        unlink(candidate->path) < 0)
        (void)FAIL_ERRNO(error, "it was sent, but cannot be removed");
}

static void advance(struct intake *intake, struct candidate *candidate, bool was_closed,
                    struct error *error)
{
    struct known_file *known = candidate->known;
    if ((!known->is_hashed && !hash(intake, candidate, was_closed, error)) ||
        MAP_FIND(intake->fates, map_key_of(&known->receipt)))
        return;
    known->is_sent = known->is_sent || spool_has_receipt(intake->sender->spool, &known->receipt);
    if (!known->is_sent)
        take(intake, candidate, error);
    else if (intake->removes)
        remove_sent(candidate, error);
}

void intake_consider(struct intake *intake, const char *path, bool was_closed)
{
    struct stat identity;
    if (lstat(path, &identity) < 0 || !S_ISREG(identity.st_mode) || identity.st_size == 0)
        return;
    const struct key name = key_mix((struct key){0}, bytes_of(path));
    struct candidate candidate = {path, -1, MAP_AT(intake->files, map_key_of(&name))};
    struct known_file *known = candidate.known;
    /* Timestamps are coarse, so a file that was just written is read again whatever they say. */
    if (was_closed || !file_is_unchanged(&known->identity, &identity))
        *known = (struct known_file){.identity = identity};
    known->is_seen = true;

    struct error error = {0};
    advance(intake, &candidate, was_closed, &error);
    if (error.code != ERROR_NONE && !known->is_reported)
        report("%s: %s", path, error.message);
    known->is_reported |= error.code != ERROR_NONE;
    if (candidate.file >= 0)
        close(candidate.file);
}

void intake_sweep(struct intake *intake)
{
    for (size_t i = MAP_COUNT(intake->files); i-- > 0;) {
        struct known_file *known = &intake->files.values[i];
        if (known->is_seen)
            known->is_seen = false;
        else
            MAP_REMOVE(intake->files, MAP_KEY_OF(intake->files, known));
    }
    intake->wants_scan = false;
}

bool intake_wants_scan(const struct intake *intake)
{
    return intake->wants_scan;
}
