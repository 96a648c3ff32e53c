#include "server/upload/upload.h"

#include "server/describe.h"
#include "server/log.h"

#include <inttypes.h>

#define MAX_QUEUED_BYTES MAX_PIECE_BYTES /* for one upload, besides what its worker has */

struct upload {
    struct uploads *uploads;
    struct sender *sender; /* NULL once it is gone */
    struct address_text peer;
    enum upload_pause pause;

    struct buffer queued;
    struct buffer working; /* what the feeder's input points into */
    size_t counted_bytes;  /* of both, in the total of all uploads */
    bool is_input_over;
    const struct error *cause;
    struct error cause_copy;

    struct job job;
    bool is_working; /* then the feeder is the worker's */
    struct feeder feeder;
    struct list blocked_link;

    struct ticket_wait wait;
    bool is_waiting;
    struct ingest_status awaited;
    struct ingest_status latest;
    bool has_news; /* `latest` is yet to be awaited */
    bool has_status;
    bool has_ended;
};

const char *upload_pause_reason(enum upload_pause pause)
{
    static const char *const reasons[] = {
        [PAUSE_NONE] = "",
        [PAUSE_BACKLOG] = "the server is busy with earlier data",
        [PAUSE_MEMORY] = "the server is at its memory budget",
        [PAUSE_DISK] = "the server's disk is full",
    };
    return reasons[pause];
}

static void log_outcome(const struct upload *upload)
{
    const struct upload_outcome *outcome = &upload->feeder.outcome;
    const StoredTrace *trace = outcome->trace;
    const char *source = upload->feeder.request.source;
    if (!trace) {
        log_line(LOG_WARNING, "%s: upload from \"%.200s\" left no trace: %s", upload->peer.whole,
                 source, outcome->error.message);
        return;
    }
    log_line(trace->cut_off[0] ? LOG_WARNING : LOG_INFO,
             "%s: upload from \"%.200s\" is trace %s: %s, %" PRIu64 " packets, %" PRIu64
             " bytes%s%s",
             upload->peer.whole, source, trace_id_format(trace_id_of(trace->id)).text,
             trace_state_name(trace->state), trace->facts->packets, trace->bytes_received,
             trace->cut_off[0] ? ": " : "", trace->cut_off);
}

static void on_outcome_durable(struct ticket_wait *wait)
{
    struct upload *upload = CONTAINER_OF(wait, struct upload, wait);
    log_outcome(upload);
    if (upload->sender)
        upload->sender->on_outcome(upload->sender, &upload->feeder.outcome);
    feeder_free(&upload->feeder);
    free(upload);
}

static void on_status_durable(struct ticket_wait *wait);

/* One status is awaited at a time, so acknowledgements come no faster than commits. */
static void await_news(struct upload *upload)
{
    if (upload->is_waiting || (!upload->has_news && !upload->has_ended))
        return;
    upload->awaited = upload->latest;
    upload->wait.ticket = upload->has_news ? upload->latest.ticket : upload->feeder.outcome.ticket;
    upload->wait.reached = upload->has_news ? on_status_durable : on_outcome_durable;
    upload->has_news = false;
    upload->is_waiting = true;
    tickets_await(upload->uploads->tickets, &upload->wait);
}

static void on_status_durable(struct ticket_wait *wait)
{
    struct upload *upload = CONTAINER_OF(wait, struct upload, wait);
    upload->is_waiting = false;
    if (upload->sender)
        upload->sender->on_durable(upload->sender, &upload->awaited);
    await_news(upload);
}

static void count_queued(struct upload *upload)
{
    struct uploads *uploads = upload->uploads;
    const size_t bytes = upload->queued.capacity + upload->working.capacity;
    uploads->queued_bytes += bytes - upload->counted_bytes;
    upload->counted_bytes = bytes;
    uploads->network->is_congested = uploads->queued_bytes > uploads->max_queued_bytes;
}

/* Past the bound for all, each upload may still queue one small read once its last is stored. So
 * no upload waits on another's queue, and all get the same share. */
static enum upload_pause pause_needed(const struct upload *upload)
{
    const struct uploads *uploads = upload->uploads;
    if (!list_is_empty(&upload->blocked_link))
        return uploads->pressure == PRESSURE_DISK ? PAUSE_DISK : PAUSE_MEMORY;
    const bool is_full = upload->queued.size >= MAX_QUEUED_BYTES ||
                         (uploads->network->is_congested && upload->counted_bytes > 0);
    return is_full ? PAUSE_BACKLOG : PAUSE_NONE;
}

