/* The journal: every change to every trace, in order, synced in groups before it is acknowledged.
 * It is a series of segment files, which a checkpoint makes unnecessary. Any thread may call. */
#pragma once

#include "storage/disk/disk.h"
#include "storage/stored.pb-c.h"

struct journal;

struct journal_reader {
    /* Entries may repeat, and some may be in a pack already: their revisions tell. */
    bool (*apply)(struct journal_reader *reader, const JournalEntry *entry, struct error *error);
    /* May be NULL. Hears of bytes that are no entry, unless they are the start of a last one. */
    void (*skip)(struct journal_reader *reader, const char *segment, size_t offset, size_t size);
};

/* Replays what is on the disk. Torn and damaged entries are skipped. */
struct journal *journal_open(struct disk *disk, struct journal_reader *reader, struct error *error);
void journal_free(struct journal *journal);

/* Queues an entry in memory and returns its ticket. */
uint64_t journal_append(struct journal *journal, const JournalEntry *entry);
/* Writes and syncs what is queued. After a failure it stays queued, for a new segment. */
bool journal_commit(struct journal *journal, struct error *error);

uint64_t journal_durable(const struct journal *journal);
size_t journal_queued_bytes(const struct journal *journal);
/* On the disk, in all segments. */
uint64_t journal_written_bytes(const struct journal *journal);

/* Closes the current segment and returns how many there are, for journal_cut(). */
size_t journal_rotate(struct journal *journal);
/* Removes the first `count` segments. One thread at a time may rotate and cut. */
bool journal_cut(struct journal *journal, size_t count, struct error *error);
