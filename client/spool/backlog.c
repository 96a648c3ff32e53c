/* The stream lies in segments, which are named by their offset and removed once the server has them
 * for good. A segment is a run of records, each a header of five little-endian 64-bit words and a
 * zstd frame:
 *
 *     checksum of the rest, offset, prefix hash at that offset, plain size, frame size
 *
 * The tally is three such words, rewritten in place: lost packets, lost bytes, and the length of
 * the whole stream plus one, or zero until it has ended cleanly.
 *
 * Records are written at once, so they survive the process. Those that the server has not taken
 * within a second are synced, by the upload's thread so that the writer never waits for it. */
#include "client/spool/backlog.h"

#include "client/upload/system.h"
#include "protocol/base/compress.h"
#include "protocol/upload/prefix_hash.h"
#include "protocol/wire/encoder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#define WORD_BYTES sizeof(uint64_t)
#define HEADER_BYTES (5 * WORD_BYTES)
#define TALLY "tally"
#define TALLY_BYTES (3 * WORD_BYTES)
#define SEGMENT_PREFIX "at-"
#define SEGMENTS_PER_SPOOL 64
#define MAX_SEGMENT_BYTES (8 * MIB)
#define SYNC_NS NS_PER_S

struct segment {
    uint64_t offset; /* it holds the stream from here to `end` */
    uint64_t end;
    uint64_t bytes;
    bool is_full;
};

struct segment_name {
    char text[sizeof SEGMENT_PREFIX + 2 * WORD_BYTES];
};

struct reader {
    int file; /* or -1 */
    uint64_t segment;
    uint64_t position; /* in the file, of the next record */
    struct buffer header;
};

struct backlog {
    struct feed feed;
    struct spool_entry *entry;
    int tally;
    bool is_recovered;

    pthread_mutex_t lock; /* for this group */
    ARRAY(struct segment) segments;
    uint64_t end;
    uint64_t end_hash;
    struct feed_status status;
    uint64_t whole_length; /* as in the tally */
    struct error cut;
    bool is_crowded; /* the spool is half full */

    /* The writer's. */
    int output; /* the last segment, or -1 if that is full */
    struct prefix_hash hash;
    struct buffer record;

    /* The upload's. */
    struct reader reader;
    uint64_t offset; /* of the next piece */
    uint64_t safe;   /* everything before it is acknowledged or synced */
    uint64_t due;    /* the end of the stream a second ago */
    int64_t due_ns;
    uint64_t spared_from;
    uint64_t synced_tally;
};

static struct segment_name segment_name(uint64_t offset)
{
    struct segment_name name;
    (void)snprintf(name.text, sizeof name.text, SEGMENT_PREFIX "%016" PRIx64, offset);
    return name;
}

static uint64_t word_at(const struct buffer *words, size_t index)
{
    return scan_fixed(words->data + index * WORD_BYTES, WORD_BYTES);
}

static void set_word(uint8_t *words, size_t index, uint64_t value)
{
    const uint64_t little = htole64(value);
    memcpy(words + index * WORD_BYTES, &little, WORD_BYTES);
}

static uint64_t checksum(const uint8_t *header, struct bytes frame)
{
    return XXH3_64bits_withSeed(frame.data, frame.size,
                                XXH3_64bits(header + WORD_BYTES, HEADER_BYTES - WORD_BYTES));
}

static void reader_close(struct reader *reader)
{
    if (reader->file >= 0)
        close(reader->file);
    reader->file = -1;
}

static void reader_open(struct backlog *backlog, uint64_t segment)
{
    struct reader *reader = &backlog->reader;
    reader_close(reader);
    reader->file =
        openat(backlog->entry->directory, segment_name(segment).text, O_RDONLY | O_CLOEXEC);
    reader->segment = segment;
    reader->position = 0;
}

/* Fails at the end of the segment, and at a record that is torn. */
static bool reader_next(struct reader *reader, struct piece *piece, uint64_t *prefix_hash)
{
    struct buffer *header = &reader->header;
    header->size = piece->frame.size = piece->size = 0;
    if (!file_read(reader->file, reader->position, HEADER_BYTES, header) ||
        header->size < HEADER_BYTES || word_at(header, 4) > UPLOAD_MAX_FRAME_BYTES ||
        !file_read(reader->file, reader->position + HEADER_BYTES, (size_t)word_at(header, 4),
                   &piece->frame) ||
        checksum(header->data, buffer_bytes(&piece->frame)) != word_at(header, 0))
        return false;
    piece->offset = word_at(header, 1);
    *prefix_hash = word_at(header, 2);
    piece->size = (size_t)word_at(header, 3);
    reader->position += HEADER_BYTES + piece->frame.size;
    return true;
}

