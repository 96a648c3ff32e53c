/* A checkpoint:
 *
 * 1. Closes the journal's segment. Whatever is in the closed ones has been applied to a trace.
 * 2. Seals each changed trace and takes its state, while uploads go on.
 * 3. Writes all of that as one pack, and applies its manifest to the catalog.
 * 4. Removes the closed segments.
 *
 * After a crash or a failure at any step, the journal still holds what no pack does, and revisions
 * tell replay which entries a pack has covered. */
#include "storage/node/node.h"
#include "storage/write/trace.h"

struct capture {
    struct trace *trace;
    uint64_t changes;
    size_t blocks;
};

struct captures {
    ARRAY(struct capture) traces;
};

void store_start_pack(struct store *store, struct pack_writer *writer)
{
    pack_writer_init(writer, store->options.disk,
                     store->next_pack != 0 ? store->next_pack : node_next_pack(store->node));
}

/* The manifest overwrites previews, so traces that have changed since are previewed again. */
bool store_apply_pack(struct store *store, uint64_t pack, uint64_t size, const Manifest *manifest,
                      struct error *error)
{
    pthread_mutex_lock(&store->listing);
    const bool ok = catalog_apply(store->catalog, pack, size, manifest, error);
    bool has_ours = false;
    for (size_t i = 0; manifest && !has_ours && i < manifest->n_traces; i++)
        has_ours = store_owns(store, manifest->traces[i]->trace);
    pthread_mutex_lock(&store->lock);
    MAP_EACH (trace, store->live)
        if (has_ours && (*trace)->is_dirty)
            (*trace)->is_unlisted = true;
    pthread_mutex_unlock(&store->lock);
    pthread_mutex_unlock(&store->listing);
    if (ok && manifest && store->node)
        node_tell_live_traces(store->node, manifest);
    return ok;
}

/* A pack whose publishing failed may exist without the catalog knowing. The next takes its number
 * and so replaces it, and until then it is as good a successor as any. */
bool store_publish_pack(struct store *store, struct pack_writer *writer, struct error *error)
{
    if (store->node)
        writer->manifest->view_ns = (int64_t)pins_oldest_view(store);
    if (!pack_publish(writer, error) ||
        !store_apply_pack(store, writer->number, writer->size, writer->manifest, error)) {
        struct error ignored;
        writer->disk->remove(writer->disk, pack_name(writer->number).text, &ignored);
        store->next_pack = writer->number;
        return false;
    }
    if (store->node) {
        store->next_pack = 0;
        node_note_pack(store->node, writer->number, writer->size);
    } else {
        store->next_pack++;
        store->pack_bytes += writer->size;
        pins_note_view(store, writer->number);
    }
    return true;
}

static bool capture_trace(struct trace *trace, struct pack_writer *writer,
                          struct captures *captures, struct error *error)
{
    struct block_list blocks = {0};
    bool ok = true;
    pthread_mutex_lock(&trace->lock);
    if (trace->is_deleted) {
        manifest_add_tombstone(writer->manifest, trace_id_bytes(&trace->id));
    } else {
        ManifestTrace *entry = trace_save(trace, error);
        ok = entry != NULL;
        if (ok)
            MESSAGE_APPEND(writer->manifest, traces, entry);
        ARRAY_EACH (block, trace->pending.blocks)
            ARRAY_PUSH(blocks.blocks, block_share(block));
    }
    ARRAY_PUSH(captures->traces, (struct capture){trace, trace->changes, blocks.blocks.count});
    pthread_mutex_unlock(&trace->lock);
    ARRAY_EACH (block, blocks.blocks)
        ok = ok && pack_add_block(writer, branch_of(trace->stored), block, error);
    block_list_free(&blocks);
    return ok;
}

/* A quiet trace gives up its parser until it is needed. Checkpoints can follow each other closely,
 * so being unchanged since the last is not enough. */
static void page_out_if_quiet(struct store *store, struct trace *trace)
{
    pthread_mutex_lock(&trace->lock);
    if (store_now(store) - trace->stored->received_ns >= store->options.checkpoint_ns / 2 ||
        store->state_bytes > STATE_SHARE(store))
        trace_page_out(trace);
    pthread_mutex_unlock(&trace->lock);
}

static bool save_traces(struct store *store, const struct trace_set *live, struct error *error)
{
    struct pack_writer writer;
    struct captures captures = {0};
    bool ok = true;
    store_start_pack(store, &writer);
    ARRAY_EACH (each, live->traces) {
        struct trace *trace = *each;
        if (trace->is_dirty)
            ok = ok && capture_trace(trace, &writer, &captures, error);
        else
            page_out_if_quiet(store, trace);
    }
    ok = ok && (captures.traces.count == 0 || store_publish_pack(store, &writer, error));
    for (size_t i = 0; ok && i < captures.traces.count; i++) {
        const struct capture *capture = &captures.traces.items[i];
        pthread_mutex_lock(&capture->trace->lock);
        trace_saved(capture->trace, capture->blocks, capture->changes);
        if (store->state_bytes > STATE_SHARE(store))
            trace_page_out(capture->trace);
        pthread_mutex_unlock(&capture->trace->lock);
    }
    pack_writer_free(&writer);
    ARRAY_FREE(captures.traces);
    return ok;
}

bool store_checkpoint(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->upkeep);
    const uint64_t ticket = store_durable(store);
    const size_t segments = journal_rotate(store->journal);
    struct trace_set live = registry_acquire_all(store);
    const bool is_saved = save_traces(store, &live, error);
    registry_release_all(store, &live);
    if (is_saved && store->node)
        node_note_checkpoint(store->node, ticket);
    const bool ok = is_saved && journal_cut(store->journal, segments, error);
    if (ok)
        store->is_recovered = true;
    space_measure(store);
    store->is_checkpoint_failing = !ok;
    pthread_mutex_unlock(&store->upkeep);
    store->options.host->progressed(store->options.host);
    return ok || FAIL_WITHIN(error, "checkpoint");
}

bool store_save_deletes(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->upkeep);
    struct trace_set live = registry_acquire_all(store);
    struct trace_set deleted = {0};
    ARRAY_EACH (trace, live.traces)
        if ((*trace)->is_deleted)
            ARRAY_PUSH(deleted.traces, *trace);
    const bool ok = save_traces(store, &deleted, error);
    ARRAY_FREE(deleted.traces);
    registry_release_all(store, &live);
    pthread_mutex_unlock(&store->upkeep);
    return ok;
}
