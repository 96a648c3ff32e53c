/* Downloads and merges. A worker makes one chunk while the loop writes the one before, and none is
 * begun until the client has taken the one before that. The response's head waits for the first
 * chunk, so that an early failure still gets its proper status. */
#include "protocol/base/limit_hits.h"
#include "server/api/call.h"
#include "server/http/encoding.h"

#include <ctype.h>

#define CHUNK_BYTES (256 * KIB)
#define LARGE_CHUNK_BYTES (3 * MIB)
#define PROOF_OF_SPEED_BYTES (8 * MIB) /* more than the sockets' buffers hold */
#define TURN_NS (20 * NS_PER_MS)
#define NAME_SOURCE_BYTES 64
#define MAX_CROWDED_STALL_MS 5000

struct transfer {
    struct call *call;
    bool is_merge;
    enum encoding encoding;
    struct body_source source;
    bool has_begun;             /* the response */
    struct list stalled_link;   /* while its download is open and a chunk waits for the client */
    uint64_t stalled_since_ns;  /* or 0 */
    uint64_t prompt_bytes;      /* since the client last kept a chunk waiting for long */
    bool is_fast;               /* it has one of the API's places for that */
    struct transfer *successor; /* waits for this one's memory */
    struct buffer sent;         /* the chunk before */
    struct job job;
    bool is_working; /* then the rest is the worker's */

    struct download *download; /* closed as soon as it is over, for others to have its memory */
    struct body_encoder *encoder;
    struct buffer file_name;
    struct buffer plain;
    struct buffer chunk;
    bool is_unwanted;
    bool is_over;
    struct error error;
};

static const struct {
    const char *type;
    const char *suffix;
} formats[] = {
    [DOWNLOAD_PFTRACE] = {"application/octet-stream", ".pftrace"},
    [DOWNLOAD_NDJSON] = {"application/x-ndjson", ".ndjson"},
    [DOWNLOAD_JSON] = {"application/json", ".json"},
    [DOWNLOAD_CSV] = {"text/csv; charset=utf-8", ".csv"},
    [DOWNLOAD_SYSTRACE] = {"text/plain; charset=utf-8", ".systrace"},
    [DOWNLOAD_REJECTED] = {"application/octet-stream", "-rejected.pftrace"},
};

/* Safe in a header, a path and a shell, and neither hidden nor an option. */
static void append_safe_name(struct buffer *out, const char *source)
{
    for (size_t i = 0; i < NAME_SOURCE_BYTES && source[i]; i++) {
        const uint8_t byte = (uint8_t)source[i];
        const bool is_joiner = strchr("-.", byte) && i > 0 && isalnum((uint8_t)source[i - 1]);
        buffer_append_byte(out, isalnum(byte) || is_joiner ? byte : '_');
    }
}

static bool open_download(struct transfer *transfer, struct error *error)
{
    const struct call *call = transfer->call;
    const struct download_options *options = &call->query.download;
    if (!call_check_ids(call, error))
        return false;
    transfer->download =
        transfer->is_merge
            ? download_merge(call->api->store, &call->query.selection, options, error)
            : download_trace(call->api->store, call->id, options, error);
    if (!transfer->download)
        return false;
    const StoredTrace *subject = download_subject(transfer->download);
    append_safe_name(&transfer->file_name, transfer->is_merge ? "merge" : subject->source);
    buffer_printf(&transfer->file_name, "-%s%s", trace_id_format(trace_id_of(subject->id)).text,
                  formats[options->format].suffix);
    if (transfer->encoding != ENCODING_IDENTITY)
        transfer->encoder = body_encoder_new(transfer->encoding);
    return true;
}

static bool make_chunk(struct transfer *transfer, struct error *error)
{
    const uint64_t deadline = uv_hrtime() + TURN_NS;
    struct buffer *plain = transfer->encoder ? &transfer->plain : &transfer->chunk;
    const size_t wanted = transfer->is_fast ? LARGE_CHUNK_BYTES : CHUNK_BYTES;
    transfer->plain.size = transfer->chunk.size = 0;
    while (!transfer->is_over && plain->size < wanted && uv_hrtime() < deadline)
        if (!download_read(transfer->download, plain, &transfer->is_over, error))
            return false;
    if (transfer->encoder)
        body_encoder_run(transfer->encoder, buffer_bytes(plain), transfer->is_over,
                         &transfer->chunk);
    return true;
}

static void take_turn(struct job *job)
{
    struct transfer *transfer = CONTAINER_OF(job, struct transfer, job);
    struct error error;
    if (transfer->is_unwanted) {
        transfer->is_over = true;
    } else if ((!transfer->download && !open_download(transfer, &error)) ||
               !make_chunk(transfer, &error)) {
        transfer->error = error;
        transfer->is_over = true;
    }
    if (transfer->is_over && transfer->download)
        download_close(transfer->download);
}

static void start_turn(struct transfer *transfer)
{
    list_remove(&transfer->stalled_link);
    transfer->is_working = true;
    pool_submit(transfer->call->api->readers, &transfer->job);
}

