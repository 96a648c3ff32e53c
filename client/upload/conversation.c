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

#define SEND(self, NAME, name, message)                                                            \
    link_send((self)->link, &(ClientFrame){PROTOBUF_C_MESSAGE_INIT(&client_frame__descriptor),     \
                                           CLIENT_FRAME__BODY_##NAME,                              \
                                           {.name = (message)}})

static void end(struct conversation *self, enum upload_outcome outcome, const struct error *error)
{
    self->owner->status.error = *error;
    self->owner->ended(self->owner, outcome, NULL);
}

/* Returns the reading that the ping or hello carries. */
static int64_t await_pong(struct conversation *self)
{
    self->awaits_pong = true;
    self->pinged_ms = uv_now(self->pump.loop);
    self->meter.ping = clock_read();
    return self->meter.ping.realtime_ns;
}

static void send_ping(struct conversation *self)
{
    UploadPing ping = UPLOAD_PING__INIT;
    ping.realtime_ns = await_pong(self);
    SEND(self, PING, ping, &ping);
}

/* Data is held back meanwhile, since a ping that queues behind it measures only the queue. */
static bool measure_if_stale(struct conversation *self)
{
    if (self->meter.pongs_wanted > 0 || !clock_meter_is_stale(&self->meter, clock_read()))
        return false;
    clock_meter_begin(&self->meter);
    if (!self->awaits_pong)
        send_ping(self);
    return true;
}

static void report_losses(struct conversation *self)
{
    const struct feed_status status = self->feed->status(self->feed);
    if (status.lost_packets == self->reported_losses)
        return;
    UploadLoss loss = UPLOAD_LOSS__INIT;
    loss.packets = self->reported_losses = status.lost_packets;
    loss.bytes = status.lost_bytes;
    SEND(self, LOSS, loss, &loss);
}

static bool send_piece(struct conversation *self)
{
    const uint64_t in_flight = self->sent - self->acknowledged;
    if (in_flight > 0 && in_flight + self->piece.size > self->window_bytes)
        return false;
    UploadData data = UPLOAD_DATA__INIT;
    data.offset = self->piece.offset;
    data.zstd_frame = message_borrow(buffer_bytes(&self->piece.frame));
    SEND(self, DATA, data, &data);
    self->sent += self->piece.size;
    self->piece.size = 0;
    return true;
}

static void send_finish(struct conversation *self)
{
    UploadFinish finish = UPLOAD_FINISH__INIT;
    finish.offset = self->sent;
    SEND(self, FINISH, finish, &finish);
    self->stage = STAGE_FINISHING;
}

