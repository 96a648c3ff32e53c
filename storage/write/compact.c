/* Compaction: applies retention, gathers small blocks, copies what is still needed out of wasteful
 * packs, and removes the packs of which nothing is needed.
 *
 * Nothing is ever changed in place. A newer pack's manifest replaces the old entries, and from then
 * on the old pack is merely unneeded, so a crash at any point leaves only waste. */
#include "storage/node/node.h"
#include "storage/write/trace.h"

/* A checkpoint may have to wait for a step of copying. */
#define COPY_BYTES_PER_STEP (64 * MIB)
#define COPY_ENTRIES_PER_STEP 4096

#define SMALL_PACK_BYTES MIB
#define SMALL_PACKS_ALLOWED 16
/* A pack of this share of a block, usually 16 KiB, leaves much of its room on a disk unused and
 * costs little to copy. */
#define TINY_PACKS_PER_BLOCK 512
#define STEPS_PER_ROUND 64

static bool delete_expired(struct store *store, const struct id_list *expired, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < expired->ids.count; i++) {
        struct trace *trace = store_lock_trace(store, expired->ids.items[i], error);
        uint64_t ticket = 0;
        if (!trace) {
            ok = error->code == ERROR_NOT_FOUND;
            continue;
        }
        /* It may have been resumed or kept since the catalog was asked. */
        if (!trace->stored->settings->keep && trace->stored->state != TRACE_STATE__TRACE_OPEN)
            ok = trace_delete(trace, &ticket, error);
        store_unlock_trace(store, trace);
    }
    return ok;
}

static bool apply_retention(struct store *store, struct error *error)
{
    const struct store_options *options = &store->options;
    if (options->retain_ns == 0 && options->retain_bytes == 0)
        return true;
    struct id_list expired = {0};
    registry_preview(store);
    bool ok = catalog_find_expired(
        store->catalog, options->retain_ns != 0 ? store_now(store) - options->retain_ns : INT64_MIN,
        options->retain_bytes != 0 ? options->retain_bytes : UINT64_MAX, &expired, error);
    if (ok && expired.ids.count > 0)
        ok = store->node ? node_delete(store->node, &expired, error)
                         : delete_expired(store, &expired, error);
    ARRAY_FREE(expired.ids);
    return ok;
}

/* The newest pack always stays, so that its number is never used again. */
static bool is_unneeded(const struct pack_usages *usages, const struct pack_usage *pack)
{
    return pack->live_bytes == 0 && !pack->is_damaged && pack != &ARRAY_LAST(usages->packs);
}

/* A tombstone is needed until the packs that mention its trace are durably gone. */
static bool remove_unneeded(struct store *store, const struct pack_usages *usages,
                            bool *removed_any, struct error *error)
{
    struct disk *disk = store->options.disk;
    const uint64_t oldest_view = pins_oldest_view(store);
    struct pack_usages removed = {0};
    bool ok = true;
    ARRAY_EACH (pack, usages->packs) {
        if (!ok || !is_unneeded(usages, pack))
            continue;
        uint64_t *dead_since = MAP_AT(store->dead_since, KEY(0, pack->number));
        *dead_since = *dead_since != 0 ? *dead_since : ARRAY_LAST(usages->packs).number;
        if (*dead_since <= oldest_view) {
            ok = disk->remove(disk, pack_name(pack->number).text, error);
            ARRAY_PUSH(removed.packs, *pack);
        }
    }
    *removed_any = removed.packs.count > 0;
    ok = ok && (!*removed_any || disk->sync_folder(disk, PACK_FOLDER, error));
    for (size_t i = 0; ok && i < removed.packs.count; i++) {
        const struct pack_usage *pack = &removed.packs.items[i];
        ok = catalog_forget_pack(store->catalog, pack->number, error);
        store->pack_bytes -= ok ? pack->size : 0;
        MAP_REMOVE(store->dead_since, KEY(0, pack->number));
    }
    ARRAY_FREE(removed.packs);
    return ok;
}

static bool copy_pack(struct store *store, uint64_t pack, struct pack_writer *writer,
                      struct error *error)
{
    struct owned_blocks live = {0};
    bool ok = catalog_pack_contents(store->catalog, pack, writer->manifest, &live, error);
    ARRAY_EACH (owned, live.blocks)
        ok = ok && pack_add_block(writer, owned->branch, &owned->block, error);
    ARRAY_FREE(live.blocks);
    return ok;
}

bool store_rewrite_pack(struct store *store, uint64_t pack, struct error *error)
{
    struct pack_writer writer;
    pthread_mutex_lock(&store->upkeep);
    store_start_pack(store, &writer);
    const bool ok =
        copy_pack(store, pack, &writer, error) && store_publish_pack(store, &writer, error);
    pack_writer_free(&writer);
    pthread_mutex_unlock(&store->upkeep);
    return ok;
}