static void begin_response(struct transfer *transfer)
{
    struct request *request = transfer->call->request;
    response_header(request, "Content-Disposition: attachment; filename=\"%s\"",
                    buffer_string(&transfer->file_name));
    response_header(request, "Vary: Accept-Encoding");
    if (transfer->encoder)
        response_header(request, "Content-Encoding: %s", encoding_name(transfer->encoding));
    response_begin(request, formats[transfer->call->query.download.format].type, &transfer->source);
    transfer->has_begun = true;
}

static void end(struct transfer *transfer)
{
    struct request *request = transfer->call->request;
    if (transfer->has_begun)
        response_end(request, transfer->error.code != ERROR_NONE ? &transfer->error : NULL);
    else
        response_fail(request, &transfer->error);
    if (transfer->successor)
        start_turn(transfer->successor);
    transfer->call->api->fast_places += transfer->is_fast;
    call_free(transfer->call);
    body_encoder_free(transfer->encoder);
    buffer_free(&transfer->file_name);
    buffer_free(&transfer->plain);
    buffer_free(&transfer->chunk);
    buffer_free(&transfer->sent);
    free(transfer);
}

/* Each turn may be on another thread, which costs the download its caches. So a client that keeps
 * up gets large chunks. Their memory is not the download's, so only a few may at once. */
static void choose_chunk_size(struct transfer *transfer)
{
    struct api *api = transfer->call->api;
    const bool was_prompt =
        transfer->stalled_since_ns == 0 || uv_hrtime() - transfer->stalled_since_ns < TURN_NS;
    transfer->stalled_since_ns = 0;
    transfer->prompt_bytes = was_prompt ? transfer->prompt_bytes + transfer->chunk.size : 0;
    api->fast_places += transfer->is_fast;
    transfer->is_fast = transfer->prompt_bytes >= PROOF_OF_SPEED_BYTES && api->fast_places > 0;
    api->fast_places -= transfer->is_fast;
}

static void proceed(struct body_source *source)
{
    struct transfer *transfer = CONTAINER_OF(source, struct transfer, source);
    struct request *request = transfer->call->request;
    const enum demand demand = response_demand(request);
    if (transfer->is_working)
        return;
    if (demand == DEMAND_WAIT) {
        transfer->stalled_since_ns = uv_hrtime();
        if (!transfer->is_over)
            list_append(&transfer->call->api->stalled_transfers, &transfer->stalled_link);
        return;
    }
    transfer->is_unwanted = demand == DEMAND_STOP;
    const bool is_last = transfer->is_over;
    choose_chunk_size(transfer);
    if (!transfer->is_fast && transfer->plain.capacity > LARGE_CHUNK_BYTES)
        buffer_free(&transfer->plain);
    buffer_swap(&transfer->chunk, &transfer->sent);
    if (!is_last) {
        start_turn(transfer);
        pool_hand_over(transfer->call->api->readers);
    }
    response_write(request, buffer_bytes(&transfer->sent));
    if (!transfer->is_fast &&
        (transfer->sent.capacity > LARGE_CHUNK_BYTES || response_demand(request) == DEMAND_WAIT))
        buffer_free(&transfer->sent);
    if (is_last)
        end(transfer);
}

/* Readers that have stalled must not keep others out. Ends one, and then tries `transfer` again. */
static bool displace_stalled(struct transfer *transfer)
{
    struct transfer *longest = NULL;
    LIST_EACH (link, &transfer->call->api->stalled_transfers) {
        struct transfer *stalled = CONTAINER_OF(link, struct transfer, stalled_link);
        if (!longest && response_stall_ms(stalled->call->request) >= MAX_CROWDED_STALL_MS)
            longest = stalled;
    }
    if (!longest)
        return false;
    limit_hit(LIMIT_WRITE_STALL);
    error_set(&longest->error, ERROR_TIMEOUT,
              "max_write_stall: the peer had stopped reading, and another needed the memory");
    longest->is_unwanted = true;
    longest->successor = transfer;
    start_turn(longest);
    transfer->error.code = ERROR_NONE;
    transfer->is_over = false;
    return true;
}

static void on_turn_done(struct job *job)
{
    struct transfer *transfer = CONTAINER_OF(job, struct transfer, job);
    transfer->is_working = false;
    if (!transfer->download && transfer->error.code == ERROR_UNAVAILABLE &&
        displace_stalled(transfer))
        return;
    if (transfer->error.code != ERROR_NONE) {
        end(transfer);
        return;
    }
    if (!transfer->has_begun)
        begin_response(transfer);
    proceed(&transfer->source);
}

static void start(struct call *call, bool is_merge)
{
    struct transfer *transfer = NEW(struct transfer);
    transfer->call = call;
    transfer->is_merge = is_merge;
    transfer->encoding =
        encoding_choose(buffer_bytes(&call->request->headers[HEADER_ACCEPT_ENCODING]));
    transfer->source.proceed = proceed;
    list_init(&transfer->stalled_link);
    transfer->job = (struct job){.run = take_turn, .done = on_turn_done};
    transfer->is_working = true;
    call_submit(call, &transfer->job);
}

void handle_download(struct call *call)
{
    start(call, false);
}

void handle_rejected(struct call *call)
{
    call->query.download.format = DOWNLOAD_REJECTED;
    start(call, false);
}

void handle_merge(struct call *call)
{
    start(call, true);
}