/* Reads the record that begins at `backlog->offset`. */
static bool read_record(struct backlog *backlog, struct piece *piece, uint64_t *prefix_hash)
{
    uint64_t found = UINT64_MAX;
    pthread_mutex_lock(&backlog->lock);
    ARRAY_EACH (segment, backlog->segments)
        if (segment->offset <= backlog->offset && backlog->offset < segment->end)
            found = segment->offset;
    pthread_mutex_unlock(&backlog->lock);
    if (found == UINT64_MAX)
        return false;
    if (backlog->reader.file < 0 || backlog->reader.segment != found)
        reader_open(backlog, found);
    while (reader_next(&backlog->reader, piece, prefix_hash))
        if (piece->offset == backlog->offset)
            return true;
    return false;
}

static void recover_segment(struct backlog *backlog, uint64_t offset)
{
    struct segment segment = {.offset = offset, .end = offset, .is_full = true};
    struct piece piece = {0};
    reader_open(backlog, offset);
    for (uint64_t hash;
         reader_next(&backlog->reader, &piece, &hash) && piece.offset == segment.end;)
        segment.end += piece.size;
    segment.bytes = backlog->reader.position;
    ARRAY_PUSH(backlog->segments, segment);
    backlog->end = segment.end;
    buffer_free(&piece.frame);
}

/* This reads all of them, so it is left to the upload's thread, which then is their only user. */
static void recover_segments(struct backlog *backlog)
{
    struct spool_names files = spool_list_files(backlog->entry, SEGMENT_PREFIX);
    ARRAY_EACH (name, files.names)
        recover_segment(backlog, strtoull(*name + strlen(SEGMENT_PREFIX), NULL, 16));
    spool_names_free(&files);
}

static uint64_t least_offset(struct feed *feed)
{
    struct backlog *backlog = CONTAINER_OF(feed, struct backlog, feed);
    if (backlog->is_recovered && backlog->segments.count == 0)
        recover_segments(backlog);
    pthread_mutex_lock(&backlog->lock);
    const uint64_t offset =
        backlog->segments.count > 0 ? backlog->segments.items[0].offset : backlog->end;
    pthread_mutex_unlock(&backlog->lock);
    return offset;
}

static bool seek(struct feed *feed, uint64_t offset, uint64_t prefix_hash, struct error *error)
{
    struct backlog *backlog = CONTAINER_OF(feed, struct backlog, feed);
    const uint64_t least = least_offset(feed);
    pthread_mutex_lock(&backlog->lock);
    const uint64_t end = backlog->end;
    uint64_t ours = backlog->end_hash;
    pthread_mutex_unlock(&backlog->lock);

    backlog->offset = offset;
    reader_close(&backlog->reader);
    if (backlog->is_recovered && offset >= end)
        return true; /* the server has all that survived, and perhaps more */
    struct piece piece = {0};
    const bool is_here = offset == end || (offset >= least && read_record(backlog, &piece, &ours));
    buffer_free(&piece.frame);
    reader_close(&backlog->reader);
    if (!is_here && offset < end)
        return FAIL(error, ERROR_NOT_FOUND,
                    "the server no longer holds the start of this trace, so the rest is of no use");
    if (!is_here || (offset > 0 && ours != prefix_hash))
        return FAIL(error, ERROR_CONFLICT, "the part that the server holds is not of this stream");
    return true;
}

static enum feed_result next(struct feed *feed, struct piece *piece, struct error *error)
{
    struct backlog *backlog = CONTAINER_OF(feed, struct backlog, feed);
    pthread_mutex_lock(&backlog->lock);
    const enum feed_result result = backlog->offset < backlog->end                 ? FEED_PIECE
                                    : backlog->status.is_live                      ? FEED_WAIT
                                    : backlog->offset + 1 == backlog->whole_length ? FEED_END
                                                                                   : FEED_CUT;
    if (result == FEED_CUT)
        *error = backlog->cut;
    pthread_mutex_unlock(&backlog->lock);
    if (result != FEED_PIECE)
        return result;
    uint64_t prefix_hash = 0;
    if (!read_record(backlog, piece, &prefix_hash)) {
        error_set(error, ERROR_DAMAGED, "the spool has lost byte %" PRIu64, backlog->offset);
        return FEED_CUT;
    }
    backlog->offset += piece->size;
    return FEED_PIECE;
}

