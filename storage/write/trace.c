#include "storage/write/trace.h"

#include "protocol/base/compress.h"
#include "storage/find/digests.h"
#include "storage/write/labels.h"

#define TRACE_MEMORY_BYTES (2 * KIB)
#define WORTH_A_THREAD_BYTES MIB
#define BLOCK_MEMORY_BYTES ((size_t)256)

static void account(struct trace *trace)
{
    const size_t sealing = trace->sealers[0].memory + trace->sealers[1].memory;
    const size_t unsaved = trace->is_dirty ? TRACE_MEMORY_BYTES + trace->buffers.memory + sealing +
                                                 trace->pending_bytes
                                           : 0;
    const size_t state = trace->parser ? parser_memory(trace->parser) : 0;
    const size_t ends = trace->is_dirty && trace->stored->state != TRACE_STATE__TRACE_OPEN;
    trace->store->unsaved_ends += ends - trace->unsaved_ends;
    trace->store->unsaved_bytes += unsaved - trace->unsaved_bytes;
    trace->store->state_bytes += state - trace->state_bytes;
    trace->unsaved_bytes = unsaved;
    trace->state_bytes = state;
    trace->unsaved_ends = ends;
}

static void mark_changed(struct trace *trace)
{
    trace->changes++;
    trace->is_dirty = trace->is_unlisted = true;
    account(trace);
}

static void add_block(struct trace *trace, struct block block)
{
    block.first_number = block.last_number = trace->stored->block_count++;
    trace->stored->bytes_stored += block.size;
    trace->pending_bytes += block.size + BLOCK_MEMORY_BYTES;
    ARRAY_PUSH(trace->pending.blocks, block);
    mark_changed(trace);
}

/* Returns the next sealer, once it is idle. */
static struct sealer *take_sealer(struct trace *trace)
{
    struct sealer *sealer = &trace->sealers[trace->next_sealer];
    trace->next_sealer = (trace->next_sealer + 1) % COUNT_OF(trace->sealers);
    struct block block;
    if (sealer_collect(sealer, &block))
        add_block(trace, block);
    return sealer;
}

static void collect(struct trace *trace)
{
    for (size_t i = 0; i < COUNT_OF(trace->sealers); i++)
        take_sealer(trace);
}

/* The sealers' blocks are older, but they can finish while this one is made. */
static void seal(struct trace *trace)
{
    if (trace->buffers.size == 0) {
        collect(trace);
        return;
    }
    const struct block block =
        buffers_seal(&trace->buffers, trace->store->options.block_bytes, EFFORT_QUICK);
    collect(trace);
    add_block(trace, block);
}

static void seal_full(struct trace *trace)
{
    if (trace->buffers.size < WORTH_A_THREAD_BYTES) {
        seal(trace);
        return;
    }
    sealer_start(take_sealer(trace), &trace->buffers, trace->store->options.block_bytes);
}

static void add_record(struct record_sink *sink, const struct record *record)
{
    struct trace *trace = CONTAINER_OF(sink, struct trace, sink);
    if (trace->copier)
        trace->copier->add(trace->copier, record);
    if (record->kind != RECORD_TRACK_EVENT && labels_learn(trace->stored->settings, record))
        trace->observed_generation = 0;
    buffers_add(&trace->buffers, record);
    if (trace->buffers.size >= trace->store->options.block_bytes)
        seal_full(trace);
}

struct trace *trace_new(struct store *store, StoredTrace *stored)
{
    struct trace *trace = NEW(struct trace);
    trace->store = store;
    trace->id = trace_id_of(stored->id);
    trace->stored = stored;
    trace->sink.add = add_record;
    pthread_mutex_init(&trace->lock, NULL);
    return trace;
}

static void drop_parser(struct trace *trace)
{
    parser_free(trace->parser);
    trace->parser = NULL;
}

static void drop_contents(struct trace *trace)
{
    collect(trace);
    drop_parser(trace);
    buffers_free(&trace->buffers);
    block_list_free(&trace->pending);
    block_list_free(&trace->held);
    trace->pending_bytes = 0;
}

