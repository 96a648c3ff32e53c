#include "client/upload/conversation.h"

#include "client/upload/clock_meter.h"
#include "client/upload/link.h"
#include "protocol/base/message.h"

#include <stdio.h>

#define PING_MS 10000
#define WELCOME_MS 10000
#define SILENCE_MS 30000
#define MAX_WINDOW_BYTES (64 * MIB) /* bounds what waits in memory, whatever the server allows */

enum stage {
    STAGE_CONNECTING,
    STAGE_GREETING,
    STAGE_SENDING,
    STAGE_DRAINING,  /* the feed was cut, and what it gave is not all acknowledged */
    STAGE_FINISHING, /* the finish is sent */
};

struct conversation {
    struct conversation_owner *owner;
    struct feed *feed;
    struct link *link;
    struct link_owner link_owner;
    uv_idle_t pump; /* sends one piece in each turn of the loop, so that replies are read between */
    enum stage stage;

    char trace_id[sizeof((struct upload_status *)NULL)->trace_id];
    uint64_t window_bytes;
    uint64_t sent;
    uint64_t acknowledged;
    struct piece piece; /* taken from the feed and not yet sent, unless its size is 0 */
    uint64_t reported_losses;
    struct error cut;

    struct clock_meter meter;
    bool awaits_pong;
    bool checked_clock_at_end;
    bool is_paused;
    uint64_t delivered;
    uint64_t heard_ms; /* the last sign of life */
    uint64_t pinged_ms;
};

#define FRAME(NAME, ...)                                                                           \
    (&(ClientFrame){PROTOBUF_C_MESSAGE_INIT(&client_frame__descriptor),                            \
                    CLIENT_FRAME__BODY_##NAME,                                                     \
                    {__VA_ARGS__}})

static void end(struct conversation *conversation, enum upload_outcome outcome,
                const struct error *error)
{
    conversation->owner->status.error = *error;
    conversation->owner->ended(conversation->owner, outcome, NULL);
}

/* Returns the reading that the ping or hello carries. */
static int64_t await_pong(struct conversation *conversation)
{
    conversation->awaits_pong = true;
    conversation->pinged_ms = uv_now(conversation->pump.loop);
    conversation->meter.ping = clock_read();
    return conversation->meter.ping.realtime_ns;
}

static void send_ping(struct conversation *conversation)
{
    UploadPing ping = UPLOAD_PING__INIT;
    ping.realtime_ns = await_pong(conversation);
    link_send(conversation->link, FRAME(PING, .ping = &ping));
}

/* Data is held back meanwhile, since a ping that queues behind it measures only the queue. */
static bool measure_if_stale(struct conversation *conversation)
{
    if (conversation->meter.pongs_wanted > 0 ||
        !clock_meter_is_stale(&conversation->meter, clock_read()))
        return false;
    clock_meter_begin(&conversation->meter);
    if (!conversation->awaits_pong)
        send_ping(conversation);
    return true;
}

static void report_losses(struct conversation *conversation)
{
    const struct feed_status status = conversation->feed->status(conversation->feed);
    if (status.lost_packets == conversation->reported_losses)
        return;
    UploadLoss loss = UPLOAD_LOSS__INIT;
    loss.packets = conversation->reported_losses = status.lost_packets;
    loss.bytes = status.lost_bytes;
    link_send(conversation->link, FRAME(LOSS, .loss = &loss));
}

static bool send_piece(struct conversation *conversation)
{
    const uint64_t in_flight = conversation->sent - conversation->acknowledged;
    if (in_flight > 0 && in_flight + conversation->piece.size > conversation->window_bytes)
        return false;
    UploadData data = UPLOAD_DATA__INIT;
    data.offset = conversation->piece.offset;
    data.zstd_frame = message_borrow(buffer_bytes(&conversation->piece.frame));
    link_send(conversation->link, FRAME(DATA, .data = &data));
    conversation->sent += conversation->piece.size;
    conversation->piece.size = 0;
    return true;
}

static void send_finish(struct conversation *conversation)
{
    UploadFinish finish = UPLOAD_FINISH__INIT;
    finish.offset = conversation->sent;
    link_send(conversation->link, FRAME(FINISH, .finish = &finish));
    conversation->stage = STAGE_FINISHING;
}

