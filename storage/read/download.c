/* Writes each trace's head in turn, and then merges their steps by time. One trace is the same with
 * nothing to merge. An exporter may then want some traces a second time. */
#include "storage/read/download.h"

#include "protocol/base/limit_hits.h"
#include "storage/read/allowance.h"
#include "storage/read/stock.h"

#define BYTES_PER_TURN (512 * KIB)
#define LEAST_STOCK_BYTES KIB
#define MOST_STOCK_BYTES (128 * KIB)
#define WORK_OF_OPENING (32 * KIB)

struct member {
    struct heap_node node;
    struct source *source; /* NULL before it opens, and after it ends */
    struct stock stock;
    int64_t shift_ns;
    struct export_part part; /* if there is an exporter */
};

struct download {
    struct store *store;
    struct download_options options;
    StoredTrace *subject;
    struct placements placements;
    bool is_merge;
    struct pftrace_merge merge;
    struct exporter *exporter; /* for the formats that have one, until it has finished */
    bool is_second_pass;
    struct snapshot *first; /* of a single trace, which was placed by it */

    struct workspace workspace;
    struct member *members;
    size_t prepared;
    bool is_begun;
    size_t stock_bytes; /* for each member; 0 while they step straight into the output */
    struct heap heap;
    struct allowance allowance;
};

static struct download *download_new(struct store *store, const struct download_options *options,
                                     struct error *error)
{
    if (options->is_compact && options->format != DOWNLOAD_JSON) {
        error_set(error, ERROR_BAD_REQUEST, "compact=1 needs format=json");
        return NULL;
    }
    struct allowance allowance;
    if (!allowance_open(&allowance, store, error))
        return NULL;
    struct download *download = NEW(struct download);
    download->store = store;
    download->options = *options;
    workspace_init(&download->workspace, READ_SHARE(store));
    download->allowance = allowance;
    return download;
}

static struct exporter *choose_exporter(const struct download *download)
{
    const TraceFacts *facts = download->subject->facts;
    struct export_options options = {.is_merge = download->is_merge,
                                     .is_compact = download->options.is_compact,
                                     .start_ns = download->is_merge ? download->placements.start_ns
                                                                    : facts->start_ns};
    options.end_ns = download->is_merge ? options.start_ns : facts->end_ns;
    if (!download->is_merge && facts->base_time_ns != 0) {
        options.base_offset_ns = saturating_sub(facts->base_time_ns, facts->shift_ns);
        options.was_shifted = facts->shift_ns != 0;
    }
    switch (download->options.format) {
    case DOWNLOAD_JSON:
        return json_exporter_new(&options);
    case DOWNLOAD_CSV:
        return csv_exporter_new(&options);
    case DOWNLOAD_SYSTRACE:
        return systrace_exporter_new(&options);
    default:
        return NULL;
    }
}

static struct download *finish_opening(struct download *download, bool ok)
{
    if (!ok) {
        download_close(download);
        return NULL;
    }
    download->members = memory_zeroed(download->placements.traces.count, sizeof *download->members);
    /* Every trace will have pages open, so the first ones must not take all the room. */
    download->workspace.width = download->placements.traces.count;
    download->exporter = choose_exporter(download);
    return download;
}

struct download *download_trace(struct store *store, struct trace_id id,
                                const struct download_options *options, struct error *error)
{
    struct download *download = download_new(store, options, error);
    if (!download)
        return NULL;
    download->first = snapshot_open(store, id, error);
    if (download->first)
        download->subject = MESSAGE_COPY(StoredTrace, download->first->trace);
    return finish_opening(download, download->first && place_trace(download->subject, options,
                                                                   &download->placements, error));
}

bool ids_exist(struct store *store, const struct selection *selection, struct error *error)
{
    ARRAY_EACH (id, selection->ids) {
        StoredTrace *trace = store_describe(store, *id, error);
        if (!trace)
            return false;
        MESSAGE_FREE(trace);
    }
    return true;
}

