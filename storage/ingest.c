#include "storage/ingest.h"

#include "protocol/base/compress.h"
#include "protocol/base/limit_hits.h"
#include "protocol/input/unwrapper.h"
#include "protocol/upload/frames.h"
#include "storage/node/node.h"
#include "storage/write/labels.h"
#include "storage/write/trace.h"

#include <inttypes.h>

/* When state is over its share, uploads that hold more than this wait, so that the rest go on. */
#define HEAVY_STATE_BYTES (4 * MIB)

struct ingest {
    struct store *store;
    struct trace *trace;
    struct ingest_status status;
    struct unwrapper unwrapper;
    size_t unwrapper_bytes; /* as last added to the store's total */
    bool may_inflate_more;

    struct bytes input;
    struct buffer frame;    /* the last data frame, which is journalled as it is if it can be */
    struct buffer inflated; /* its contents */
};

static StoredTrace *describe_new(struct store *store, const struct ingest_request *request,
                                 struct error *error)
{
    const struct trace_id id = trace_id_random();
    StoredTrace *stored = MESSAGE_NEW(StoredTrace, stored_trace);
    message_set_bytes(&stored->id, trace_id_bytes(&id));
    message_set_bytes(&stored->key, request->key);
    message_set_string(&stored->source, bytes_of(request->source));
    if (request->owner)
        message_set_string(&stored->owner, bytes_of(request->owner));
    stored->settings = MESSAGE_NEW(TraceSettings, trace_settings);
    stored->facts = facts_new();
    stored->clock_errors = MESSAGE_NEW(OffsetSeries, offset_series);
    stored->created_ns = stored->received_ns = store_now(store);
    stored->prefix_hash = prefix_hash_value(&(struct prefix_hash){0});
    stored->epoch = 1;
    if (source_check(request->source, error) &&
        labels_change(stored->settings, request->labels, request->label_count, error) &&
        (request->key.size == 0 || request->key.size == UPLOAD_KEY_BYTES ||
         FAIL(error, ERROR_BAD_REQUEST, "an upload's key must have %d bytes", UPLOAD_KEY_BYTES)))
        return stored;
    MESSAGE_FREE(stored);
    return NULL;
}

static bool fail_broken(const struct trace *trace, struct error *error)
{
    const enum error_code code = trace->break_code ? trace->break_code : ERROR_BROKEN_STREAM;
    return FAIL(error, code, "%s", trace->stored->cut_off);
}

/* Needs the trace's lock. */
static bool attach(struct ingest *ingest, StoredTrace *fresh, bool is_new, struct error *error)
{
    struct trace *trace = ingest->trace;
    const StoredTrace *stored = trace->stored;
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = is_new ? JOURNAL_ENTRY__CHANGE_BEGIN : JOURNAL_ENTRY__CHANGE_RESUME;
    entry.begin = is_new ? fresh : NULL;
    entry.least_epoch = fresh->epoch;
    if (trace->is_deleted || trace_is_void(trace))
        return FAIL(error, ERROR_UNAVAILABLE, "the trace is being deleted");
    if (stored->is_broken) {
        fail_broken(trace, error);
        return FAIL_WITHIN(error, "this was sent before, and is kept as the partial trace %s",
                           trace_id_format(trace->id).text);
    }
    if (!trace_change(trace, &entry, (struct bytes){0}, &ingest->status.ticket, error))
        return false;
    ingest->status.id = trace->id;
    ingest->status.offset = stored->bytes_received;
    ingest->status.prefix_hash = stored->prefix_hash;
    ingest->status.epoch = stored->epoch;
    ingest->status.has_packets = stored->facts->packets > 0;
    ingest->status.is_complete = stored->state == TRACE_STATE__TRACE_COMPLETE;
    ingest->unwrapper.decided = stored->bytes_received > 0;
    return true;
}

static bool check_right(const StoredTrace *stored, const struct ingest_request *request,
                        struct error *error)
{
    /* One from before there were tokens goes to whoever may upload as its source. */
    const bool is_own = stored->owner[0]
                            ? request->owner && strcmp(stored->owner, request->owner) == 0
                            : strcmp(stored->source, request->source) == 0;
    return is_own || request->may_resume_any ||
           FAIL(error, ERROR_FORBIDDEN,
                "this token did not begin the trace, so it cannot resume it");
}

static void ingest_free(struct ingest *ingest)
{
    registry_release(ingest->store, ingest->trace);
    ingest->store->state_bytes -= ingest->unwrapper_bytes;
    unwrapper_free(&ingest->unwrapper);
    buffer_free(&ingest->frame);
    buffer_free(&ingest->inflated);
    free(ingest);
}

