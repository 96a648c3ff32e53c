#include "client/command/push/spooled.h"

#include "client/spool/backlog.h"
#include "client/upload/file_feed.h"
#include "client/upload/system.h"
#include "protocol/base/message.h"

#include <unistd.h>

struct spooled_job {
    struct job job;
    struct spool *spool;
    char *entry_name;
    bool is_copy;
    struct key receipt;
    struct receipt_observer *observer;
    struct spool_entry *entry; /* once it is open */
    struct backlog *backlog;
};

static void open_copy(struct spooled_job *spooled, struct error *error)
{
    struct stat identity;
    const int file = openat(spooled->entry->directory, SPOOLED_COPY, O_RDONLY | O_CLOEXEC);
    if (file < 0 || fstat(file, &identity) < 0) {
        (void)FAIL_ERRNO(error, "cannot read its copy in the spool");
        if (file >= 0)
            close(file);
        return;
    }
    spooled->job.feed = file_feed_new(file, &identity, FILE_FIXED);
    spooled->job.file_bytes = (uint64_t)identity.st_size;
}

static void open_entry(struct job *job, struct error *error)
{
    struct spooled_job *spooled = CONTAINER_OF(job, struct spooled_job, job);
    spooled->entry = spool_claim(spooled->spool, spooled->entry_name);
    if (!spooled->entry)
        return; /* another process took it meanwhile */
    job->hello = MESSAGE_COPY(UploadHello, spooled->entry->manifest->hello);
    if (spooled->is_copy) {
        open_copy(spooled, error);
        return;
    }
    spooled->backlog = backlog_recover(spooled->entry, error);
    job->feed = spooled->backlog ? backlog_feed(spooled->backlog) : NULL;
}

static void close_entry(struct job *job, enum upload_outcome outcome, bool is_stored)
{
    struct spooled_job *spooled = CONTAINER_OF(job, struct spooled_job, job);
    const bool is_kept = outcome == UPLOAD_POSTPONED;
    if (spooled->backlog)
        backlog_free(spooled->backlog, is_kept);
    else if (job->feed)
        file_feed_free(job->feed);
    if (spooled->is_copy && is_stored)
        spool_add_receipt(spooled->spool, &spooled->receipt);
    if (spooled->entry)
        (is_kept ? spool_release : spool_remove)(spooled->entry);
    if (spooled->is_copy && spooled->observer)
        spooled->observer->ended(spooled->observer, &spooled->receipt, !is_kept && !is_stored);
    free(spooled->entry_name);
    free(spooled);
}

void spooled_add(struct sender *sender, struct spool_entry *entry, bool is_background,
                 struct receipt_observer *observer)
{
    const SpoolManifest *manifest = entry->manifest;
    struct spooled_job *spooled = NEW(struct spooled_job);
    spooled->spool = entry->spool;
    spooled->entry_name = string_copy(bytes_of(entry->name));
    spooled->observer = observer;
    spooled->is_copy = manifest->receipt.len == sizeof spooled->receipt.bytes;
    struct buffer name = {0};
    buffer_printf(&name, spooled->is_copy ? "%s" : "what was left of %s", manifest->name);
    spooled->job = (struct job){.name = string_copy(buffer_bytes(&name)),
                                .is_background = is_background,
                                .open = open_entry,
                                .close = close_entry};
    buffer_free(&name);
    if (spooled->is_copy)
        memcpy(spooled->receipt.bytes, manifest->receipt.data, sizeof spooled->receipt.bytes);
    if (spooled->is_copy && observer)
        observer->queued(observer, &spooled->receipt);
    spool_release(entry);
    sender_add(sender, &spooled->job);
}

size_t spooled_add_leftovers(struct sender *sender, bool is_background,
                             struct receipt_observer *observer)
{
    struct spool_names entries = spool_list(sender->spool);
    size_t foreign = 0;
    ARRAY_EACH (name, entries.names) {
        struct spool_entry *entry = spool_claim(sender->spool, *name);
        if (entry && strcmp(entry->manifest->server, sender->arguments->server.url) == 0) {
            spooled_add(sender, entry, is_background, observer);
        } else if (entry) {
            foreign++;
            spool_release(entry);
        }
    }
    spool_names_free(&entries);
    return foreign;
}

bool spooled_commit(const struct sender *sender, struct spool_entry *entry, UploadHello *hello,
                    const char *name, const struct key *receipt, struct error *error)
{
    SpoolManifest manifest = SPOOL_MANIFEST__INIT;
    manifest.server = (char *)sender->arguments->server.url;
    manifest.hello = hello;
    manifest.name = (char *)name;
    if (receipt)
        manifest.receipt = message_borrow(key_bytes(receipt));
    return spool_commit(entry, &manifest, error);
}