struct download *download_merge(struct store *store, const struct selection *selection,
                                const struct download_options *options, struct error *error)
{
    struct download *download = download_new(store, options, error);
    if (!download)
        return NULL;
    struct trace_list list = {0};
    const bool ok =
        store_list(store, selection, (struct list_cursor){0}, MAX_MERGED_TRACES, &list, error) &&
        (!list.has_more ||
         FAIL_AT(LIMIT_MERGED_TRACES, error, ERROR_LIMIT,
                 "max_merged_traces: more than %d traces match", MAX_MERGED_TRACES)) &&
        ids_exist(store, selection, error) &&
        (list.traces.count > 0 || FAIL(error, ERROR_NOT_FOUND, "no trace matches the selectors")) &&
        place_merge(&list, options, &download->placements, error);
    if (ok)
        download->subject = MESSAGE_COPY(StoredTrace, list.traces.items[0]);
    download->is_merge = true;
    download->merge.epoch_ns = MAX(download->placements.start_ns, 1);
    trace_list_free(&list);
    return finish_opening(download, ok);
}

const StoredTrace *download_subject(const struct download *download)
{
    return download->subject;
}

static bool end_member(struct member *member, struct buffer *out, struct error *error)
{
    struct source *source = member->source;
    member->source = NULL;
    buffer_free(&member->stock.pieces);
    member->stock.taken = 0;
    return source_close(source, out, error);
}

static bool peek(struct member *member)
{
    int64_t time = 0;
    if (!stock_peek(&member->stock, &time) && !source_peek(member->source, &time))
        return false;
    member->node.time = saturating_add(time, member->shift_ns);
    return true;
}

/* Each CPU's first ftrace bundle is carried. */
static bool may_have_kernel_events(const struct snapshot *snapshot)
{
    ARRAY_EACH (page, snapshot->pages.pages)
        if (page->stream == STREAM_BUNDLES && page->has_carried)
            return true;
    return false;
}

/* A trace that was deleted after the merge began is left out, unless a part of it was sent. */
static bool open_member(struct download *download, struct member *member, struct buffer *out,
                        struct error *error)
{
    const struct placement *placement = &download->placements.traces.items[download->prepared];
    struct snapshot *snapshot =
        download->first ? download->first : snapshot_open(download->store, placement->id, error);
    download->first = NULL;
    download->workspace.work += WORK_OF_OPENING;
    if (!snapshot) {
        download->prepared++;
        return error->code == ERROR_NOT_FOUND && !download->is_second_pass;
    }
    member->node.arrival = download->prepared;
    member->shift_ns = download->is_merge ? placement->wall_offset_ns : 0;
    member->part =
        (struct export_part){.exporter = download->exporter,
                             .index = (uint32_t)download->prepared,
                             .name = download->is_merge ? placement->name : snapshot->trace->source,
                             .shift_ns = member->shift_ns,
                             .may_have_kernel_events = may_have_kernel_events(snapshot),
                             .facts = snapshot->trace->facts};
    member->source = source_new(snapshot, placement, &download->options,
                                download->is_merge ? &download->merge : NULL, &member->part,
                                &download->workspace, out);
    return true;
}

static bool prepare_next(struct download *download, struct buffer *out, struct error *error)
{
    struct member *member = &download->members[download->prepared];
    if (!member->source && download->is_second_pass && !member->part.is_wanted_again) {
        download->prepared++;
        return true;
    }
    if (!member->source)
        return open_member(download, member, out, error);
    if (source_prepare(member->source, out))
        return true;
    download->prepared++;
    if (!peek(member))
        return end_member(member, out, error);
    heap_push(&download->heap, &member->node);
    return true;
}

/* An exporter may write its first event in another way than the rest, so that one is not stocked.
 */