/* Packs below this size are due to become one. A bucket charges for requests, not for slack. */
static uint64_t size_to_merge(const struct store *store, const struct pack_usages *usages,
                              uint64_t room)
{
    const uint64_t tiny_bytes = store->options.block_bytes / TINY_PACKS_PER_BLOCK;
    size_t small_packs = 0;
    size_t tiny_packs = 0;
    ARRAY_EACH (pack, usages->packs) {
        small_packs += pack->size < SMALL_PACK_BYTES && pack->live_bytes > 0;
        tiny_packs += pack->size < tiny_bytes && pack->live_bytes > 0;
    }
    if (small_packs > SMALL_PACKS_ALLOWED)
        return SMALL_PACK_BYTES;
    return tiny_packs > 1 && room >= 2 * tiny_bytes && !store->node ? tiny_bytes : 0;
}

/* On a nearly full disk it copies only what fits, which makes room for more. */
static bool copy_wasteful(struct store *store, const struct pack_usages *usages, bool *copied_any,
                          struct error *error)
{
    const uint64_t room = store->options.disk->free_bytes(store->options.disk) / 4 * 3;
    const uint64_t merged_bytes = size_to_merge(store, usages, room);
    struct pack_writer writer;
    uint64_t copied = 0;
    bool ok = true;
    store_start_pack(store, &writer);
    ARRAY_EACH (pack, usages->packs) {
        const bool is_due = pack->holds_deleted || pack->is_stranded ||
                            pack->live_bytes < pack->written_live_bytes / 2 ||
                            pack->size < merged_bytes;
        if (ok && is_due && pack->live_bytes > 0 && copied < COPY_BYTES_PER_STEP &&
            writer.manifest->n_blocks + writer.manifest->n_traces < COPY_ENTRIES_PER_STEP &&
            copied + pack->live_bytes <= room) {
            if (writer.disk->prefetch)
                writer.disk->prefetch(writer.disk, pack_name(pack->number).text, 0, pack->size);
            ok = copy_pack(store, pack->number, &writer, error);
            copied += pack->live_bytes;
        }
    }
    *copied_any = copied > 0;
    ok = ok && (!*copied_any || store_publish_pack(store, &writer, error));
    pack_writer_free(&writer);
    return ok;
}

/* Removing comes first, since it needs no room. */
static bool tidy_step(struct store *store, bool *did_work, struct error *error)
{
    struct pack_usages usages = {0};
    pthread_mutex_lock(&store->upkeep);
    *did_work = false;
    bool ok = store->node ? node_pack_usage(store->node, &usages, error)
                          : catalog_pack_usage(store->catalog, 0, &usages, error) &&
                                remove_unneeded(store, &usages, did_work, error);
    ok = ok && (*did_work || copy_wasteful(store, &usages, did_work, error));
    space_measure(store);
    pthread_mutex_unlock(&store->upkeep);
    ARRAY_FREE(usages.packs);
    return ok;
}

/* A mutex is not fair, so steps that follow each other could keep the checkpointer waiting. */
static bool give_way(struct store *store, struct error *error)
{
    return store->is_checkpoint_failing || !checkpoint_is_urgent(store) ||
           store_checkpoint(store, error);
}

static bool tidy(struct store *store, bool *is_done, struct error *error)
{
    bool did_work = true;
    for (size_t i = 0; did_work && !store->is_stopping && i < STEPS_PER_ROUND; i++)
        if (!give_way(store, error) || !tidy_step(store, &did_work, error))
            return false;
    *is_done = !did_work;
    return true;
}

/* The queue outlasts a round, so that busy traces at its front cannot starve the rest. */
static bool gather(struct store *store, int64_t deadline_ns, struct error *error)
{
    struct branch_list *queue = &store->ungathered;
    bool ok = queue->ids.count > 0 || catalog_find_ungathered(store->catalog, queue, error);
    while (ok && queue->ids.count > 0 && !store->is_stopping &&
           store_pressure(store) < PRESSURE_DISK) {
        ok = store_gather(store, error);
        if (monotonic_ns() >= deadline_ns)
            break;
    }
    return ok;
}

/* It begins with a checkpoint, which turns deletes into tombstones. If that fails the disk may be
 * full, and then freeing what was deleted is the way out. */
bool store_compact(struct store *store, bool *is_done, struct error *error)
{
    const int64_t deadline_ns = monotonic_ns() + store->options.compact_ns;
    struct error unsaved;
    *is_done = false;
    if (store_is_cut_off(store))
        return true;
    bool ok = apply_retention(store, error);
    const bool is_saved = store_checkpoint(store, &unsaved);
    ok = ok && (is_saved || store_save_deletes(store, error)) &&
         (!store->node || node_sweep(store->node, error)) && tidy(store, is_done, error) &&
         gather(store, deadline_ns, error) && tidy(store, is_done, error);
    *is_done &= store->ungathered.ids.count == 0 || store_pressure(store) >= PRESSURE_DISK;
    store->options.host->progressed(store->options.host);
    if (!is_saved)
        *error = unsaved;
    return (ok && is_saved) || FAIL_WITHIN(error, "compaction");
}
