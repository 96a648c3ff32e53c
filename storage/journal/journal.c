/* A segment is named NUMBER-SALT.log and is a run of entries:
 *
 *     "TWJ"  version (1 byte)  size (4)  checksum (8)  JournalEntry
 *
 * The checksum is XXH3 of the entry, seeded with the salt plus the version. After damage the reader
 * looks for the next magic, and the salt keeps an entry that a device forged inside its own data
 * from being taken for a real one. */
#include "storage/journal/journal.h"

#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "storage/format.h"
#include "storage/trace_id.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <xxhash.h>

#define MAGIC BYTES("TWJ")
#define KEPT_CAPACITY_BYTES (8 * MIB)

enum {
    VERSION_AT = 3,
    SIZE_AT = 4,
    CHECKSUM_AT = 8,
    HEADER_BYTES = 16
};

struct journal {
    struct disk *disk;

    pthread_mutex_t queue_lock;
    struct buffer queue;
    uint64_t last_ticket;

    pthread_mutex_t write_lock;   /* guards the rest; taken before queue_lock */
    struct buffer batch;          /* taken from the queue and not yet durable */
    struct disk_listing segments; /* in order; `size` counts what is durable */
    struct disk_file *file;       /* the last segment, or NULL if the next commit starts one */
    uint64_t salt;
    uint64_t next_number;

    atomic_uint_fast64_t durable;
    atomic_uint_fast64_t written_bytes;
    atomic_size_t queued_bytes;
};

static uint64_t checksum_of(const uint8_t *header, uint64_t salt)
{
    return XXH3_64bits_withSeed(header + HEADER_BYTES, scan_fixed(header + SIZE_AT, 4),
                                salt + header[VERSION_AT]);
}

static bool parse_name(const char *name, uint64_t *number, uint64_t *salt)
{
    char *end = NULL;
    *number = strtoull(name + sizeof JOURNAL_FOLDER, &end, 10);
    *salt = *end == '-' ? strtoull(end + 1, &end, 16) : 0;
    return strcmp(end, ".log") == 0;
}

static bool starts_with_entry(struct bytes rest, uint64_t salt)
{
    return rest.size >= HEADER_BYTES && bytes_start_with(rest, MAGIC) &&
           scan_fixed(rest.data + SIZE_AT, 4) <= rest.size - HEADER_BYTES &&
           checksum_of(rest.data, salt) == scan_fixed(rest.data + CHECKSUM_AT, 8);
}

/* As a kill leaves it, or a copy of a segment that was being written. */
static bool is_cut_short(struct bytes rest)
{
    return rest.size < HEADER_BYTES ||
           (bytes_start_with(rest, MAGIC) &&
            scan_fixed(rest.data + SIZE_AT, 4) > rest.size - HEADER_BYTES);
}

static bool replay_entries(struct bytes segment, const char *name, uint64_t salt,
                           struct journal_reader *reader, struct error *error)
{
    for (struct bytes rest = segment;;) {
        const uint8_t *expected = rest.data;
        while (rest.size > 0 && !starts_with_entry(rest, salt))
            bytes_take(&rest, 1);
        const struct bytes skipped = bytes_between(expected, rest.data);
        if (reader->skip && skipped.size > 0 && (rest.size > 0 || !is_cut_short(skipped)))
            reader->skip(reader, name, (size_t)(expected - segment.data), skipped.size);
        if (rest.size == 0)
            return true;
        if (!format_is_known(rest.data[VERSION_AT], name, error))
            return false;
        const size_t size = scan_fixed(rest.data + SIZE_AT, 4);
        JournalEntry *entry = journal_entry__unpack(NULL, size, rest.data + HEADER_BYTES);
        const bool ok = !entry || reader->apply(reader, entry, error);
        MESSAGE_FREE(entry);
        if (!ok)
            return false;
        bytes_take(&rest, HEADER_BYTES + size);
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct disk_entry *)a)->name, ((const struct disk_entry *)b)->name);
}

static bool replay(struct journal *journal, struct journal_reader *reader, struct error *error)
{
    struct disk_listing files = {0};
    struct buffer contents = {0};
    bool ok = journal->disk->list(journal->disk, JOURNAL_FOLDER, &files, error);
    ARRAY_SORT(files.entries, compare_names);
    ARRAY_EACH (file, files.entries) {
        uint64_t number = 0;
        uint64_t salt = 0;
        if (!ok || !parse_name(file->name, &number, &salt))
            continue;
        ARRAY_PUSH(journal->segments.entries, *file);
        journal->next_number = number + 1;
        journal->written_bytes += file->size;
        contents.size = 0;
        ok = journal->disk->read(journal->disk, file->name, 0, file->size, &contents, error) &&
             replay_entries(buffer_bytes(&contents), file->name, salt, reader, error);
    }
    buffer_free(&contents);
    ARRAY_FREE(files.entries);
    return ok;
}

struct journal *journal_open(struct disk *disk, struct journal_reader *reader, struct error *error)
{
    struct journal *journal = NEW(struct journal);
    journal->disk = disk;
    pthread_mutex_init(&journal->queue_lock, NULL);
    pthread_mutex_init(&journal->write_lock, NULL);
    if (replay(journal, reader, error))
        return journal;
    journal_free(journal);
    return NULL;
}

