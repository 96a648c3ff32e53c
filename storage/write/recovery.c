/* Starting up: the catalog catches up with the packs, the journal is replayed over them, and
 * uploads that were cut off by the stop are ended. */
#include "storage/write/trace.h"

struct pack_file {
    uint64_t number;
    struct disk_entry entry;
};

struct pack_files {
    ARRAY(struct pack_file) files;
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(((const struct pack_file *)a)->number, ((const struct pack_file *)b)->number);
}

static bool list_packs(struct disk *disk, struct pack_files *packs, struct error *error)
{
    struct disk_listing listing = {0};
    bool ok = disk->list(disk, PACK_FOLDER, &listing, error);
    ARRAY_EACH (entry, listing.entries) {
        struct pack_file file = {.entry = *entry};
        if (pack_parse_name(entry->name, &file.number))
            ARRAY_PUSH(packs->files, file);
        else if (pack_is_temporary(entry->name))
            ok = ok && disk->remove(disk, entry->name, error);
    }
    ARRAY_FREE(listing.entries);
    ARRAY_SORT(packs->files, compare_numbers);
    return ok;
}

/* Returns through `applied` how many of the files the catalog has. It may lag after a power cut; if
 * it is anything but a prefix of the files, it starts again. */
static bool check_catalog(struct store *store, const struct pack_files *packs, size_t *applied,
                          struct error *error)
{
    struct pack_usages known = {0};
    const bool is_readable = catalog_pack_usage(store->catalog, &known, error);
    bool is_prefix = is_readable && known.packs.count <= packs->files.count;
    for (size_t i = 0; is_prefix && i < known.packs.count; i++)
        is_prefix = known.packs.items[i].number == packs->files.items[i].number &&
                    known.packs.items[i].size == packs->files.items[i].entry.size;
    *applied = is_prefix ? known.packs.count : 0;
    ARRAY_FREE(known.packs);
    if (!is_readable && error->code != ERROR_DAMAGED)
        return false;
    return is_prefix || catalog_clear(store->catalog, error);
}

static bool apply_pack(struct store *store, const struct pack_file *file, struct error *error)
{
    Manifest *manifest = pack_read_manifest(store->options.disk, &file->entry, error);
    if (!manifest && error->code != ERROR_DAMAGED)
        return false;
    if (!manifest)
        store_report(store, error);
    const bool ok = catalog_apply(store->catalog, file->number, file->entry.size, manifest, error);
    MESSAGE_FREE(manifest);
    return ok;
}

static bool recover_packs(struct store *store, struct error *error)
{
    struct pack_files packs = {0};
    size_t applied = 0;
    bool ok = list_packs(store->options.disk, &packs, error) &&
              check_catalog(store, &packs, &applied, error);
    for (size_t i = 0; ok && i < packs.files.count; i++) {
        const struct pack_file *file = &packs.files.items[i];
        ok = i < applied || apply_pack(store, file, error);
        store->pack_bytes += file->entry.size;
        store->newest_pack = file->number;
    }
    store->next_pack = store->newest_pack + 1;
    ARRAY_FREE(packs.files);
    return ok;
}

struct replayer {
    struct journal_reader reader;
    struct store *store;
};

static bool replay_entry(struct journal_reader *reader, const JournalEntry *entry,
                         struct error *error)
{
    struct store *store = CONTAINER_OF(reader, struct replayer, reader)->store;
    const struct trace_id id = trace_id_of(entry->id);
    struct trace *trace = registry_acquire(store, id, error);
    if (!trace) {
        bool is_deleted = false;
        if (error->code != ERROR_NOT_FOUND ||
            !catalog_is_deleted(store->catalog, id, &is_deleted, error))
            return false;
        if (is_deleted || entry->change_case != JOURNAL_ENTRY__CHANGE_BEGIN)
            return true;
        trace = registry_add(store, entry->begin);
    }
    const bool ok = trace_replay(trace, entry, error);
    registry_release(store, trace);
    return ok;
}

static bool end_open_traces(struct store *store, struct error *error)
{
    struct id_list open = {0};
    bool ok = catalog_find_open(store->catalog, &open, error);
    MAP_EACH (trace, store->live)
        ARRAY_PUSH(open.ids, (*trace)->id);
    for (size_t i = 0; ok && i < open.ids.count; i++) {
        struct trace *trace = registry_acquire(store, open.ids.items[i], error);
        uint64_t ticket = 0;
        ok = trace && (trace->is_deleted || trace->stored->state != TRACE_STATE__TRACE_OPEN ||
                       trace_end(trace,
                                 trace->has_gap ? "a part of the journal was torn or damaged"
                                                : "the server stopped during the upload",
                                 &ticket, error));
        if (trace)
            registry_release(store, trace);
    }
    ARRAY_FREE(open.ids);
    return ok;
}

bool store_recover(struct store *store, struct error *error)
{
    /* A process that was killed may have renamed or removed files without syncing their folder,
     * and all that follows relies on what it finds. */
    struct disk *disk = store->options.disk;
    if (!disk->sync_folder(disk, PACK_FOLDER, error) ||
        !disk->sync_folder(disk, JOURNAL_FOLDER, error) || !recover_packs(store, error))
        return false;
    struct replayer replayer = {{replay_entry}, store};
    store->journal = journal_open(disk, &replayer.reader, error);
    if (!store->journal || !end_open_traces(store, error))
        return false;
    /* On a full disk the server must still start, to serve reads and deletes. */
    if (!store_checkpoint(store, error))
        store_report(store, error);
    return true;
}
