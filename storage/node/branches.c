/* Resuming an upload that another node began.
 *
 * Only its own node ever adds to a branch of a trace. To go on with an upload, a node forks a
 * branch of its own from the longest in the bucket: it shares that one's blocks so far, and starts
 * with its parser state. All branches hold a start of the same stream, so readers take the longest,
 * and no acknowledged byte is lost or doubled whichever nodes come back with whatever they had.
 *
 * A parent must never gather blocks from both sides of a fork into one. So each side uploads before
 * it looks: a parent gathers only what was in the bucket before it last followed the logs, and a
 * fork is used only if, following after it was uploaded, we find the parent no longer than it was.
 */
#include "storage/node/state.h"
#include "storage/write/trace.h"

#include <inttypes.h>
#include <openssl/sha.h>

uint64_t node_confirmed_pack(const struct node *node)
{
    return node->confirmed_pack;
}

/* Between several branches, what ours have taken since their last pack may decide. */
static bool list_branches(struct node *node, struct trace_id id, struct branch_infos *all,
                          struct error *error)
{
    struct store *store = node->store;
    if (!catalog_list_branches(store->catalog, id, all, error))
        return false;
    bool has_ours = false;
    ARRAY_EACH (branch, all->branches)
        has_ours |= branch->node == node->id;
    if (all->branches.count == 1 || !has_ours)
        return true;
    registry_preview(store);
    all->branches.count = 0;
    return catalog_list_branches(store->catalog, id, all, error);
}

static const struct branch_info *current_of(const struct branch_infos *all)
{
    ARRAY_EACH (branch, all->branches)
        if (branch->is_current)
            return branch;
    return NULL;
}

struct trace *node_acquire(struct node *node, struct trace_id id, struct error *error)
{
    struct branch_infos all = {0};
    struct trace *trace = NULL;
    if (list_branches(node, id, &all, error)) {
        const struct branch_info *current = current_of(&all);
        if (current)
            trace = registry_acquire(node->store, current->id, error);
        else
            error_set(error, ERROR_NOT_FOUND, "there is no trace %s", trace_id_format(id).text);
    }
    ARRAY_FREE(all.branches);
    return trace;
}

static bool is_sound_fork(const struct branch_infos *all, const struct branch_info *fork)
{
    ARRAY_EACH (parent, all->branches)
        if (parent->id.number == fork->parent && parent->block_count == fork->first_block)
            return true;
    return fork->first_block == 0;
}

/* The branch that a hello should attach to, or NULL if we have to fork first. */
static const struct branch_info *choose(const struct node *node, const struct branch_infos *all)
{
    const struct branch_info *current = current_of(all);
    if (!current || current->node == node->id || !current->can_resume)
        return current;
    ARRAY_EACH (branch, all->branches)
        if (branch->node == node->id && branch->can_resume && branch->bytes == current->bytes &&
            (branch->is_used || is_sound_fork(all, branch)))
            return branch;
    return NULL;
}

static bool find_by_key(struct node *node, struct bytes key, struct branch_infos *all,
                        struct error *error)
{
    struct id_list found = {0};
    const bool ok = key.size == 0 ||
                    (catalog_find_key(node->store->catalog, key, &found, error) &&
                     (found.ids.count == 0 || list_branches(node, found.ids.items[0], all, error)));
    ARRAY_FREE(found.ids);
    return ok;
}

static bool add_fork(const struct node *node, struct branch_id parent, Manifest *manifest,
                     struct error *error)
{
    StoredTrace *fork = NULL;
    struct buffer progress = {0};
    const bool ok = catalog_read(node->store->catalog, parent, &fork, &progress, NULL, error);
    if (fork) {
        fork->parent = fork->branch;
        fork->first_block = fork->block_count;
        fork->branch = branch_random();
        fork->node = node->id;
        fork->revision = 0;
        fork->is_abandoned = false;
        fork->state = TRACE_STATE__TRACE_PARTIAL;
        manifest_add_trace(manifest, fork, buffer_bytes(&progress));
    }
    buffer_free(&progress);
    return ok;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct upload_key));
}