static void refill_feeder(struct upload *upload)
{
    struct feeder *feeder = &upload->feeder;
    buffer_swap(&upload->working, &upload->queued);
    upload->queued.size = 0;
    /* Only a busy upload keeps its buffers: there may be ten thousand idle ones. */
    if (upload->working.size == 0)
        buffer_free(&upload->working);
    if (upload->working.size < upload->queued.capacity / 4 ||
        upload->uploads->network->is_congested)
        buffer_free(&upload->queued);
    feeder->input = buffer_bytes(&upload->working);
    feeder->has_work = feeder->input.size > 0;
    feeder->is_last = upload->is_input_over;
    feeder->cause = upload->cause;
}

static void start_turn(struct upload *upload)
{
    struct uploads *uploads = upload->uploads;
    struct feeder *feeder = &upload->feeder;
    if (!feeder->has_work)
        refill_feeder(upload);
    const bool is_blocked = feeder->has_work && uploads->pressure != PRESSURE_NONE;
    feeder->is_abandoned = is_blocked && uploads->is_stopping;
    if (is_blocked && !feeder->is_abandoned) {
        list_append(&uploads->blocked, &upload->blocked_link);
    } else if (feeder->has_work || feeder->is_last) {
        upload->is_working = true;
        pool_submit(uploads->pool, &upload->job);
    }
}

/* Does whatever the upload's state now calls for. */
static void advance(struct upload *upload)
{
    if (!upload->is_working && !upload->has_ended && list_is_empty(&upload->blocked_link))
        start_turn(upload);
    count_queued(upload);
    const enum upload_pause pause = upload->has_ended ? PAUSE_BACKLOG : pause_needed(upload);
    if (pause != upload->pause && upload->sender) {
        upload->pause = pause;
        upload->sender->on_pause(upload->sender, pause);
    }
}

static void take_turn(struct job *job)
{
    feeder_take_turn(&CONTAINER_OF(job, struct upload, job)->feeder);
}

static void note_status(struct upload *upload, const struct ingest_status *status)
{
    if (!upload->has_status || status->offset != upload->latest.offset ||
        status->has_packets != upload->latest.has_packets) {
        upload->latest = *status;
        upload->has_status = upload->has_news = true;
    }
}

static void on_turn_done(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    if (upload->feeder.has_begun && upload->sender && upload->sender->on_durable)
        note_status(upload, &upload->feeder.status);
    upload->has_ended = upload->feeder.has_ended;
    if (upload->has_ended) {
        buffer_free(&upload->queued);
        buffer_free(&upload->working);
    }
    uploads_check_pressure(upload->uploads);
    upload->is_working = false;
    advance(upload);
    await_news(upload);
}

struct upload *upload_begin(struct uploads *uploads, struct sender *sender,
                            const struct ingest_request *request, const struct address_text *peer)
{
    struct upload *upload = NEW(struct upload);
    upload->uploads = uploads;
    upload->sender = sender;
    upload->peer = *peer;
    list_init(&upload->blocked_link);
    feeder_init(&upload->feeder, uploads->store, request, sender->offer);
    upload->job = (struct job){.run = take_turn, .done = on_turn_done};
    upload->is_working = true;
    pool_submit(uploads->pool, &upload->job);
    return upload;
}

void upload_write(struct upload *upload, struct bytes bytes)
{
    if (upload->has_ended)
        return;
    buffer_append(&upload->queued, bytes);
    advance(upload);
}

void upload_end(struct upload *upload, const struct error *cause)
{
    if (upload->is_input_over)
        return;
    upload->is_input_over = true;
    upload->cause = cause;
    if (cause && cause != &connection_lost) {
        upload->cause_copy = *cause;
        upload->cause = &upload->cause_copy;
    }
    advance(upload);
}

void upload_detach(struct upload *upload)
{
    upload->sender = NULL;
    upload_end(upload, &connection_lost);
}

static void retry_blocked(struct uploads *uploads)
{
    struct list blocked; /* some may be blocked again */
    list_init(&blocked);
    LIST_EACH (link, &uploads->blocked)
        list_append(&blocked, link);
    LIST_EACH (link, &blocked) {
        list_remove(link);
        advance(CONTAINER_OF(link, struct upload, blocked_link));
    }
}

void uploads_check_pressure(struct uploads *uploads)
{
    const enum store_pressure pressure = store_pressure(uploads->store);
    if (pressure == uploads->pressure)
        return;
    if (pressure == PRESSURE_DISK)
        log_line(LOG_ERROR, "the disk is full: uploads are paused until there is room");
    else if (uploads->pressure == PRESSURE_DISK)
        log_line(LOG_INFO, "the disk has room again: uploads go on");
    uploads->pressure = pressure;
    retry_blocked(uploads);
}

void uploads_stop(struct uploads *uploads)
{
    uploads->is_stopping = true;
    retry_blocked(uploads);
}
