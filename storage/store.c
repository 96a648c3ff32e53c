#include "storage/store.h"

#include "storage/find/digests.h"
#include "storage/node/node.h"
#include "storage/tail/hub.h"
#include "storage/write/labels.h"
#include "storage/write/trace.h"

/* Uploads pause when the disk is this far behind them. */
#define QUEUED_JOURNAL_BYTES (16 * MIB)

static void store_free(struct store *store)
{
    hub_stop(hub_of(store));
    MAP_EACH (trace, store->live)
        trace_free(*trace);
    hub_free(hub_of(store));
    MAP_FREE(store->live);
    MAP_FREE(store->by_key);
    MAP_FREE(store->dead_since);
    ARRAY_FREE(store->ungathered.ids);
    digests_free(store->digests);
    journal_free(store->journal);
    catalog_close(store->catalog);
    node_free(store->node);
    background_free(store);
    pthread_mutex_destroy(&store->lock);
    pthread_mutex_destroy(&store->pin_lock);
    pthread_mutex_destroy(&store->listing);
    pthread_mutex_destroy(&store->upkeep);
    free(store);
}

static struct store *open_with(const struct store_options *options, const char *catalog_path,
                               struct error *error)
{
    struct store *store = NEW(struct store);
    store->options = *options;
    store->digests = digests_new(store);
    store->observer = &hub_new(store)->observer;
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->pin_lock, NULL);
    pthread_mutex_init(&store->listing, NULL);
    pthread_mutex_init(&store->upkeep, NULL);
    list_init(&store->pins);
    background_init(store);
    space_keep_ballast(store, false);
    if (!options->node.s3 || node_open(store, error))
        store->catalog = catalog_open(catalog_path, store->node_id, error);
    if (store->catalog && store_recover(store, error))
        return store;
    store_free(store);
    return NULL;
}

/* With no room for the catalog's file, one in memory serves until the next start. */
struct store *store_open(const struct store_options *options, struct error *error)
{
    struct store *store = open_with(options, options->catalog_path, error);
    if (store || error->code != ERROR_DISK ||
        options->disk->free_bytes(options->disk) >= options->reserve_bytes)
        return store;
    error_prefix(error, "keeping the catalog in memory");
    options->host->report(options->host, error);
    return open_with(options, ":memory:", error);
}

bool store_close(struct store *store, struct error *error)
{
    background_stop(store);
    space_keep_ballast(store, false);
    const bool is_saved = store_checkpoint(store, error);
    bool ok = is_saved;
    if (!ok) { /* as on a full disk; the journal serves as well, but is slower to start from */
        store->options.host->report(store->options.host, error);
        ok = journal_commit(store->journal, error);
    }
    if (ok && store->node && !(node_ship_all(store->node, error) && is_saved))
        ok = FAIL_WITHIN(error, "the data directory holds what the bucket lacks, so keep it");
    store_free(store);
    return ok;
}

bool store_commit(struct store *store, struct error *error)
{
    const bool ok = journal_commit(store->journal, error);
    space_measure(store);
    store->is_commit_failing = !ok;
    store->options.host->progressed(store->options.host);
    return ok || FAIL_WITHIN(error, "uploads are paused");
}

uint64_t store_durable(const struct store *store)
{
    return journal_durable(store->journal);
}

enum store_pressure store_pressure(const struct store *store)
{
    const size_t queued = journal_queued_bytes(store->journal);
    if (queued + journal_written_bytes(store->journal) >= store->journal_room)
        return PRESSURE_DISK;
    if (store->is_commit_failing || store->is_checkpoint_failing)
        return PRESSURE_FAULT;
    return queued >= QUEUED_JOURNAL_BYTES || checkpoint_is_overdue(store) ? PRESSURE_MEMORY
                                                                          : PRESSURE_NONE;
}

bool store_list(struct store *store, const struct selection *selection, struct list_cursor from,
                size_t limit, struct trace_list *list, struct error *error)
{
    registry_preview(store);
    return catalog_list(store->catalog, selection, from, limit, list, error);
}

bool store_is_writable(const struct store *store, struct error *error)
{
    return store->is_recovered ||
           FAIL(error, ERROR_UNAVAILABLE, "the server cannot write to its disk yet");
}

struct trace *store_lock_trace(struct store *store, struct trace_id id, struct error *error)
{
    const struct branch_id only = {id, 0};
    struct trace *trace =
        store->node ? node_acquire(store->node, id, error) : registry_acquire(store, only, error);
    if (!trace)
        return NULL;
    pthread_mutex_lock(&trace->lock);
    if (!trace->is_deleted && !trace_is_void(trace))
        return trace;
    store_unlock_trace(store, trace);
    error_set(error, ERROR_NOT_FOUND, "there is no trace %s", trace_id_format(id).text);
    return NULL;
}

void store_unlock_trace(struct store *store, struct trace *trace)
{
    pthread_mutex_unlock(&trace->lock);
    registry_release(store, trace);
}

StoredTrace *store_describe(struct store *store, struct trace_id id, struct error *error)
{
    struct trace *trace = store_lock_trace(store, id, error);
    if (!trace)
        return NULL;
    StoredTrace *stored = MESSAGE_COPY(StoredTrace, trace->stored);
    store_unlock_trace(store, trace);
    return stored;
}

bool settings_change(TraceSettings *settings, const struct trace_edit *edit, struct error *error)
{
    if (edit->wall_offset != EDIT_LEAVE) {
        settings->has_wall_offset = edit->wall_offset == EDIT_SET;
        settings->wall_offset_ns = settings->has_wall_offset ? edit->wall_offset_ns : 0;
    }
    if (edit->keep != EDIT_LEAVE)
        settings->keep = edit->keep == EDIT_SET;
    return labels_change(settings, edit->labels, edit->label_count, error);
}

bool store_edit(struct store *store, struct trace_id id, const struct trace_edit *edit,
                uint64_t *ticket, struct error *error)
{
    if (store->node)
        return node_edit(store->node, id, edit, error);
    struct trace *trace =
        store_is_writable(store, error) ? store_lock_trace(store, id, error) : NULL;
    if (!trace)
        return false;
    TraceSettings *settings = MESSAGE_COPY(TraceSettings, trace->stored->settings);
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_SETTINGS;
    entry.settings = settings;
    const bool ok = settings_change(settings, edit, error) &&
                    trace_change(trace, &entry, (struct bytes){0}, ticket, error);
    store_unlock_trace(store, trace);
    MESSAGE_FREE(settings);
    return ok;
}

bool store_delete(struct store *store, struct trace_id id, uint64_t *ticket, struct error *error)
{
    struct trace *trace = store_lock_trace(store, id, error);
    if (!trace)
        return false;
    const bool ok = store->node || trace_delete(trace, ticket, error);
    store_unlock_trace(store, trace);
    const struct id_list one = {{&id, 1, 1}};
    return store->node ? node_delete(store->node, &one, error) : ok;
}