bool node_take_over(struct node *node, const struct upload_keys *wanted, bool *did_publish,
                    struct error *error)
{
    Manifest *manifest = MESSAGE_NEW(Manifest, manifest);
    bool ok = true;
    ARRAY_SORT(wanted->keys, compare_keys);
    ARRAY_EACH (key, wanted->keys) {
        if (!ok || (key > wanted->keys.items && compare_keys(key - 1, key) == 0))
            continue;
        struct branch_infos all = {0};
        const struct bytes bytes = {key->bytes, sizeof key->bytes};
        ok = find_by_key(node, bytes, &all, error);
        const struct branch_info *current = current_of(&all);
        if (ok && current && !choose(node, &all))
            ok = add_fork(node, current->id, manifest, error);
        ARRAY_FREE(all.branches);
    }
    *did_publish = ok && manifest->n_traces > 0;
    if (*did_publish)
        return node_publish(node, manifest, error);
    MESSAGE_FREE(manifest);
    return ok;
}

/* Nodes that take the same key without knowing of each other must come to the same id. Each delete
 * uses one up, so that the same file can be sent again. */
static bool derive_id(const struct node *node, StoredTrace *fresh, bool *was_deleted,
                      struct error *error)
{
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256(fresh->key.data, fresh->key.len, hash);
    for (;; *was_deleted = true) {
        bool is_deleted = false;
        memcpy(fresh->id.data, hash, TRACE_ID_BYTES);
        if (!catalog_is_deleted(node->store->catalog, trace_id_of(fresh->id), &is_deleted, error))
            return false;
        if (!is_deleted)
            return true;
        SHA256(fresh->id.data, fresh->id.len, hash);
    }
}

static bool is_behind(uint64_t bytes, uint64_t least_offset, struct error *error)
{
    if (bytes < least_offset)
        error_set(error, ERROR_UNAVAILABLE,
                  "the bucket has %" PRIu64
                  " bytes of this upload, and the node that took it up to "
                  "byte %" PRIu64 " has yet to add the rest",
                  bytes, least_offset);
    return bytes < least_offset;
}

/* The preview lets the next request find the trace by its id or its key. */
static struct trace *begin_root(struct node *node, StoredTrace *fresh, uint64_t least_offset,
                                bool *is_new, struct error *error)
{
    bool was_deleted = false;
    if (fresh->key.len > 0 && !derive_id(node, fresh, &was_deleted, error))
        return NULL;
    if (is_behind(0, least_offset, error)) {
        if (was_deleted)
            error_set(error, ERROR_NOT_FOUND, "the trace was deleted during its upload");
        return NULL;
    }
    fresh->node = node->id;
    fresh->branch = branch_random();
    struct trace_list listed = {.traces = {&fresh, 1, 1}};
    const struct id_list none = {0};
    return catalog_preview(node->store->catalog, &listed, &none, error)
               ? registry_begin(node->store, fresh, is_new, error)
               : NULL;
}

static struct trace *resume(struct node *node, const struct branch_infos *all,
                            uint64_t least_offset, struct error *error)
{
    const struct branch_info *chosen = choose(node, all);
    if (!chosen || (!chosen->is_used && chosen->pack > node->confirmed_pack)) {
        error_set(error, ERROR_UNAVAILABLE, "this node cannot take the upload over from another %s",
                  node->is_failing ? "while the bucket is out of reach" : "yet");
        return NULL;
    }
    struct trace *trace = registry_acquire(node->store, chosen->id, error);
    if (!trace)
        return NULL;
    pthread_mutex_lock(&trace->lock);
    const bool is_short =
        chosen->can_resume && is_behind(trace->stored->bytes_received, least_offset, error);
    pthread_mutex_unlock(&trace->lock);
    if (is_short)
        registry_release(node->store, trace);
    return is_short ? NULL : trace;
}

struct trace *node_begin(struct node *node, StoredTrace *fresh, uint64_t least_offset, bool *is_new,
                         struct error *error)
{
    struct branch_infos all = {0};
    struct trace *trace = NULL;
    pthread_mutex_lock(&node->beginning);
    if (find_by_key(node, message_bytes(fresh->key), &all, error)) {
        const struct branch_info *current = current_of(&all);
        ARRAY_EACH (branch, all.branches)
            fresh->epoch = MAX(fresh->epoch, branch->epoch + 1);
        trace = all.branches.count == 0 || (current && current->is_void)
                    ? begin_root(node, fresh, least_offset, is_new, error)
                    : resume(node, &all, least_offset, error);
    }
    pthread_mutex_unlock(&node->beginning);
    ARRAY_FREE(all.branches);
    return trace;
}