static void step_straight(struct download *download, struct member *member, struct buffer *out)
{
    const size_t before = out->size;
    source_step(member->source, out);
    const size_t count = download->heap.nodes.count;
    if (count == 1 || out->size == before ||
        (download->exporter && download->exporter->format->needs_lockstep))
        return;
    const size_t share = SPEED_SHARE(download->store) / count;
    if (share >= LEAST_STOCK_BYTES)
        download->stock_bytes = MIN(share, MOST_STOCK_BYTES);
}

static bool merge_next(struct download *download, struct buffer *out, struct error *error)
{
    struct member *member = CONTAINER_OF(heap_top(&download->heap), struct member, node);
    int64_t time = 0;
    if (download->stock_bytes == 0)
        step_straight(download, member, out);
    else if (stock_peek(&member->stock, &time))
        stock_take(&member->stock, out);
    else
        stock_fill(&member->stock, member->source, download->stock_bytes);
    if (!peek(member)) {
        heap_pop(&download->heap);
        download->workspace.width--;
        return end_member(member, out, error);
    }
    if (download->heap.nodes.count > 1)
        heap_top_changed(&download->heap);
    return true;
}

static void end_pass(struct download *download, struct buffer *out)
{
    struct exporter *exporter = download->exporter;
    size_t wanted = 0;
    for (size_t i = 0; !download->is_second_pass && i < download->placements.traces.count; i++)
        wanted += download->members[i].part.is_wanted_again;
    if (wanted > 0) {
        exporter->format->begin_again(exporter, out);
        download->is_second_pass = true;
        download->prepared = 0;
        download->workspace.width = wanted;
        return;
    }
    if (exporter->format->finish)
        exporter->format->finish(exporter, out);
    exporter->format->free(exporter);
    download->exporter = NULL;
}

/* Ends the turn: nothing written after a failed read may be sent, and memory must be in bounds. */
static bool check_members(struct download *download, struct error *error)
{
    size_t memory = workspace_memory(&download->workspace);
    if (download->exporter)
        memory += download->exporter->format->memory(download->exporter);
    for (size_t i = 0; i < download->placements.traces.count; i++) {
        const struct member *member = &download->members[i];
        const struct source *source = member->source;
        if (source && source_failure(source)) {
            *error = *source_failure(source);
            return false;
        }
        if (source)
            memory += source_memory(source) + open_slices_memory(&member->part.slices) +
                      member->stock.pieces.capacity;
    }
    return allowance_use(&download->allowance, memory, "download", error);
}

bool download_read(struct download *download, struct buffer *out, bool *is_done,
                   struct error *error)
{
    const size_t count = download->placements.traces.count;
    const size_t size_limit = out->size + BYTES_PER_TURN;
    const uint64_t work_limit = download->workspace.work + WORK_PER_TURN;
    if (!download->is_begun && download->options.format == DOWNLOAD_PFTRACE)
        pftrace_begin_file(download->is_merge ? &download->merge : NULL, out);
    if (!download->is_begun && download->exporter)
        download->exporter->format->begin(download->exporter, out);
    download->is_begun = true;
    bool ok = true;
    while (ok && out->size < size_limit && download->workspace.work < work_limit) {
        if (download->prepared < count)
            ok = prepare_next(download, out, error);
        else if (heap_top(&download->heap))
            ok = merge_next(download, out, error);
        else if (download->exporter)
            end_pass(download, out);
        else
            break;
    }
    *is_done = download->prepared == count && !heap_top(&download->heap) && !download->exporter;
    return ok && check_members(download, error);
}

void download_close(struct download *download)
{
    if (!download)
        return;
    struct error ignored;
    for (size_t i = 0; download->members && i < download->placements.traces.count; i++)
        if (download->members[i].source)
            end_member(&download->members[i], NULL, &ignored);
    if (download->exporter)
        download->exporter->format->free(download->exporter);
    allowance_close(&download->allowance);
    snapshot_close(download->first);
    heap_free(&download->heap);
    free(download->members);
    buffer_free(&download->workspace.decoded);
    pftrace_merge_free(&download->merge);
    placements_free(&download->placements);
    MESSAGE_FREE(download->subject);
    free(download);
}
