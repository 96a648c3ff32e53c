/* Starting up: the catalog catches up with the packs, the journal is replayed over them, and
 * uploads that were cut off by the stop are ended. */
#include "storage/node/node.h"
#include "storage/write/trace.h"

/* Returns through `applied` how many of the files the catalog has. It may lag after a power cut; if
 * it is anything but a prefix of the files, it starts again. */
static bool check_catalog(struct catalog *catalog, const struct pack_files *packs, size_t *applied,
                          struct error *error)
{
    struct pack_usages known = {0};
    const bool is_readable = catalog_pack_usage(catalog, 0, &known, error);
    bool is_prefix = is_readable && known.packs.count <= packs->files.count;
    for (size_t i = 0; is_prefix && i < known.packs.count; i++)
        is_prefix = known.packs.items[i].number == packs->files.items[i].number &&
                    known.packs.items[i].size == packs->files.items[i].entry.size;
    *applied = is_prefix ? known.packs.count : 0;
    ARRAY_FREE(known.packs);
    if (!is_readable && error->code != ERROR_DAMAGED)
        return false;
    return is_prefix || catalog_clear(catalog, error);
}

bool catalog_apply_file(struct catalog *catalog, const struct store_options *options,
                        const struct pack_file *file, struct error *error)
{
    Manifest *manifest = pack_read_manifest(options->disk, &file->entry, error);
    if (!manifest && error->code != ERROR_DAMAGED)
        return false;
    if (!manifest)
        options->host->report(options->host, error);
    const bool ok = catalog_apply(catalog, file->number, file->entry.size, manifest, error);
    MESSAGE_FREE(manifest);
    return ok;
}

bool catalog_catch_up(struct catalog *catalog, const struct store_options *options,
                      const struct pack_files *packs, struct error *error)
{
    if (packs->files.count > 0 && ARRAY_LAST(packs->files).number >= FIRST_SHARED_PACK)
        return FAIL(error, ERROR_CONFLICT,
                    "the data directory is a node's, and its traces are in the bucket that "
                    "packs/node names");
    size_t applied = 0;
    bool ok = check_catalog(catalog, packs, &applied, error);
    for (size_t i = applied; ok && i < packs->files.count; i++)
        ok = catalog_apply_file(catalog, options, &packs->files.items[i], error);
    return ok;
}

/* A process that was killed may have renamed or removed packs without syncing their folder, and all
 * that follows relies on what it finds. */
static bool recover_packs(struct store *store, struct error *error)
{
    struct disk *disk = store->options.disk;
    struct pack_files packs = {0};
    const bool ok = disk->remove(disk, UNFINISHED_PACK, error) &&
                    disk->sync_folder(disk, PACK_FOLDER, error) && pack_list(disk, &packs, error) &&
                    catalog_catch_up(store->catalog, &store->options, &packs, error);
    ARRAY_EACH (file, packs.files) {
        store->pack_bytes += file->entry.size;
        store->view = file->number;
    }
    store->next_pack = store->view + 1;
    ARRAY_FREE(packs.files);
    return ok;
}

struct sighting {
    struct branch_id id;
    uint64_t revision; /* the highest in the journal, applied or not */
};

struct replayer {
    struct journal_reader reader;
    struct store *store;
    MAP(struct sighting) sightings;
};

static void note_sighting(struct replayer *replayer, struct branch_id id, uint64_t revision)
{
    struct sighting *sighting = MAP_AT(replayer->sightings, key_of_branch(id));
    *sighting = (struct sighting){id, MAX(sighting->revision, revision)};
}

/* Makes the trace that an entry begins, unless it has been deleted. If another trace has the key,
 * either this one is deleted further on, or a torn write lost the other's delete, and then neither
 * entry was acknowledged. */
static bool replay_begin(struct store *store, const JournalEntry *entry, struct trace **trace,
                         struct error *error)
{
    bool is_deleted = false;
    bool is_new = false;
    if (entry->change_case != JOURNAL_ENTRY__CHANGE_BEGIN || !stored_trace_is_whole(entry->begin) ||
        !bytes_equal(message_bytes(entry->id), message_bytes(entry->begin->id)) ||
        entry->branch != entry->begin->branch || !store_owns(store, entry->begin))
        return true;
    if (!catalog_is_deleted(store->catalog, trace_id_of(entry->id), &is_deleted, error))
        return false;
    struct trace *holder = is_deleted ? NULL : registry_begin(store, entry->begin, &is_new, error);
    if (is_new) {
        pthread_mutex_unlock(&holder->lock);
        *trace = holder;
    } else if (holder) {
        registry_release(store, holder);
    }
    return is_deleted || holder;
}

static bool replay_entry(struct journal_reader *reader, const JournalEntry *entry,
                         struct error *error)
{
    struct replayer *replayer = CONTAINER_OF(reader, struct replayer, reader);
    struct store *store = replayer->store;
    const struct branch_id id = {trace_id_of(entry->id), entry->branch};
    struct trace *trace = registry_acquire(store, id, error);
    if (!trace)
        if (error->code != ERROR_NOT_FOUND || !replay_begin(store, entry, &trace, error))
            return false;
    if (!trace)
        return true;
    note_sighting(replayer, id, entry->revision);
    const bool ok = trace_replay(trace, entry, error);
    registry_release(store, trace);
    return ok;
}

/* Entries beyond a gap keep their revisions for good. If new changes took those before them, a
 * later replay would find that they follow on. */
static bool settle(struct trace *trace, uint64_t last_revision, struct error *error)
{
    const bool has_gap = trace->stored->revision < last_revision;
    uint64_t ticket = 0;
    if (has_gap) {
        trace->stored->revision = last_revision;
        trace->is_dirty = true;
    }
    return trace->is_deleted || trace->stored->state != TRACE_STATE__TRACE_OPEN ||
           trace_end(trace,
                     has_gap ? "a part of the journal was torn or damaged"
                             : "the server stopped during the upload",
                     &ticket, error);
}

static bool settle_traces(struct replayer *replayer, struct error *error)
{
    struct store *store = replayer->store;
    struct branch_list open = {0};
    bool ok = catalog_find_open(store->catalog, store->node_id, &open, error);
    ARRAY_EACH (id, open.ids)
        note_sighting(replayer, *id, 0);
    ARRAY_FREE(open.ids);
    MAP_EACH (sighting, replayer->sightings) {
        struct trace *trace = ok ? registry_acquire(store, sighting->id, error) : NULL;
        ok = trace ? settle(trace, sighting->revision, error) : error->code == ERROR_NOT_FOUND;
        if (trace)
            registry_release(store, trace);
    }
    return ok;
}

bool store_recover(struct store *store, struct error *error)
{
    if (!(store->node ? node_recover(store->node, error) : recover_packs(store, error)))
        return false;
    struct replayer replayer = {.reader = {.apply = replay_entry}, .store = store};
    store->journal = journal_open(store->options.disk, &replayer.reader, error);
    const bool ok = store->journal && settle_traces(&replayer, error);
    MAP_FREE(replayer.sightings);
    /* On a full disk the server must still start, to serve reads and deletes. */
    if (ok && !store_checkpoint(store, error))
        store_report(store, error);
    return ok;
}
