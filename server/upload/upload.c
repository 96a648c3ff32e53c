#include "server/upload/upload.h"

#include "protocol/base/limit_hits.h"
#include "server/log.h"
#include "server/upload/report.h"

#define MAX_QUEUED_BYTES MAX_PIECE_BYTES /* for one upload, besides what its worker has */
#define LONGEST_TURN_NS (30 * NS_PER_MS)
#define THROTTLE_CHECK_MS 20

struct upload {
    struct uploads *uploads;
    struct sender *sender; /* NULL once it is gone */
    struct address_text peer;
    enum way_in way;
    struct pass pass;
    enum upload_pause pause;
    struct list throttled_link;
    uint64_t throttled_until_ns;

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

    /* When the oldest input arrived that is queued, with a worker, in `latest`, and awaited. */
    uint64_t queued_ns, working_ns, latest_ns, awaited_ns;
};

const char *upload_pause_reason(enum upload_pause pause)
{
    static const char *const reasons[] = {
        [PAUSE_NONE] = "",
        [PAUSE_BACKLOG] = "the server is busy with earlier data",
        [PAUSE_RATE] = "this source or token is at its rate limit",
        [PAUSE_MEMORY] = "the server is at its memory budget",
        [PAUSE_DISK] = "the server's disk is full",
        [PAUSE_FAULT] = "the server cannot store data, and its log says why",
    };
    return reasons[pause];
}

enum upload_pause uploads_pause(const struct uploads *uploads)
{
    static const enum upload_pause pauses[] = {[PRESSURE_NONE] = PAUSE_NONE,
                                               [PRESSURE_MEMORY] = PAUSE_MEMORY,
                                               [PRESSURE_DISK] = PAUSE_DISK,
                                               [PRESSURE_FAULT] = PAUSE_FAULT};
    return pauses[uploads->pressure];
}

static void note_latency(const struct upload *upload)
{
    if (upload->awaited_ns > 0)
        latencies_add(&metrics.acknowledgements, uv_hrtime() - upload->awaited_ns);
}

static void on_outcome_shared(struct ticket_wait *wait)
{
    struct upload *upload = CONTAINER_OF(wait, struct upload, wait);
    metrics.open_uploads--;
    report_outcome(upload->way, &upload->peer, &upload->feeder);
    pass_release(&upload->pass);
    list_remove(&upload->throttled_link);
    if (upload->sender)
        upload->sender->on_outcome(upload->sender, &upload->feeder.outcome);
    feeder_free(&upload->feeder);
    free(upload);
}

/* Whoever hears that an upload has ended may turn to another node for it. */
static void on_outcome_durable(struct ticket_wait *wait)
{
    struct upload *upload = CONTAINER_OF(wait, struct upload, wait);
    note_latency(upload);
    wait->reached = on_outcome_shared;
    tickets_await_shared(upload->uploads->tickets, wait);
}

static void on_status_durable(struct ticket_wait *wait);

/* One status is awaited at a time, so acknowledgements come no faster than commits. */
static void await_news(struct upload *upload)
{
    if (upload->is_waiting || (!upload->has_news && !upload->has_ended))
        return;
    upload->awaited = upload->latest;
    upload->awaited_ns = upload->latest_ns;
    upload->latest_ns = 0;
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
    note_latency(upload);
    if (upload->sender && upload->sender->on_durable)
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
        return MAX(uploads_pause(uploads), PAUSE_MEMORY);
    if (!list_is_empty(&upload->throttled_link))
        return PAUSE_RATE;
    const bool is_full = upload->queued.size >= MAX_QUEUED_BYTES ||
                         (uploads->network->is_congested && upload->counted_bytes > 0);
    return is_full ? PAUSE_BACKLOG : PAUSE_NONE;
}

