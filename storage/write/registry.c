/* The traces that are in memory. One leaves when nobody is using it and a pack has its state. */
#include "storage/write/trace.h"

static struct trace *insert(struct store *store, StoredTrace *stored)
{
    struct trace *trace = trace_new(store, stored);
    trace->references = 1;
    if (!store_owns(store, stored))
        return trace;
    *MAP_AT(store->live, key_of_branch(branch_of(trace->stored))) = trace;
    if (stored->key.len > 0)
        *MAP_AT(store->by_key, key_of_bytes(message_bytes(stored->key))) = trace;
    return trace;
}

static struct trace *acquire(struct store *store, struct branch_id id, struct error *error)
{
    struct trace **live = MAP_FIND(store->live, key_of_branch(id));
    if (live) {
        (*live)->references++;
        return *live;
    }
    StoredTrace *stored = NULL;
    if (catalog_read(store->catalog, id, &stored, NULL, NULL, error) && !stored)
        error_set(error, ERROR_NOT_FOUND, "there is no trace %s", trace_id_format(id.trace).text);
    return stored ? insert(store, stored) : NULL;
}

static void release(struct store *store, struct trace *trace)
{
    if (--trace->references > 0 || trace->is_dirty)
        return;
    const struct map_key key = key_of_bytes(message_bytes(trace->stored->key));
    struct trace *const *holder = MAP_FIND(store->by_key, key);
    if (holder && *holder == trace)
        MAP_REMOVE(store->by_key, key);
    if (store_owns(store, trace->stored))
        MAP_REMOVE(store->live, key_of_branch(branch_of(trace->stored)));
    trace_free(trace);
}

struct trace *registry_acquire(struct store *store, struct branch_id id, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    struct trace *trace = acquire(store, id, error);
    pthread_mutex_unlock(&store->lock);
    return trace;
}

/* A key is free again once its trace is deleted, so that the same file can be sent again. */
static bool find_by_key(struct store *store, struct bytes key, struct trace **found,
                        struct error *error)
{
    struct id_list holders = {0};
    struct trace *const *live = MAP_FIND(store->by_key, key_of_bytes(key));
    if (live)
        ARRAY_PUSH(holders.ids, (*live)->id);
    bool ok =
        (live && !(*live)->is_deleted) || catalog_find_key(store->catalog, key, &holders, error);
    for (size_t i = 0; ok && !*found && i < holders.ids.count; i++) {
        const struct branch_id id = {holders.ids.items[i], 0};
        struct trace *trace = acquire(store, id, error);
        ok = trace || error->code == ERROR_NOT_FOUND;
        if (trace && !trace->is_deleted)
            *found = trace;
        else if (trace)
            release(store, trace);
    }
    ARRAY_FREE(holders.ids);
    return ok;
}

struct trace *registry_begin(struct store *store, const StoredTrace *fresh, bool *is_new,
                             struct error *error)
{
    struct trace *trace = NULL;
    pthread_mutex_lock(&store->lock);
    const bool ok = fresh->key.len == 0 || store->node ||
                    find_by_key(store, message_bytes(fresh->key), &trace, error);
    *is_new = ok && !trace;
    if (*is_new) {
        trace = insert(store, MESSAGE_COPY(StoredTrace, fresh));
        pthread_mutex_lock(&trace->lock); /* before anyone else can journal a change to it */
    }
    pthread_mutex_unlock(&store->lock);
    return trace;
}

void registry_release(struct store *store, struct trace *trace)
{
    pthread_mutex_lock(&store->lock);
    release(store, trace);
    pthread_mutex_unlock(&store->lock);
}

struct trace_set registry_acquire_all(struct store *store)
{
    struct trace_set set = {0};
    pthread_mutex_lock(&store->lock);
    MAP_EACH (trace, store->live) {
        (*trace)->references++;
        ARRAY_PUSH(set.traces, *trace);
    }
    pthread_mutex_unlock(&store->lock);
    return set;
}

void registry_release_all(struct store *store, struct trace_set *set)
{
    pthread_mutex_lock(&store->lock);
    ARRAY_EACH (trace, set->traces)
        release(store, *trace);
    pthread_mutex_unlock(&store->lock);
    ARRAY_FREE(set->traces);
}

/* If the catalog cannot be written, as on a full disk, listings go on and lag behind. */
void registry_preview(struct store *store)
{
    struct trace_list changed = {0};
    struct id_list deleted = {0};
    pthread_mutex_lock(&store->listing);
    struct trace_set live = registry_acquire_all(store);
    ARRAY_EACH (each, live.traces) {
        struct trace *trace = *each;
        if (!atomic_exchange(&trace->is_unlisted, false))
            continue;
        pthread_mutex_lock(&trace->lock);
        if (trace->is_deleted)
            ARRAY_PUSH(deleted.ids, trace->id);
        else
            ARRAY_PUSH(changed.traces, MESSAGE_COPY(StoredTrace, trace->stored));
        pthread_mutex_unlock(&trace->lock);
    }
    struct error error;
    if (changed.traces.count + deleted.ids.count > 0 &&
        !catalog_preview(store->catalog, &changed, &deleted, &error)) {
        store_report(store, &error);
        ARRAY_EACH (trace, live.traces)
            (*trace)->is_unlisted = true;
    }
    registry_release_all(store, &live);
    pthread_mutex_unlock(&store->listing);
    trace_list_free(&changed);
    ARRAY_FREE(deleted.ids);
}