static struct feed_status status(struct feed *feed)
{
    struct backlog *backlog = CONTAINER_OF(feed, struct backlog, feed);
    pthread_mutex_lock(&backlog->lock);
    const struct feed_status result = backlog->status;
    pthread_mutex_unlock(&backlog->lock);
    return result;
}

/* A failed sync is not fatal: the records are checked when they are read. */
static void sync_unsafe(struct backlog *backlog, uint64_t due)
{
    ARRAY(uint64_t) unsafe = {0};
    pthread_mutex_lock(&backlog->lock);
    const uint64_t tally =
        backlog->status.lost_packets + backlog->whole_length; /* both only rise */
    if (backlog->safe < due) {
        ARRAY_EACH (segment, backlog->segments)
            if (segment->end > backlog->safe)
                ARRAY_PUSH(unsafe, segment->offset);
        backlog->safe = backlog->end;
    }
    backlog->due = backlog->end;
    pthread_mutex_unlock(&backlog->lock);
    ARRAY_EACH (offset, unsafe)
        spool_sync(backlog->entry, segment_name(*offset).text);
    ARRAY_FREE(unsafe);
    if (tally != backlog->synced_tally && spool_sync(backlog->entry, TALLY))
        backlog->synced_tally = tally;
}

static void spare(struct feed *feed, uint64_t offset)
{
    CONTAINER_OF(feed, struct backlog, feed)->spared_from = offset;
}

static bool take_acknowledged(struct backlog *backlog, uint64_t offset, struct segment *taken)
{
    pthread_mutex_lock(&backlog->lock);
    if (!backlog->is_crowded)
        offset = MIN(offset, backlog->spared_from);
    struct segment *first = backlog->segments.items;
    const bool is_done = backlog->segments.count > 0 && first->is_full && first->end <= offset;
    if (is_done) {
        *taken = *first;
        memmove(first, first + 1, --backlog->segments.count * sizeof *first);
    }
    pthread_mutex_unlock(&backlog->lock);
    return is_done;
}

static void settle(struct feed *feed, uint64_t offset)
{
    struct backlog *backlog = CONTAINER_OF(feed, struct backlog, feed);
    for (struct segment segment; take_acknowledged(backlog, offset, &segment);) {
        unlinkat(backlog->entry->directory, segment_name(segment.offset).text, 0);
        spool_count(backlog->entry->spool, -(int64_t)segment.bytes);
    }
    backlog->safe = MAX(backlog->safe, offset);
    const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (now_ns >= backlog->due_ns) {
        backlog->due_ns = now_ns + SYNC_NS / 2; /* half, so that no tick of the upload is missed */
        sync_unsafe(backlog, backlog->due);
    }
}

static bool append_record(struct backlog *backlog, struct bytes plain)
{
    struct buffer *record = &backlog->record;
    record->size = 0;
    buffer_commit(record, buffer_reserve(record, HEADER_BYTES) + HEADER_BYTES);
    compress_frame(plain, COMPRESS_FAST, record);
    const struct bytes frame = {record->data + HEADER_BYTES, record->size - HEADER_BYTES};
    const uint64_t offset = backlog->hash.size;
    set_word(record->data, 1, offset);
    set_word(record->data, 2, prefix_hash_value(&backlog->hash));
    set_word(record->data, 3, plain.size);
    set_word(record->data, 4, frame.size);
    set_word(record->data, 0, checksum(record->data, frame));

    const struct spool_usage usage = spool_usage(backlog->entry->spool);
    const bool is_first = backlog->output < 0;
    if (is_first)
        backlog->output = openat(backlog->entry->directory, segment_name(offset).text,
                                 SPOOL_CREATE_FLAGS, SPOOL_CREATE_MODE);
    if (backlog->output < 0 || !file_write(backlog->output, buffer_bytes(record)))
        return false;
    spool_count(backlog->entry->spool, (int64_t)record->size);
    prefix_hash_add(&backlog->hash, plain);

    pthread_mutex_lock(&backlog->lock);
    if (is_first)
        ARRAY_PUSH(backlog->segments, (struct segment){.offset = offset});
    struct segment *segment = &ARRAY_LAST(backlog->segments);
    backlog->end = segment->end = backlog->hash.size;
    backlog->end_hash = prefix_hash_value(&backlog->hash);
    backlog->is_crowded = usage.bytes >= usage.limit_bytes / 2;
    segment->bytes += record->size;
    segment->is_full =
        segment->bytes >= MIN(usage.limit_bytes / SEGMENTS_PER_SPOOL, MAX_SEGMENT_BYTES);
    const bool is_full = segment->is_full;
    pthread_mutex_unlock(&backlog->lock);
    if (is_full) {
        close(backlog->output);
        backlog->output = -1;
    }
    return true;
}