/* Returns whether there may be more to do at once. */
static bool send_next(struct conversation *self)
{
    if (self->stage == STAGE_DRAINING && self->acknowledged == self->sent && !self->awaits_pong)
        end(self, UPLOAD_CUT, &self->cut);
    if (self->stage != STAGE_SENDING || self->meter.pongs_wanted > 0)
        return false;
    switch (self->piece.size > 0 ? FEED_PIECE
                                 : self->feed->next(self->feed, &self->piece, &self->cut)) {
    case FEED_PIECE:
        return send_piece(self);
    case FEED_END:
        report_losses(self);
        if (self->checked_clock_at_end || !measure_if_stale(self))
            send_finish(self);
        self->checked_clock_at_end = true;
        break;
    case FEED_CUT:
        report_losses(self);
        self->stage = STAGE_DRAINING;
        if (!self->awaits_pong)
            send_ping(self); /* its answer shows that the server has read the losses */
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

void conversation_wake(struct conversation *self)
{
    uv_idle_start(&self->pump, on_pump);
}

static void on_pong(struct conversation *self, const UploadPong *pong)
{
    self->awaits_pong = false;
    if (clock_meter_add(&self->meter, pong, clock_read()))
        SEND(self, CLOCK, clock, &self->meter.best);
    else if (self->meter.pongs_wanted > 0)
        send_ping(self);
}

static void publish_id(struct conversation *self)
{
    memcpy(self->owner->status.trace_id, self->trace_id, sizeof self->trace_id);
}

static bool resume_feed(struct conversation *self, const UploadWelcome *welcome,
                        struct error *error)
{
    if (!self->feed->seek(self->feed, welcome->offset, welcome->prefix_hash, error))
        return false;
    if (welcome->is_complete && self->feed->next(self->feed, &self->piece, error) == FEED_PIECE)
        return FAIL(error, ERROR_CONFLICT, "the server holds only its start, as a finished trace");
    return true;
}

static void on_welcome(struct conversation *self, const UploadWelcome *welcome)
{
    struct upload_status *status = &self->owner->status;
    status->was_welcomed = true;
    self->stage = STAGE_SENDING;
    self->window_bytes = MIN(welcome->window_bytes, MAX_WINDOW_BYTES);
    self->sent = self->acknowledged = welcome->offset;
    (void)snprintf(self->trace_id, sizeof self->trace_id, "%s", welcome->trace_id);
    const struct clock_reading now = clock_read();

    struct error error;
    if (!resume_feed(self, welcome, &error)) {
        end(self, UPLOAD_REFUSED, &error);
        return;
    }
    uv_update_time(self->pump.loop); /* checking a long prefix is not the server's silence */
    self->heard_ms = uv_now(self->pump.loop);
    self->awaits_pong = false;
    if (welcome->is_complete) {
        send_finish(self);
    } else {
        clock_meter_begin(&self->meter);
        if (welcome->pong)
            clock_meter_add(&self->meter, welcome->pong, now);
        send_ping(self);
    }
    const bool is_progress = welcome->offset > status->acknowledged;
    status->acknowledged = welcome->offset;
    status->error = (struct error){0};
    self->owner->changed(self->owner, is_progress);
}

static void on_ack(struct conversation *self, const UploadAck *ack)
{
    struct upload_status *status = &self->owner->status;
    const bool is_progress = ack->offset > self->acknowledged;
    status->acknowledged = self->acknowledged = MIN(ack->offset, self->sent);
    self->is_paused = ack->paused[0] != '\0';
    status->error = (struct error){0};
    if (self->is_paused)
        error_set(&status->error, ERROR_UNAVAILABLE, "the server has paused: %s", ack->paused);
    /* The server forgets a trace with no packets, so until it has some nothing is safe there. */
    if (ack->has_packets) {
        publish_id(self);
        if (self->feed->settle)
            self->feed->settle(self->feed, self->acknowledged);
    }
    self->owner->changed(self->owner, is_progress || self->is_paused);
}

static void on_error(struct conversation *self, const UploadError *refusal)
{
    const enum error_code code = error_code_named(refusal->code);
    /* A conflict is another connection taking the trace over. The next welcome sorts that out. */
    const bool may_pass = code == ERROR_UNAVAILABLE || code == ERROR_TIMEOUT ||
                          code == ERROR_DISK || code == ERROR_CONFLICT;
    const enum upload_outcome outcome = may_pass                  ? UPLOAD_RUNNING
                                        : code == ERROR_FORBIDDEN ? UPLOAD_POSTPONED
                                                                  : UPLOAD_REFUSED;
    struct error error;
    error_set(&error, code, "%s", refusal->message);
    end(self, outcome, &error);
}

static void on_received(struct link_owner *link_owner, const ServerFrame *frame)
{
    struct conversation *self = CONTAINER_OF(link_owner, struct conversation, link_owner);
    self->heard_ms = uv_now(self->pump.loop);
    conversation_wake(self);
    if (frame->body_case == SERVER_FRAME__BODY_ERROR) {
        on_error(self, frame->error);
    } else if (self->stage == STAGE_GREETING) {
        if (frame->body_case == SERVER_FRAME__BODY_WELCOME)
            on_welcome(self, frame->welcome);
    } else if (frame->body_case == SERVER_FRAME__BODY_ACK) {
        on_ack(self, frame->ack);
    } else if (frame->body_case == SERVER_FRAME__BODY_PONG) {
        on_pong(self, frame->pong);
    } else if (frame->body_case == SERVER_FRAME__BODY_DONE) {
        publish_id(self);
        self->owner->status.error = (struct error){0};
        self->owner->ended(self->owner, UPLOAD_DONE, frame->done->description_json);
    }
}

static void on_connected(struct link_owner *link_owner)
{
    struct conversation *self = CONTAINER_OF(link_owner, struct conversation, link_owner);
    self->owner->was_connected = true;
    self->stage = STAGE_GREETING;
    self->heard_ms = uv_now(self->pump.loop);
    UploadHello hello = *self->owner->request->hello;
    hello.version = UPLOAD_VERSION;
    hello.realtime_ns = await_pong(self);
    SEND(self, HELLO, hello, &hello);
}

static void on_failed(struct link_owner *link_owner, const struct error *cause)
{
    struct conversation *self = CONTAINER_OF(link_owner, struct conversation, link_owner);
    struct error error = *cause;
    error_prefix(&error, "%s %s", self->stage > STAGE_GREETING ? "lost" : "cannot reach",
                 self->owner->request->server.url);
    end(self, error.code == ERROR_UNAVAILABLE ? UPLOAD_RUNNING : UPLOAD_POSTPONED, &error);
}

void conversation_tick(struct conversation *self)
{
    if (self->stage == STAGE_CONNECTING)
        return;
    const uint64_t now_ms = uv_now(self->pump.loop);
    const uint64_t delivered = link_delivered(self->link);
    if (self->stage != STAGE_GREETING && (delivered > self->delivered || self->is_paused))
        self->heard_ms = now_ms;
    self->delivered = delivered;
    if (now_ms - self->heard_ms > (self->stage == STAGE_GREETING ? WELCOME_MS : SILENCE_MS)) {
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE, "it does not answer");
        on_failed(&self->link_owner, &error);
    } else if (self->stage == STAGE_SENDING) {
        report_losses(self);
        if (!measure_if_stale(self) && !self->awaits_pong && now_ms - self->pinged_ms >= PING_MS)
            send_ping(self);
    }
}

struct conversation *conversation_open(uv_loop_t *loop, struct conversation_owner *owner,
                                       struct error *error)
{
    struct conversation *self = NEW(struct conversation);
    self->owner = owner;
    self->feed = owner->request->feed;
    self->link_owner = (struct link_owner){on_connected, on_received, on_failed};
    self->link = link_open(loop, &owner->request->server, &self->link_owner, error);
    if (!self->link) {
        error_prefix(error, "cannot reach %s", owner->request->server.url);
        free(self);
        return NULL;
    }
    uv_idle_init(loop, &self->pump);
    return self;
}

static void on_closed(uv_handle_t *pump)
{
    struct conversation *self = CONTAINER_OF(pump, struct conversation, pump);
    buffer_free(&self->piece.frame);
    free(self);
}

void conversation_close(struct conversation *self)
{
    link_close(self->link);
    uv_close((uv_handle_t *)&self->pump, on_closed);
}