void trace_free(struct trace *trace)
{
    if (trace->copier)
        trace->store->observer->before_free(trace);
    drop_contents(trace);
    trace->is_dirty = false;
    account(trace);
    MESSAGE_FREE(trace->stored);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

static bool restore(struct trace *trace, struct bytes saved)
{
    TraceProgress *progress = trace_progress__unpack(NULL, saved.size, saved.data);
    const uint64_t size = trace->stored->bytes_received;
    if (progress && progress->hash_tail.len == size % PREFIX_HASH_STRIDE &&
        (saved.size > 0 || size == 0)) {
        trace->hash = (struct prefix_hash){.chain = progress->hash_chain};
        prefix_hash_add(&trace->hash, message_bytes(progress->hash_tail));
        trace->hash.size = size;
        trace->parser =
            parser_new(message_bytes(progress->parser), trace->stored->facts, &trace->sink);
    }
    MESSAGE_FREE(progress);
    return trace->parser != NULL;
}

static bool load_parser(struct trace *trace, struct error *error)
{
    if (trace->parser || !trace_can_resume(trace->stored))
        return true;
    struct buffer saved = {0};
    const bool is_new = trace->stored->facts->n_machine_ids == 0;
    const bool ok = (is_new || catalog_read(trace->store->catalog, branch_of(trace->stored), NULL,
                                            &saved, NULL, error)) &&
                    (restore(trace, buffer_bytes(&saved)) ||
                     FAIL(error, ERROR_DAMAGED, "the saved progress of the upload is damaged"));
    buffer_free(&saved);
    return ok;
}

/* A checkpoint may have put pending blocks in the catalog and not yet told the trace. */
static bool list_blocks(struct trace *trace, struct block_list *list, struct error *error)
{
    seal(trace);
    const bool is_all_pending = trace->pending.blocks.count == trace->stored->block_count;
    if (!is_all_pending &&
        !catalog_read(trace->store->catalog, branch_of(trace->stored), NULL, NULL, list, error))
        return false;
    ARRAY_EACH (block, trace->pending.blocks)
        if (list->blocks.count == 0 || block->first_number > ARRAY_LAST(list->blocks).last_number)
            ARRAY_PUSH(list->blocks, block_share(block));
    return true;
}

struct retrier {
    struct record_sink sink;
    struct resolver *resolver;
    bool is_final;
};

static void retry_record(struct record_sink *sink, const struct record *record)
{
    const struct retrier *retrier = CONTAINER_OF(sink, struct retrier, sink);
    resolver_retry(retrier->resolver, record, retrier->is_final);
}

/* A retry cannot be undone, so whatever could fail comes first. */
static bool hold_waiting(struct trace *trace, bool is_final, struct error *error)
{
    struct store *store = trace->store;
    block_list_free(&trace->held);
    trace->held_until = trace->stored->waiting_from;
    if (!trace->parser || !resolver_should_retry(parser_resolver(trace->parser), is_final))
        return true;
    struct block_list list = {0};
    struct reader_pin pin;
    pin_packs(store, &pin);
    bool ok = list_blocks(trace, &list, error);
    ARRAY_EACH (block, list.blocks) {
        if (!ok || block->last_number < trace->stored->waiting_from ||
            buffers_extract(store->options.disk, block, STREAM_WAITING, &trace->held, error))
            continue;
        ok = error->code == ERROR_DAMAGED;
        if (ok)
            facts_add_problem(trace->stored->facts, PROBLEM_DAMAGED, 1, "%s", error->message);
    }
    trace->held_until = trace->stored->block_count;
    unpin_packs(store, &pin);
    block_list_free(&list);
    return ok;
}

static void retry_waiting(struct trace *trace, bool is_final)
{
    struct retrier retrier = {{retry_record}, parser_resolver(trace->parser), is_final};
    struct error ignored; /* these blocks are in memory */
    if (resolver_should_retry(retrier.resolver, is_final)) {
        seal(trace);
        ARRAY_EACH (block, trace->pending.blocks)
            if (block->first_number >= trace->held_until)
                ARRAY_PUSH(trace->held.blocks, block_share(block));
        trace->stored->waiting_from = trace->stored->block_count;
        resolver_begin_retry(retrier.resolver);
        ARRAY_EACH (block, trace->held.blocks)
            block_replay(NULL, block, 1U << STREAM_WAITING, &retrier.sink, &ignored);
        mark_changed(trace);
    }
    block_list_free(&trace->held);
}

/* The other node may have added to it since it was acquired, so the two are read together. */
static bool list_foreign_blocks(struct trace *trace, struct block_list *list, struct error *error)
{
    StoredTrace *now = NULL;
    if (!catalog_read(trace->store->catalog, branch_of(trace->stored), &now, NULL, list, error))
        return false;
    if (!now)
        return FAIL(error, ERROR_NOT_FOUND, "there is no trace %s",
                    trace_id_format(trace->id).text);
    MESSAGE_FREE(trace->stored);
    trace->stored = now;
    return true;
}

bool trace_list_blocks(struct trace *trace, struct block_list *list, struct error *error)
{
    if (!store_owns(trace->store, trace->stored))
        return list_foreign_blocks(trace, list, error);
    if (trace->stored->facts->waiting_packets > 0 &&
        trace->stored->state == TRACE_STATE__TRACE_OPEN) {
        if (!load_parser(trace, error) || !hold_waiting(trace, false, error))
            return false;
        retry_waiting(trace, false);
    }
    return list_blocks(trace, list, error);
}

static void mark_broken(struct trace *trace, const struct error *cause)
{
    trace->stored->is_broken = true;
    trace->break_code = cause->code;
    message_set_string(&trace->stored->cut_off, bytes_of(cause->message));
}

static void apply_data(struct trace *trace, const JournalEntry *entry, struct bytes plain)
{
    StoredTrace *stored = trace->stored;
    struct error error;
    if (!trace->parser || stored->is_broken)
        return;
    trace->store->observer->before_data(trace);
    const bool had_events = stored->facts->has_events;
    prefix_hash_add(&trace->hash, plain);
    stored->bytes_received = trace->hash.size;
    stored->prefix_hash = prefix_hash_value(&trace->hash);
    stored->received_ns = entry->time_ns;
    if (!parser_feed(trace->parser, plain, &error))
        mark_broken(trace, &error);
    const int64_t lag = saturating_sub(entry->time_ns, stored->facts->end_ns);
    stored->arrival_offset_ns = had_events ? MIN(stored->arrival_offset_ns, lag) : lag;
}

static void apply_end(struct trace *trace, const char *cause)
{
    StoredTrace *stored = trace->stored;
    struct error error;
    if (!trace->parser)
        return;
    const bool is_over = !cause || stored->key.len == 0;
    if (is_over && !stored->is_broken && !parser_finish(trace->parser, &error) && !cause)
        mark_broken(trace, &error);
    if (cause && !stored->is_broken)
        message_set_string(&stored->cut_off, bytes_of(cause));
    stored->state =
        cause || stored->is_broken ? TRACE_STATE__TRACE_PARTIAL : TRACE_STATE__TRACE_COMPLETE;
    retry_waiting(trace, !trace_can_resume(stored));
    seal(trace);
    if (!trace_can_resume(stored))
        drop_parser(trace);
    digests_expect(trace->store->digests, stored);
}

static void apply_loss(StoredTrace *stored, uint64_t total)
{
    if (total > stored->lost_packets)
        facts_add_problem(stored->facts, PROBLEM_DEVICE_LOSS, total - stored->lost_packets,
                          "the device's spool was full, so it dropped events");
    stored->lost_packets = MAX(stored->lost_packets, total);
}

static void apply(struct trace *trace, const JournalEntry *entry, struct bytes plain)
{
    StoredTrace *stored = trace->stored;
    stored->revision = entry->revision;
    switch (entry->change_case) {
    case JOURNAL_ENTRY__CHANGE_RESUME:
        stored->epoch = MAX(stored->epoch + 1, entry->least_epoch);
        if (trace_can_resume(stored)) {
            stored->state = TRACE_STATE__TRACE_OPEN;
            message_set_string(&stored->cut_off, BYTES(""));
        }
        break;
    case JOURNAL_ENTRY__CHANGE_DATA:
        apply_data(trace, entry, plain);
        break;
    case JOURNAL_ENTRY__CHANGE_CLOCK_ERROR:
        series_add(stored->clock_errors, entry->clock_error);
        break;
    case JOURNAL_ENTRY__CHANGE_LOST_PACKETS:
        apply_loss(stored, entry->lost_packets);
        break;
    case JOURNAL_ENTRY__CHANGE_FINISH:
        apply_end(trace, NULL);
        break;
    case JOURNAL_ENTRY__CHANGE_CUT_OFF:
        apply_end(trace, entry->cut_off);
        break;
    case JOURNAL_ENTRY__CHANGE_SETTINGS:
        MESSAGE_FREE(stored->settings);
        stored->settings = MESSAGE_COPY(TraceSettings, entry->settings);
        trace->observed_generation = 0;
        break;
    case JOURNAL_ENTRY__CHANGE_DAMAGE:
        facts_add_problem(stored->facts, PROBLEM_DAMAGED, 1, "%s", entry->damage);
        break;
    case JOURNAL_ENTRY__CHANGE_REMOVE:
        trace->is_deleted = true;
        drop_contents(trace);
        break;
    default: /* a begin is applied by making the trace */
        break;
    }
    mark_changed(trace);
    if (trace->copier)
        trace->store->observer->after_change(trace);
}

static bool prepare(struct trace *trace, const JournalEntry *entry, struct error *error)
{
    if (entry->change_case == JOURNAL_ENTRY__CHANGE_FINISH ||
        entry->change_case == JOURNAL_ENTRY__CHANGE_CUT_OFF)
        return load_parser(trace, error) && hold_waiting(trace, true, error);
    return entry->change_case != JOURNAL_ENTRY__CHANGE_DATA || load_parser(trace, error);
}

bool trace_change(struct trace *trace, JournalEntry *entry, struct bytes plain, uint64_t *ticket,
                  struct error *error)
{
    if (!store_owns(trace->store, trace->stored))
        return true;
    if (!prepare(trace, entry, error))
        return false;
    entry->id = trace->stored->id;
    entry->branch = trace->stored->branch;
    entry->revision = trace->stored->revision + 1;
    entry->time_ns = store_now(trace->store);
    /* A checkpoint that cuts the journal after this entry must not pass the trace over. */
    trace->is_dirty = true;
    *ticket = journal_append(trace->store->journal, entry);
    background_notify(trace->store);
    apply(trace, entry, plain);
    return true;
}

/* After a gap nothing is applied but a delete, which needs nothing before it. If the gap is a torn
 * write, the entries either were never acknowledged or come again in the next segment. If it is
 * damage, the upload ends there, and can be resumed. */
bool trace_replay(struct trace *trace, const JournalEntry *entry, struct error *error)
{
    if (trace->is_deleted || entry->revision <= trace->stored->revision)
        return true;
    const bool has_gap = entry->revision > trace->stored->revision + 1;
    if (has_gap && entry->change_case != JOURNAL_ENTRY__CHANGE_REMOVE)
        return true;
    struct buffer plain = {0};
    const bool ok = prepare(trace, entry, error);
    if (ok && (entry->change_case != JOURNAL_ENTRY__CHANGE_DATA ||
               decompress_frame(message_bytes(entry->data), MAX_PIECE_BYTES, &plain)))
        apply(trace, entry, buffer_bytes(&plain));
    buffer_free(&plain);
    return ok;
}

static bool has_shared_id(const struct trace *trace)
{
    return trace->store->node && trace->stored->key.len > 0;
}

bool trace_is_void(const struct trace *trace)
{
    return has_shared_id(trace) && trace->stored->facts->packets == 0 &&
           !trace_can_resume(trace->stored);
}

bool trace_end(struct trace *trace, const char *cause, uint64_t *ticket, struct error *error)
{
    const StoredTrace *stored = trace->stored;
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = cause ? JOURNAL_ENTRY__CHANGE_CUT_OFF : JOURNAL_ENTRY__CHANGE_FINISH;
    entry.cut_off = (char *)cause;
    if (!cause)
        entry.finish = true;
    if (!trace_change(trace, &entry, (struct bytes){0}, ticket, error))
        return false;
    /* The start of a first packet was acknowledged too, and its sender may come back. A delete
     * would also take whatever another node has under the same id. */
    if (stored->facts->packets > 0 || (stored->bytes_received > 0 && trace_can_resume(stored)) ||
        has_shared_id(trace))
        return true;
    return trace_delete(trace, ticket, error);
}

bool trace_delete(struct trace *trace, uint64_t *ticket, struct error *error)
{
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_REMOVE;
    return trace_change(trace, &entry, (struct bytes){0}, ticket, error);
}

ManifestTrace *trace_save(struct trace *trace, struct error *error)
{
    if (!load_parser(trace, error))
        return NULL;
    seal(trace);
    ManifestTrace *entry = MESSAGE_NEW(ManifestTrace, manifest_trace);
    entry->trace = MESSAGE_COPY(StoredTrace, trace->stored);
    if (trace->parser) {
        struct buffer parser = {0};
        struct buffer packed = {0};
        parser_save(trace->parser, &parser);
        TraceProgress progress = TRACE_PROGRESS__INIT;
        progress.parser = message_borrow(buffer_bytes(&parser));
        progress.hash_chain = trace->hash.chain;
        progress.hash_tail =
            (ProtobufCBinaryData){trace->hash.size % PREFIX_HASH_STRIDE, trace->hash.tail};
        message_pack(&progress.base, &packed);
        entry->progress = (ProtobufCBinaryData){packed.size, packed.data};
        buffer_free(&parser);
    }
    return entry;
}

void trace_saved(struct trace *trace, size_t blocks, uint64_t changes)
{
    if (blocks > 0 && !trace->is_deleted) {
        struct block *pending = trace->pending.blocks.items;
        for (size_t i = 0; i < blocks; i++) {
            trace->pending_bytes -= pending[i].size + BLOCK_MEMORY_BYTES;
            block_release(&pending[i]);
        }
        trace->pending.blocks.count -= blocks;
        memmove(pending, pending + blocks, trace->pending.blocks.count * sizeof *pending);
    }
    trace->is_dirty = trace->is_unlisted = trace->changes != changes;
    account(trace);
}

void trace_page_out(struct trace *trace)
{
    if (!trace->is_dirty)
        drop_parser(trace);
    account(trace);
}

void trace_note_saving(struct trace *trace, int64_t bytes)
{
    trace->stored->bytes_stored = (uint64_t)MAX((int64_t)trace->stored->bytes_stored - bytes, 0);
    mark_changed(trace);
}