struct ingest *ingest_begin(struct store *store, const struct ingest_request *request,
                            struct ingest_status *status, struct error *error)
{
    if (!store_is_writable(store, error))
        return NULL;
    bool is_new = false;
    StoredTrace *fresh = describe_new(store, request, error);
    struct trace *trace = NULL;
    if (fresh)
        trace = store->node ? node_begin(store->node, fresh, request->least_offset, &is_new, error)
                            : registry_begin(store, fresh, &is_new, error);
    struct ingest *ingest = NULL;
    if (trace) {
        ingest = NEW(struct ingest);
        *ingest = (struct ingest){.store = store, .trace = trace};
        if (!is_new)
            pthread_mutex_lock(&trace->lock);
        const bool ok =
            check_right(trace->stored, request, error) && attach(ingest, fresh, is_new, error);
        pthread_mutex_unlock(&trace->lock);
        *status = ingest->status;
        if (!ok) {
            ingest_free(ingest);
            ingest = NULL;
        }
    }
    MESSAGE_FREE(fresh);
    return ingest;
}

const struct ingest_status *ingest_status(const struct ingest *ingest)
{
    return &ingest->status;
}

/* Needs the trace's lock. */
static bool check_owner(const struct ingest *ingest, struct error *error)
{
    if (ingest->trace->is_deleted)
        return FAIL(error, ERROR_NOT_FOUND, "the trace was deleted during its upload");
    const uint64_t epoch = ingest->status.epoch;
    return (ingest->trace->stored->epoch == epoch && ingest->trace->shut_out_epoch != epoch) ||
           ingest->status.is_complete ||
           FAIL(error, ERROR_CONFLICT, "a newer connection has taken over the trace");
}

static bool check_memory(const struct ingest *ingest, struct error *error)
{
    const struct store *store = ingest->store;
    return store->state_bytes <= STATE_SHARE(store) ||
           ingest->trace->state_bytes + ingest->unwrapper_bytes <= HEAVY_STATE_BYTES ||
           FAIL_AT(LIMIT_MEMORY_BUDGET, error, ERROR_UNAVAILABLE,
                   "memory_budget: this upload needs more memory than the server has free");
}

static bool change(struct ingest *ingest, JournalEntry *entry, struct bytes plain,
                   struct error *error)
{
    struct trace *trace = ingest->trace;
    pthread_mutex_lock(&trace->lock);
    const bool ok = check_owner(ingest, error) &&
                    trace_change(trace, entry, plain, &ingest->status.ticket, error) &&
                    (!trace->stored->is_broken || fail_broken(trace, error)) &&
                    check_memory(ingest, error);
    ingest->status.prefix_hash = trace->stored->prefix_hash;
    ingest->status.has_packets = trace->stored->facts->packets > 0;
    pthread_mutex_unlock(&trace->lock);
    return ok;
}

/* `frame` is `plain` compressed, or empty if that is still to do. */
static bool add_piece(struct ingest *ingest, struct bytes plain, struct bytes frame,
                      struct error *error)
{
    if (plain.size == 0)
        return true;
    if (ingest->status.is_complete)
        return FAIL(error, ERROR_CONFLICT, "the trace is complete, and takes no more data");
    struct buffer compressed = {0};
    if (frame.size == 0) {
        compress_frame(plain, COMPRESS_FAST, &compressed);
        frame = buffer_bytes(&compressed);
    }
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_DATA;
    entry.data = message_borrow(frame);
    const bool ok = change(ingest, &entry, plain, error);
    buffer_free(&compressed);
    return ok;
}

void ingest_offer(struct ingest *ingest, struct bytes bytes)
{
    ingest->input = bytes;
}

bool ingest_offer_frame(struct ingest *ingest, uint64_t offset, struct bytes zstd_frame,
                        struct error *error)
{
    if (offset != ingest->status.offset)
        return FAIL(error, ERROR_BAD_REQUEST,
                    "data at byte %" PRIu64 " does not follow byte %" PRIu64, offset,
                    ingest->status.offset);
    ingest->inflated.size = 0;
    if (!decompress_frame(zstd_frame, MAX_PIECE_BYTES, &ingest->inflated))
        return FAIL_AT(LIMIT_PIECE_BYTES, error, ERROR_BROKEN_STREAM,
                       "the data at byte %" PRIu64 " is not one zstd frame within max_piece_bytes",
                       offset);
    buffer_assign(&ingest->frame, zstd_frame);
    ingest->input = buffer_bytes(&ingest->inflated);
    return true;
}

