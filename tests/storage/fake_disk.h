/* A disk in memory that keeps only the promises of storage/disk/disk.h. Any call can fail, with or
 * without its effect. Until they are synced, the sectors of a file and the changes to a folder each
 * survive a power cut or not, in any combination. For one thread. */
#pragma once

#include "storage/disk/disk.h"
#include "tests/support/random.h"

/* Every sync that the store makes, told apart by what went before it. */
enum sync_kind {
    SYNC_NONE,
    SYNC_SEGMENT,
    SYNC_SEGMENT_NAME,
    SYNC_BEFORE_CUT,
    SYNC_PACK,
    SYNC_PACK_NAME,
    SYNC_PACK_REMOVAL,
    SYNC_PACKS_AT_START,
    SYNC_KIND_COUNT
};

struct fake_name {
    struct disk_entry entry; /* its size is not kept */
    struct disk_file *file;
};

struct fake_names {
    ARRAY(struct fake_name) names;
};

/* A creation has no `from`, and a removal no `to`. */
struct fake_change {
    struct disk_entry from;
    struct disk_entry to;
    struct disk_file *file;
};

struct faults {
    unsigned odds;           /* one call in this many fails; 0 for none */
    bool spare_journal;      /* only changes to the packs fail */
    unsigned calls_to_death; /* then the process is dead, and no call does anything; or 0 */
    bool count_pack_syncs;   /* only syncs of that folder count towards it */
};

struct fake_disk {
    struct disk disk;
    struct random random;
    struct faults faults;
    bool is_dead;
    enum sync_kind ignored_sync; /* succeeds and does nothing */
    /* If set, runs before each change to the packs, where the store lets other threads work. */
    void (*interrupt)(struct fake_disk *fake);

    ARRAY(struct disk_file *) files;
    struct fake_names visible;
    struct fake_names durable;
    ARRAY(struct fake_change) changes; /* that lead from `durable` to `visible` */
    enum sync_kind next_journal_sync;
    enum sync_kind next_pack_sync;
};

void fake_disk_init(struct fake_disk *fake, uint64_t seed);
/* For a new process, after a kill or a power cut. */
void fake_disk_revive(struct fake_disk *fake, bool lost_power);
/* Makes a file that is not open, as if it had been synced. */
void fake_disk_put(struct fake_disk *fake, const char *name, struct bytes contents);