static void close_segment(struct journal *journal)
{
    if (journal->file)
        journal->disk->close(journal->disk, journal->file);
    journal->file = NULL;
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    close_segment(journal);
    buffer_free(&journal->queue);
    buffer_free(&journal->batch);
    ARRAY_FREE(journal->segments.entries);
    pthread_mutex_destroy(&journal->queue_lock);
    pthread_mutex_destroy(&journal->write_lock);
    free(journal);
}

uint64_t journal_append(struct journal *journal, const JournalEntry *entry)
{
    const size_t size = journal_entry__get_packed_size(entry);
    pthread_mutex_lock(&journal->queue_lock);
    buffer_append(&journal->queue, MAGIC);
    buffer_append_byte(&journal->queue, STORED_FORMAT_VERSION);
    encode_fixed(&journal->queue, size, 4);
    encode_fixed(&journal->queue, 0, 8); /* the checksum depends on the segment */
    message_pack(&entry->base, &journal->queue);
    journal->queued_bytes += HEADER_BYTES + size;
    const uint64_t ticket = ++journal->last_ticket;
    pthread_mutex_unlock(&journal->queue_lock);
    return ticket;
}

static void fill_checksums(struct buffer *batch, uint64_t salt)
{
    for (size_t at = 0; at < batch->size;) {
        uint8_t *header = batch->data + at;
        const uint64_t checksum = htole64(checksum_of(header, salt));
        memcpy(header + CHECKSUM_AT, &checksum, sizeof checksum);
        at += HEADER_BYTES + scan_fixed(header + SIZE_AT, 4);
    }
}

static bool start_segment(struct journal *journal, struct error *error)
{
    struct disk_entry segment = {0};
    const struct trace_id random = trace_id_random();
    journal->salt = scan_fixed(random.bytes, 8);
    (void)snprintf(segment.name, sizeof segment.name,
                   JOURNAL_FOLDER "/%016" PRIu64 "-%016" PRIx64 ".log", journal->next_number++,
                   journal->salt);
    journal->file = journal->disk->create(journal->disk, segment.name, error);
    if (!journal->file)
        return false;
    ARRAY_PUSH(journal->segments.entries, segment);
    return journal->disk->sync_folder(journal->disk, JOURNAL_FOLDER, error);
}

static bool write_batch(struct journal *journal, struct error *error)
{
    struct disk *disk = journal->disk;
    if (!journal->file && !start_segment(journal, error))
        return false;
    fill_checksums(&journal->batch, journal->salt);
    return disk->append(disk, journal->file, buffer_bytes(&journal->batch), error) &&
           disk->sync(disk, journal->file, error);
}

/* After a failed sync the kernel may have dropped the pages and will not say so again, so the file
 * is never used further. Removing it, if it holds nothing durable, keeps retries from filling the
 * disk. */
static void abandon_segment(struct journal *journal)
{
    struct error ignored;
    if (journal->file && ARRAY_LAST(journal->segments.entries).size == 0 &&
        journal->disk->remove(journal->disk, ARRAY_LAST(journal->segments.entries).name, &ignored))
        journal->segments.entries.count--;
    close_segment(journal);
}

bool journal_commit(struct journal *journal, struct error *error)
{
    pthread_mutex_lock(&journal->write_lock);
    pthread_mutex_lock(&journal->queue_lock);
    const uint64_t ticket = journal->last_ticket;
    if (journal->batch.size == 0)
        buffer_swap(&journal->batch, &journal->queue);
    else
        buffer_append(&journal->batch, buffer_bytes(&journal->queue));
    journal->queue.size = 0;
    pthread_mutex_unlock(&journal->queue_lock);

    const size_t size = journal->batch.size;
    const bool ok = size == 0 || write_batch(journal, error);
    if (!ok) {
        abandon_segment(journal);
    } else if (size > 0) {
        ARRAY_LAST(journal->segments.entries).size += size;
        journal->written_bytes += size;
        journal->queued_bytes -= size;
        journal->durable = ticket;
        journal->batch.size = 0;
        if (journal->batch.capacity > KEPT_CAPACITY_BYTES)
            buffer_free(&journal->batch);
    }
    pthread_mutex_unlock(&journal->write_lock);
    return ok;
}

uint64_t journal_durable(const struct journal *journal)
{
    return journal->durable;
}

size_t journal_queued_bytes(const struct journal *journal)
{
    return journal->queued_bytes;
}

uint64_t journal_written_bytes(const struct journal *journal)
{
    return journal->written_bytes;
}

size_t journal_rotate(struct journal *journal)
{
    pthread_mutex_lock(&journal->write_lock);
    close_segment(journal);
    const size_t count = journal->segments.entries.count;
    pthread_mutex_unlock(&journal->write_lock);
    return count;
}

/* Each removal waits until those before it are durable, so that what a power cut leaves is always
 * the end of the journal: no trace's beginning comes back without its delete. */
bool journal_cut(struct journal *journal, size_t count, struct error *error)
{
    struct disk *disk = journal->disk;
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_lock(&journal->write_lock);
        const struct disk_entry oldest = journal->segments.entries.items[0];
        pthread_mutex_unlock(&journal->write_lock);
        if (!disk->sync_folder(disk, JOURNAL_FOLDER, error) ||
            !disk->remove(disk, oldest.name, error))
            return false;
        pthread_mutex_lock(&journal->write_lock);
        struct disk_entry *segments = journal->segments.entries.items;
        memmove(segments, segments + 1, --journal->segments.entries.count * sizeof *segments);
        journal->written_bytes -= oldest.size;
        pthread_mutex_unlock(&journal->write_lock);
    }
    return true;
}