bool ingest_has_input(const struct ingest *ingest)
{
    return ingest->input.size > 0 || ingest->may_inflate_more;
}

/* A compressed stream is journalled inflated, so that replay can start in its middle. */
static bool feed_wrapped(struct ingest *ingest, struct error *error)
{
    struct buffer plain = {0};
    struct error broken;
    const bool is_whole =
        unwrapper_run(&ingest->unwrapper, &ingest->input, MAX_PIECE_BYTES, &plain, &broken);
    const size_t memory =
        ingest->unwrapper.inflater ? inflater_memory(ingest->unwrapper.inflater) : 0;
    ingest->store->state_bytes += memory - ingest->unwrapper_bytes;
    ingest->unwrapper_bytes = memory;
    ingest->may_inflate_more = is_whole && plain.size == MAX_PIECE_BYTES;
    bool ok = add_piece(ingest, buffer_bytes(&plain), (struct bytes){0}, error);
    if (ok && !is_whole)
        ok = FAIL(error, broken.code, "%s", broken.message);
    buffer_free(&plain);
    return ok;
}

bool ingest_feed(struct ingest *ingest, struct error *error)
{
    const size_t offered = ingest->input.size;
    bool ok = true;
    if (unwrapper_is_plain(&ingest->unwrapper)) {
        const bool is_whole_frame = ingest->input.size == ingest->inflated.size;
        ingest->may_inflate_more = false;
        ok = add_piece(ingest, bytes_take(&ingest->input, MAX_PIECE_BYTES),
                       is_whole_frame ? buffer_bytes(&ingest->frame) : (struct bytes){0}, error);
    } else if (!feed_wrapped(ingest, error)) {
        ok = false;
        if (ingest->unwrapper.inflater && error->code == ERROR_BROKEN_STREAM)
            error_prefix(error, "inflating up to byte %" PRIu64,
                         ingest->status.offset + offered - ingest->input.size);
    }
    if (ok)
        ingest->status.offset += offered - ingest->input.size;
    if (ingest->input.size == 0) { /* most connections are idle most of the time */
        buffer_free(&ingest->frame);
        buffer_free(&ingest->inflated);
    }
    return ok;
}

bool ingest_note_clock(struct ingest *ingest, const OffsetPoint *measurement, struct error *error)
{
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_CLOCK_ERROR;
    entry.clock_error = (OffsetPoint *)measurement;
    return change(ingest, &entry, (struct bytes){0}, error);
}

bool ingest_note_loss(struct ingest *ingest, uint64_t total_packets, struct error *error)
{
    JournalEntry entry = JOURNAL_ENTRY__INIT;
    entry.change_case = JOURNAL_ENTRY__CHANGE_LOST_PACKETS;
    entry.lost_packets = total_packets;
    return change(ingest, &entry, (struct bytes){0}, error);
}

static bool finish_input(struct ingest *ingest, struct error *error)
{
    struct buffer rest = {0};
    const bool ok = unwrapper_finish(&ingest->unwrapper, &rest, error) &&
                    add_piece(ingest, buffer_bytes(&rest), (struct bytes){0}, error);
    buffer_free(&rest);
    return ok;
}

static void explain_emptiness(const struct trace *trace, const struct error *cause,
                              struct error *error)
{
    const char *detail = trace->stored->cut_off;
    if (trace->break_code == ERROR_NOT_A_TRACE)
        fail_broken(trace, error);
    else if (cause && !trace->stored->is_broken)
        *error = *cause;
    else
        error_set(
            error, ERROR_NOT_A_TRACE,
            "this is not a Perfetto trace: it looks like binary data with no whole packet%s%s",
            detail[0] != 0 ? "; " : "", detail);
}

StoredTrace *ingest_end(struct ingest *ingest, const struct error *cause, uint64_t *ticket,
                        struct error *error)
{
    struct trace *trace = ingest->trace;
    struct error late;
    if (!cause && !finish_input(ingest, &late))
        cause = &late;
    StoredTrace *result = NULL;
    pthread_mutex_lock(&trace->lock);
    if (check_owner(ingest, error) &&
        (ingest->status.is_complete ||
         trace_end(trace, cause ? cause->message : NULL, &ingest->status.ticket, error))) {
        if (trace->stored->facts->packets > 0)
            result = MESSAGE_COPY(StoredTrace, trace->stored);
        else
            explain_emptiness(trace, cause, error);
    }
    pthread_mutex_unlock(&trace->lock);
    *ticket = ingest->status.ticket;
    ingest_free(ingest);
    return result;
}