uint64_t backlog_size(const struct backlog *backlog)
{
    return backlog->hash.size;
}

bool backlog_append(struct backlog *backlog, struct bytes plain, struct error *error)
{
    while (plain.size > 0)
        if (!append_record(backlog, bytes_take(&plain, MAX_PIECE_BYTES)))
            return FAIL_ERRNO(error, "cannot write to the spool");
    return true;
}

/* Only the writer changes what it holds, so it needs no lock to read it. */
static bool write_tally(const struct backlog *backlog)
{
    uint8_t words[TALLY_BYTES];
    set_word(words, 0, backlog->status.lost_packets);
    set_word(words, 1, backlog->status.lost_bytes);
    set_word(words, 2, backlog->whole_length);
    return pwrite(backlog->tally, words, sizeof words, 0) == (ssize_t)sizeof words;
}

void backlog_set_losses(struct backlog *backlog, uint64_t packets, uint64_t bytes)
{
    if (packets == backlog->status.lost_packets)
        return;
    pthread_mutex_lock(&backlog->lock);
    backlog->status.lost_packets = packets;
    backlog->status.lost_bytes = bytes;
    write_tally(backlog);
    pthread_mutex_unlock(&backlog->lock);
}

void backlog_end(struct backlog *backlog, const struct error *cause)
{
    pthread_mutex_lock(&backlog->lock);
    backlog->status.is_live = false;
    if (cause)
        backlog->cut = *cause;
    else
        backlog->whole_length = backlog->end + 1;
    write_tally(backlog);
    pthread_mutex_unlock(&backlog->lock);
}

uint64_t backlog_bytes(struct backlog *backlog)
{
    uint64_t bytes = 0;
    pthread_mutex_lock(&backlog->lock);
    ARRAY_EACH (segment, backlog->segments)
        bytes += segment->bytes;
    pthread_mutex_unlock(&backlog->lock);
    return bytes;
}

struct feed *backlog_feed(struct backlog *backlog)
{
    return &backlog->feed;
}

static struct backlog *backlog_new(struct spool_entry *entry, struct error *error)
{
    const int tally =
        openat(entry->directory, TALLY, O_RDWR | O_CREAT | O_CLOEXEC, SPOOL_CREATE_MODE);
    if (tally < 0) {
        (void)FAIL_ERRNO(error, "cannot write to the spool");
        return NULL;
    }
    struct backlog *backlog = NEW(struct backlog);
    backlog->feed = (struct feed){seek, next, status, settle, spare, least_offset};
    backlog->spared_from = UINT64_MAX;
    backlog->entry = entry;
    backlog->tally = tally;
    backlog->output = backlog->reader.file = -1;
    pthread_mutex_init(&backlog->lock, NULL);
    return backlog;
}

struct backlog *backlog_create(struct spool_entry *entry, struct error *error)
{
    struct backlog *backlog = backlog_new(entry, error);
    if (backlog) {
        backlog->status.is_live = true;
        write_tally(backlog); /* takes its room on the disk while there is some */
    }
    return backlog;
}

struct backlog *backlog_recover(struct spool_entry *entry, struct error *error)
{
    struct backlog *backlog = backlog_new(entry, error);
    if (!backlog)
        return NULL;
    backlog->is_recovered = true;
    error_set(&backlog->cut, ERROR_BROKEN_STREAM, "the recording was interrupted");
    if (file_read(backlog->tally, 0, TALLY_BYTES, &backlog->record) &&
        backlog->record.size == TALLY_BYTES) {
        backlog->status.lost_packets = word_at(&backlog->record, 0);
        backlog->status.lost_bytes = word_at(&backlog->record, 1);
        backlog->whole_length = word_at(&backlog->record, 2);
    }
    return backlog;
}

void backlog_free(struct backlog *backlog, bool is_kept)
{
    if (is_kept)
        sync_unsafe(backlog, backlog->end);
    if (backlog->output >= 0)
        close(backlog->output);
    close(backlog->tally);
    reader_close(&backlog->reader);
    pthread_mutex_destroy(&backlog->lock);
    ARRAY_FREE(backlog->segments);
    buffer_free(&backlog->reader.header);
    buffer_free(&backlog->record);
    free(backlog);
}
