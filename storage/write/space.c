/* Keeping enough of the disk free to finish what was acknowledged, and to delete. */
#include "storage/write/core.h"

#define BALLAST_NAME JOURNAL_FOLDER "/ballast"
#define BALLAST_BYTES (4 * MIB)
#define SMALLEST_RESERVE_BYTES (2 * MIB)

/* The journal's bytes, and up to twice as many for the pack that will replace them. */
#define COST_OF_JOURNAL_BYTE 3

/* A reserve that suits a large disk would use up a small one. */
static uint64_t reserve_bytes(const struct store *store, uint64_t free_bytes)
{
    const uint64_t share = (free_bytes + store->pack_bytes) / 8;
    return MIN(store->options.reserve_bytes, MAX(share, SMALLEST_RESERVE_BYTES));
}

void space_measure(struct store *store)
{
    const uint64_t free_bytes = store->options.disk->free_bytes(store->options.disk);
    const uint64_t usable = free_bytes + journal_written_bytes(store->journal);
    const uint64_t reserve = reserve_bytes(store, free_bytes);
    store->journal_room = (usable - MIN(usable, reserve)) / COST_OF_JOURNAL_BYTE;
}

static bool write_ballast(struct disk *disk, size_t size)
{
    struct error ignored;
    struct disk_file *file = disk->create(disk, BALLAST_NAME, &ignored);
    if (!file)
        return false;
    uint8_t *zeroes = memory_zeroed(size, 1);
    disk->append(disk, file, (struct bytes){zeroes, size}, &ignored);
    disk->close(disk, file);
    free(zeroes);
    return true;
}

/* Other programs do not respect the reserve. If they fill the disk, giving up this file makes room
 * to record a delete. */
void space_keep_ballast(struct store *store, bool is_wanted)
{
    struct disk *disk = store->options.disk;
    const size_t size = MIN(BALLAST_BYTES, store->options.reserve_bytes);
    const uint64_t free_bytes = disk->free_bytes(disk);
    struct error ignored;
    is_wanted = is_wanted && size > 0 && free_bytes > (store->has_ballast ? size / 4 : 4 * size);
    if (is_wanted && store->has_ballast)
        return;
    disk->remove(disk, BALLAST_NAME, &ignored);
    store->has_ballast = is_wanted && write_ballast(disk, size);
}
