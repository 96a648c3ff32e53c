/* Edits and deletes, which any node may make to any trace. Each is a marker in a small pack of that
 * node's own log. A delete beats everything, and of two edits the later stands. */
#include "storage/node/state.h"
#include "storage/write/trace.h"

bool node_publish(struct node *node, Manifest *manifest, struct error *error)
{
    struct store *store = node->store;
    struct pack_writer writer;
    pthread_mutex_lock(&store->upkeep);
    store_start_pack(store, &writer);
    MESSAGE_FREE(writer.manifest);
    writer.manifest = manifest;
    const bool ok = store_publish_pack(store, &writer, error);
    pack_writer_free(&writer);
    pthread_mutex_unlock(&store->upkeep);
    return ok;
}

static bool mark_edit(struct store *store, struct trace_id id, const struct trace_edit *edit,
                      struct pack_writer *writer, struct error *error)
{
    struct trace *trace = store_lock_trace(store, id, error);
    if (!trace)
        return false;
    EditMarker *marker = MESSAGE_NEW(EditMarker, edit_marker);
    MESSAGE_APPEND(writer->manifest, edits, marker);
    message_set_bytes(&marker->trace_id, trace_id_bytes(&id));
    marker->settings = MESSAGE_COPY(TraceSettings, trace->stored->settings);
    marker->settings->version = MAX(writer->number, marker->settings->version + 1);
    store_unlock_trace(store, trace);
    return settings_change(marker->settings, edit, error);
}

/* The upkeep lock also keeps two edits on this node from starting with the same settings. */
bool node_edit(struct node *node, struct trace_id id, const struct trace_edit *edit,
               struct error *error)
{
    struct store *store = node->store;
    struct pack_writer writer;
    pthread_mutex_lock(&store->upkeep);
    store_start_pack(store, &writer);
    const bool ok =
        mark_edit(store, id, edit, &writer, error) && store_publish_pack(store, &writer, error);
    pack_writer_free(&writer);
    pthread_mutex_unlock(&store->upkeep);
    if (ok)
        node_await(node, &node->shipped_pack, writer.number);
    return ok;
}

bool node_delete(struct node *node, const struct id_list *traces, struct error *error)
{
    Manifest *manifest = MESSAGE_NEW(Manifest, manifest);
    ARRAY_EACH (id, traces->ids)
        manifest_add_tombstone(manifest, trace_id_bytes(id));
    if (!node_publish(node, manifest, error))
        return false;
    node_await(node, &node->shipped_pack, node_newest_pack(node));
    return true;
}

/* What one manifest says of one trace. */
struct news {
    bool is_deleted;
    TraceSettings *settings; /* or NULL */
    uint64_t epoch;          /* of an upload to another node, or 0 */
};

/* None of these changes can fail but the end of an upload, which is then left to its sender. */
static void tell(struct trace *trace, const struct news *news)
{
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    const struct bytes no_data = {0};
    struct error ignored;
    uint64_t ticket = 0;
    if (news->is_deleted) {
        trace_delete(trace, &ticket, &ignored);
        return;
    }
    if (news->settings && news->settings->version > trace->stored->settings->version) {
        entry.change_case = JOURNAL_ENTRY__CHANGE_SETTINGS;
        entry.settings = news->settings;
        trace_change(trace, &entry, no_data, &ticket, &ignored);
    }
    if (news->epoch > trace->stored->epoch && trace->stored->state == TRACE_STATE__TRACE_OPEN &&
        trace_end(trace, "the upload went on at another node", &ticket, &ignored))
        trace->shut_out_epoch = trace->stored->epoch;
}

void node_tell_live_traces(struct node *node, const Manifest *manifest)
{
    MAP(struct news) all = {0};
    for (size_t i = 0; i < manifest->n_deleted_ids; i++)
        MAP_AT(all, key_of_bytes(message_bytes(manifest->deleted_ids[i])))->is_deleted = true;
    for (size_t i = 0; i < manifest->n_edits; i++) {
        const EditMarker *edit = manifest->edits[i];
        MAP_AT(all, key_of_bytes(message_bytes(edit->trace_id)))->settings = edit->settings;
    }
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const StoredTrace *trace = manifest->traces[i]->trace;
        if (trace->node != 0 && trace->node != node->id && trace->revision > 0 &&
            trace->state != TRACE_STATE__TRACE_PARTIAL)
            MAP_AT(all, key_of_bytes(message_bytes(trace->id)))->epoch = trace->epoch;
    }
    struct trace_set live = {0};
    if (MAP_COUNT(all) > 0)
        live = registry_acquire_all(node->store);
    ARRAY_EACH (each, live.traces) {
        struct trace *trace = *each;
        const struct news *news = MAP_FIND(all, key_of_bytes(trace_id_bytes(&trace->id)));
        if (!news)
            continue;
        pthread_mutex_lock(&trace->lock);
        if (!trace->is_deleted)
            tell(trace, news);
        pthread_mutex_unlock(&trace->lock);
    }
    registry_release_all(node->store, &live);
    MAP_FREE(all);
}