/* Returns whether there may be more to do at once. */
static bool send_next(struct conversation *conversation)
{
    if (conversation->stage == STAGE_DRAINING && conversation->acknowledged == conversation->sent &&
        !conversation->awaits_pong)
        end(conversation, UPLOAD_CUT, &conversation->cut);
    if (conversation->stage != STAGE_SENDING || conversation->meter.pongs_wanted > 0)
        return false;
    const enum feed_result result =
        conversation->piece.size > 0
            ? FEED_PIECE
            : conversation->feed->next(conversation->feed, &conversation->piece,
                                       &conversation->cut);
    switch (result) {
    case FEED_PIECE:
        return send_piece(conversation);
    case FEED_END:
        report_losses(conversation);
        if (conversation->checked_clock_at_end || !measure_if_stale(conversation))
            send_finish(conversation);
        conversation->checked_clock_at_end = true;
        break;
    case FEED_CUT:
        report_losses(conversation);
        conversation->stage = STAGE_DRAINING;
        if (!conversation->awaits_pong)
            send_ping(conversation); /* its answer shows that the server has read the losses */
        break;
    case FEED_WAIT:
        break;
    }
    return false;
}

static void on_pump(uv_idle_t *pump)
{
    if (!send_next(CONTAINER_OF(pump, struct conversation, pump)))
        uv_idle_stop(pump);
}

void conversation_wake(struct conversation *conversation)
{
    uv_idle_start(&conversation->pump, on_pump);
}

static void on_pong(struct conversation *conversation, const UploadPong *pong)
{
    conversation->awaits_pong = false;
    if (clock_meter_add(&conversation->meter, pong, clock_read()))
        link_send(conversation->link, FRAME(CLOCK, .clock = &conversation->meter.best));
    else if (conversation->meter.pongs_wanted > 0)
        send_ping(conversation);
}

static void publish_id(struct conversation *conversation)
{
    memcpy(conversation->owner->status.trace_id, conversation->trace_id,
           sizeof conversation->trace_id);
}

static bool resume_feed(struct conversation *conversation, const UploadWelcome *welcome,
                        struct error *error)
{
    if (!conversation->feed->seek(conversation->feed, welcome->offset, welcome->prefix_hash, error))
        return false;
    if (welcome->is_complete &&
        conversation->feed->next(conversation->feed, &conversation->piece, error) == FEED_PIECE)
        return FAIL(error, ERROR_CONFLICT, "the server holds only its start, as a finished trace");
    return true;
}

static void on_welcome(struct conversation *conversation, const UploadWelcome *welcome)
{
    struct upload_status *status = &conversation->owner->status;
    status->was_welcomed = true;
    conversation->stage = STAGE_SENDING;
    conversation->window_bytes = MIN(welcome->window_bytes, MAX_WINDOW_BYTES);
    conversation->sent = conversation->acknowledged = welcome->offset;
    (void)snprintf(conversation->trace_id, sizeof conversation->trace_id, "%s", welcome->trace_id);
    const struct clock_reading now = clock_read();

    struct error error;
    if (!resume_feed(conversation, welcome, &error)) {
        end(conversation, UPLOAD_REFUSED, &error);
        return;
    }
    uv_update_time(
        conversation->pump.loop); /* checking a long prefix is not the server's silence */
    conversation->heard_ms = uv_now(conversation->pump.loop);
    conversation->awaits_pong = false;
    if (welcome->is_complete) {
        send_finish(conversation);
    } else {
        clock_meter_begin(&conversation->meter);
        if (welcome->pong)
            clock_meter_add(&conversation->meter, welcome->pong, now);
        send_ping(conversation);
    }
    const bool is_progress = welcome->offset > status->acknowledged;
    status->acknowledged = welcome->offset;
    status->error = (struct error){0};
    conversation->owner->changed(conversation->owner, is_progress);
}

static void on_ack(struct conversation *conversation, const UploadAck *ack)
{
    struct upload_status *status = &conversation->owner->status;
    const bool is_progress = ack->offset > conversation->acknowledged;
    status->acknowledged = conversation->acknowledged = MIN(ack->offset, conversation->sent);
    conversation->is_paused = ack->paused[0] != '\0';
    status->error = (struct error){0};
    if (conversation->is_paused)
        error_set(&status->error, ERROR_UNAVAILABLE, "the server has paused: %s", ack->paused);
    /* The server forgets a trace with no packets, so until it has some nothing is safe there. */
    if (ack->has_packets) {
        publish_id(conversation);
        if (conversation->feed->settle) {
            conversation->feed->spare(conversation->feed, ack->shared_offset);
            conversation->feed->settle(conversation->feed, conversation->acknowledged);
        }
    }
    conversation->owner->changed(conversation->owner, is_progress || conversation->is_paused);
}

static void on_error(struct conversation *conversation, const UploadError *refusal)
{
    const enum error_code code = error_code_named(refusal->code);
    /* A conflict is another connection taking the trace over. The next welcome sorts that out. */
    const bool may_pass = code == ERROR_UNAVAILABLE || code == ERROR_TIMEOUT ||
                          code == ERROR_DISK || code == ERROR_CONFLICT;
    const bool needs_rights = code == ERROR_UNAUTHORIZED || code == ERROR_FORBIDDEN;
    const enum upload_outcome outcome = may_pass       ? UPLOAD_RUNNING
                                        : needs_rights ? UPLOAD_POSTPONED
                                                       : UPLOAD_REFUSED;
    struct error error;
    error_set(&error, code, "%s", refusal->message);
    end(conversation, outcome, &error);
}

