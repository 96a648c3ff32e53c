#include "storage/usage.h"

#include "storage/node/node.h"

struct store_usage store_usage(const struct store *store)
{
    struct disk *disk = store->options.disk;
    struct store_usage usage = {
        .unsaved_bytes = store->unsaved_bytes,
        .state_bytes = store->state_bytes,
        .read_bytes = store->read_bytes,
        .unsynced_bytes = journal_queued_bytes(store->journal),
        .journal_bytes = journal_written_bytes(store->journal),
        .pack_bytes = store->pack_bytes,
        .free_bytes = disk->free_bytes(disk),
        .is_failing = store->is_commit_failing || store->is_checkpoint_failing,
    };
    if (store->node)
        node_add_usage(store->node, &usage);
    return usage;
}