static void refill_feeder(struct upload *upload)
{
    struct feeder *feeder = &upload->feeder;
    buffer_swap(&upload->working, &upload->queued);
    upload->queued.size = 0;
    upload->working_ns = upload->working.size > 0 ? upload->queued_ns : 0;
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

/* Handing the job back would move it to another thread, and cost it its caches. So it goes on for
 * a while, unless another wants the worker. */
static void take_turn(struct job *job)
{
    struct upload *upload = CONTAINER_OF(job, struct upload, job);
    const uint64_t deadline = uv_hrtime() + LONGEST_TURN_NS;
    while (feeder_take_turn(&upload->feeder) && uv_hrtime() < deadline &&
           !pool_has_waiting(upload->uploads->pool))
        continue;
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
    if (upload->feeder.has_begun)
        note_status(upload, &upload->feeder.status);
    upload->has_ended = upload->feeder.has_ended;
    if (upload->latest_ns == 0 && (upload->has_news || upload->has_ended))
        upload->latest_ns = upload->working_ns;
    if (upload->has_ended) {
        buffer_free(&upload->queued);
        buffer_free(&upload->working);
    }
    uploads_check_pressure(upload->uploads);
    upload->is_working = false;
    advance(upload);
    await_news(upload);
}

static void on_revoked(struct pass *pass, const struct error *cause)
{
    upload_end(CONTAINER_OF(pass, struct upload, pass), cause);
}

static void on_store_ready(struct ticket_wait *wait)
{
    struct upload *upload = CONTAINER_OF(wait, struct upload, wait);
    pool_submit(upload->uploads->pool, &upload->job);
}

struct upload *upload_begin(struct uploads *uploads, struct sender *sender,
                            struct connection *connection, const struct token *token,
                            struct ingest_request request, struct error *error)
{
    if (!request.source || !request.source[0])
        request.source = connection->peer.text.host;
    const struct claim claim = {connection, token, SCOPE_UPLOAD, request.source,
                                .is_bare = sender->way == WAY_BARE};
    struct upload *upload = NEW(struct upload);
    upload->pass.revoked = on_revoked;
    if (!gate_admit(uploads->gate, &claim, &upload->pass, error)) {
        free(upload);
        return NULL;
    }
    request.owner = upload->pass.token_id;
    request.may_resume_any = upload->pass.scope == SCOPE_ADMIN && !(token && token->sources[0]);
    metrics.open_uploads++;
    upload->uploads = uploads;
    upload->sender = sender;
    upload->peer = connection->peer.text;
    upload->way = sender->way;
    list_init(&upload->blocked_link);
    list_init(&upload->throttled_link);
    feeder_init(&upload->feeder, uploads->store, &request, sender->offer);
    upload->job = (struct job){.run = take_turn, .done = on_turn_done};
    upload->is_working = true;
    upload->wait.reached = on_store_ready;
    if (request.key.size > 0)
        tickets_await_round(uploads->tickets, &upload->wait, request.key);
    else
        on_store_ready(&upload->wait);
    return upload;
}

static void check_throttled(uv_timer_t *timer)
{
    struct uploads *uploads = CONTAINER_OF(timer, struct uploads, throttle_timer);
    const uint64_t now_ns = uv_hrtime();
    LIST_EACH (link, &uploads->throttled) {
        struct upload *upload = CONTAINER_OF(link, struct upload, throttled_link);
        if (upload->throttled_until_ns <= now_ns) {
            list_remove(link);
            advance(upload);
        }
    }
    if (list_is_empty(&uploads->throttled))
        uv_timer_stop(timer);
}

static void throttle(struct upload *upload, size_t bytes)
{
    struct uploads *uploads = upload->uploads;
    upload->throttled_until_ns = pass_spend(&upload->pass, bytes);
    if (upload->throttled_until_ns == 0)
        return;
    if (list_is_empty(&uploads->throttled))
        uv_timer_start(&uploads->throttle_timer, check_throttled, THROTTLE_CHECK_MS,
                       THROTTLE_CHECK_MS);
    list_append(&uploads->throttled, &upload->throttled_link);
}

void upload_write(struct upload *upload, struct bytes bytes)
{
    if (upload->has_ended || upload->is_input_over)
        return;
    if (upload->queued.size == 0)
        upload->queued_ns = uv_hrtime();
    metrics.upload_bytes[upload->way] += bytes.size;
    buffer_append(&upload->queued, bytes);
    throttle(upload, bytes.size);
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
    if (pressure == PRESSURE_MEMORY)
        limit_hit(LIMIT_MEMORY_BUDGET);
    if (pressure == PRESSURE_DISK)
        log_line(LOG_ERROR, "the disk is full: uploads are paused until there is room");
    else if (pressure == PRESSURE_FAULT)
        log_line(LOG_ERROR, "writing fails, though the disk has room: uploads are paused");
    else if (uploads->pressure >= PRESSURE_DISK)
        log_line(LOG_INFO, "writing works again: uploads go on");
    uploads->pressure = pressure;
    retry_blocked(uploads);
}

void uploads_stop(struct uploads *uploads)
{
    uploads->is_stopping = true;
    retry_blocked(uploads);
}