static void on_received(struct link_owner *link_owner, const ServerFrame *frame)
{
    struct conversation *conversation = CONTAINER_OF(link_owner, struct conversation, link_owner);
    conversation->heard_ms = uv_now(conversation->pump.loop);
    conversation_wake(conversation);
    if (frame->body_case == SERVER_FRAME__BODY_ERROR) {
        on_error(conversation, frame->error);
    } else if (conversation->stage == STAGE_GREETING) {
        if (frame->body_case == SERVER_FRAME__BODY_WELCOME)
            on_welcome(conversation, frame->welcome);
    } else if (frame->body_case == SERVER_FRAME__BODY_ACK) {
        on_ack(conversation, frame->ack);
    } else if (frame->body_case == SERVER_FRAME__BODY_PONG) {
        on_pong(conversation, frame->pong);
    } else if (frame->body_case == SERVER_FRAME__BODY_DONE) {
        publish_id(conversation);
        conversation->owner->status.error = (struct error){0};
        conversation->owner->ended(conversation->owner, UPLOAD_DONE, frame->done->description_json);
    }
}

static void on_connected(struct link_owner *link_owner)
{
    struct conversation *conversation = CONTAINER_OF(link_owner, struct conversation, link_owner);
    conversation->owner->was_connected = true;
    conversation->stage = STAGE_GREETING;
    conversation->heard_ms = uv_now(conversation->pump.loop);
    UploadHello hello = *conversation->owner->request->hello;
    hello.version = UPLOAD_VERSION;
    if (conversation->feed->least_offset)
        hello.least_offset = conversation->feed->least_offset(conversation->feed);
    hello.token = (char *)conversation->owner->request->server.credentials.token;
    hello.realtime_ns = await_pong(conversation);
    link_send(conversation->link, FRAME(HELLO, .hello = &hello));
}

static void on_failed(struct link_owner *link_owner, const struct error *cause)
{
    struct conversation *conversation = CONTAINER_OF(link_owner, struct conversation, link_owner);
    struct error error = *cause;
    error_prefix(&error, "%s %s", conversation->stage > STAGE_GREETING ? "lost" : "cannot reach",
                 conversation->owner->request->server.url);
    /* Where the server is expected, a bad certificate or a stranger is a lapse or a captive portal.
     */
    const bool may_pass = error.code == ERROR_UNAVAILABLE ||
                          conversation->owner->status.was_welcomed ||
                          conversation->owner->request->waits_for_server;
    end(conversation, may_pass ? UPLOAD_RUNNING : UPLOAD_POSTPONED, &error);
}

void conversation_tick(struct conversation *conversation)
{
    if (conversation->stage == STAGE_CONNECTING)
        return;
    const uint64_t now_ms = uv_now(conversation->pump.loop);
    const uint64_t delivered = link_delivered(conversation->link);
    if (conversation->stage != STAGE_GREETING &&
        (delivered > conversation->delivered || conversation->is_paused))
        conversation->heard_ms = now_ms;
    conversation->delivered = delivered;
    if (now_ms - conversation->heard_ms >
        (conversation->stage == STAGE_GREETING ? WELCOME_MS : SILENCE_MS)) {
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE, "it does not answer");
        on_failed(&conversation->link_owner, &error);
    } else if (conversation->stage == STAGE_SENDING) {
        report_losses(conversation);
        if (!measure_if_stale(conversation) && !conversation->awaits_pong &&
            now_ms - conversation->pinged_ms >= PING_MS)
            send_ping(conversation);
    }
}

struct conversation *conversation_open(uv_loop_t *loop, struct conversation_owner *owner,
                                       struct error *error)
{
    struct conversation *conversation = NEW(struct conversation);
    conversation->owner = owner;
    conversation->feed = owner->request->feed;
    conversation->link_owner = (struct link_owner){on_connected, on_received, on_failed};
    conversation->link = link_open(loop, &owner->request->server, &conversation->link_owner, error);
    if (!conversation->link) {
        error_prefix(error, "cannot reach %s", owner->request->server.url);
        free(conversation);
        return NULL;
    }
    uv_idle_init(loop, &conversation->pump);
    return conversation;
}

static void on_closed(uv_handle_t *pump)
{
    struct conversation *conversation = CONTAINER_OF(pump, struct conversation, pump);
    buffer_free(&conversation->piece.frame);
    free(conversation);
}

void conversation_close(struct conversation *conversation)
{
    link_close(conversation->link);
    uv_close((uv_handle_t *)&conversation->pump, on_closed);
}
