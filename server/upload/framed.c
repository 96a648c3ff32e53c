/* The loop answers the hello and pings, since their times are measurements. Every other frame is
 * queued as it came, and a worker decodes it. */
#include "server/upload/framed.h"

#include "protocol/base/limit_hits.h"
#include "protocol/upload/frames.h"
#include "protocol/wire/scanner.h"
#include "server/loop/clock.h"
#include "server/upload/client_frame.h"
#include "server/upload/report.h"

#include <inttypes.h>

#define WINDOW_BYTES (32 * MIB)
#define MAX_HELLO_BYTES (2 * MAX_HEAD_BYTES) /* the labels alone may fill one */

/* The stream before `offset` is wherever the ticket is. */
struct mark {
    uint64_t offset;
    uint64_t ticket;
};

struct framed {
    struct sender sender;
    struct connection *connection;
    struct uploads *uploads;
    struct upload *upload; /* from the hello to the outcome */
    UploadPong hello_pong;
    bool is_welcomed;
    UploadAck ack; /* the last one sent */
    struct mark durable;
    struct mark unshared; /* the oldest that we watch for in the bucket */
    enum upload_pause pause;
    bool is_pause_long; /* it was the same at the last tick */
    enum upload_pause told_pause;
};

#define SEND(framed, NAME, name, message)                                                          \
    do {                                                                                           \
        ServerFrame outgoing = SERVER_FRAME__INIT;                                                 \
        outgoing.body_case = SERVER_FRAME__BODY_##NAME;                                            \
        outgoing.name = (message);                                                                 \
        send_frame(framed, &outgoing);                                                             \
    } while (0)

static void send_frame(struct framed *framed, const ServerFrame *frame)
{
    struct buffer out = {0};
    frame_write(&out, &frame->base);
    connection_write(framed->connection, buffer_bytes(&out));
    buffer_free(&out);
}

/* Returns whether more is in the bucket than the client has been told. */
static bool note_sharing(struct framed *framed)
{
    const uint64_t ticket = store_shared(framed->uploads->store);
    const uint64_t told = framed->ack.shared_offset;
    if (framed->unshared.ticket <= ticket) {
        framed->ack.shared_offset =
            (framed->durable.ticket <= ticket ? framed->durable : framed->unshared).offset;
        framed->unshared = framed->durable;
    }
    return framed->ack.shared_offset > told;
}

static void send_ack(struct framed *framed, enum upload_pause pause)
{
    if (!framed->is_welcomed)
        return;
    note_sharing(framed);
    framed->told_pause = pause;
    framed->ack.paused = (char *)upload_pause_reason(pause);
    SEND(framed, ACK, ack, &framed->ack);
}

static void send_welcome(struct framed *framed, const struct ingest_status *status)
{
    struct trace_id_text id = trace_id_format(status->id);
    UploadWelcome welcome = UPLOAD_WELCOME__INIT;
    welcome.trace_id = id.text;
    welcome.epoch = status->epoch;
    welcome.offset = status->offset;
    welcome.prefix_hash = status->prefix_hash;
    welcome.is_complete = status->is_complete;
    welcome.window_bytes = WINDOW_BYTES;
    welcome.pong = &framed->hello_pong;
    welcome.pong->sent_ns = realtime_ns();
    SEND(framed, WELCOME, welcome, &welcome);
    framed->is_welcomed = true;
}

static void send_error(struct framed *framed, const struct error *error)
{
    UploadError message = UPLOAD_ERROR__INIT;
    message.code = (char *)error_code_name(error->code);
    message.message = (char *)error->message;
    SEND(framed, ERROR, error, &message);
}

static void on_durable(struct sender *sender, const struct ingest_status *status)
{
    struct framed *framed = CONTAINER_OF(sender, struct framed, sender);
    framed->durable = (struct mark){status->offset, status->ticket};
    framed->ack.offset = status->offset;
    framed->ack.has_packets = status->has_packets;
    if (framed->is_welcomed) {
        send_ack(framed, framed->told_pause);
        return;
    }
    send_welcome(framed, status);
    if (status->has_packets && !status->is_complete)
        send_ack(framed, PAUSE_NONE); /* a welcome cannot say so */
}

/* A backlog or a rate limit may come and go many times a second, so only a long one is told. */
static void on_pause(struct sender *sender, enum upload_pause pause)
{
    struct framed *framed = CONTAINER_OF(sender, struct framed, sender);
    const enum upload_pause news =
        pause == PAUSE_BACKLOG || pause == PAUSE_RATE ? PAUSE_NONE : pause;
    framed->pause = pause;
    framed->is_pause_long = false;
    connection_pause(framed->connection, pause != PAUSE_NONE);
    if (news != framed->told_pause)
        send_ack(framed, news);
}

/* Pings go unread during a pause, so repeating its reason shows the client that we are alive. A
 * full or failing disk is told to everyone, since it can hold up a welcome or what was read before.
 */
static void on_tick(struct connection *connection)
{
    struct framed *framed = connection->session;
    const enum upload_pause pause = framed->uploads->pressure >= PRESSURE_DISK
                                        ? uploads_pause(framed->uploads)
                                    : framed->is_pause_long ? framed->pause
                                                            : PAUSE_NONE;
    const bool has_lifted = framed->told_pause != PAUSE_NONE && framed->pause == PAUSE_NONE;
    framed->is_pause_long = true;
    if (pause >= PAUSE_DISK && !framed->is_welcomed) {
        struct error error;
        error_set(&error, ERROR_DISK, "%s", upload_pause_reason(pause));
        send_error(framed, &error);
        connection_finish(connection);
    } else if ((pause != PAUSE_NONE || has_lifted) && !connection_has_backlog(connection)) {
        send_ack(framed, pause);
    } else if (framed->upload && !connection_has_backlog(connection) && note_sharing(framed)) {
        send_ack(framed, framed->told_pause);
    }
}

static void on_outcome(struct sender *sender, const struct upload_outcome *outcome)
{
    struct framed *framed = CONTAINER_OF(sender, struct framed, sender);
    framed->upload = NULL;
    if (outcome->error.code != ERROR_NONE) {
        send_error(framed, &outcome->error);
    } else if (!outcome->was_dropped) {
        UploadDone done = UPLOAD_DONE__INIT;
        done.description_json =
            string_copy((struct bytes){outcome->json.data, outcome->json.size - strlen("\n")});
        SEND(framed, DONE, done, &done);
        free(done.description_json);
    }
    connection_finish(framed->connection);
}

static UploadPong pong_for(int64_t ping_realtime_ns, int64_t received_ns)
{
    UploadPong pong = UPLOAD_PONG__INIT;
    pong.ping_realtime_ns = ping_realtime_ns;
    pong.received_ns = received_ns;
    pong.sent_ns = realtime_ns();
    return pong;
}

static bool begin(struct framed *framed, const UploadHello *hello, struct error *error)
{
    if (hello->version != UPLOAD_VERSION)
        return FAIL(error, ERROR_BAD_REQUEST,
                    "this server speaks version %d of the upload protocol, not %" PRIu32,
                    UPLOAD_VERSION, hello->version);
    const struct token *token = NULL;
    if (!gate_identify(framed->uploads->gate, bytes_of(hello->token), &token, error))
        return false;
    struct label *labels = memory_zeroed(hello->n_labels, sizeof *labels);
    for (size_t i = 0; i < hello->n_labels; i++)
        labels[i] = (struct label){hello->labels[i]->key, hello->labels[i]->value};
    const struct ingest_request request = {.source = hello->source,
                                           .labels = labels,
                                           .label_count = hello->n_labels,
                                           .key = message_bytes(hello->key),
                                           .least_offset = hello->least_offset};
    framed->upload =
        upload_begin(framed->uploads, &framed->sender, framed->connection, token, request, error);
    free(labels);
    connection_await(framed->connection, AWAIT_STREAM);
    return framed->upload != NULL;
}

static bool answer(struct framed *framed, const ClientFrame *frame, int64_t received_ns,
                   struct error *error)
{
    if (!framed->upload) {
        if (frame->body_case != CLIENT_FRAME__BODY_HELLO)
            return FAIL(error, ERROR_BAD_REQUEST, "the first frame must be a hello");
        framed->hello_pong = pong_for(frame->hello->realtime_ns, received_ns);
        return begin(framed, frame->hello, error);
    }
    if (frame->body_case != CLIENT_FRAME__BODY_PING)
        return FAIL(error, ERROR_BAD_REQUEST, "a frame may hold only one message");
    /* A pong that had to queue would measure nothing, and a peer that never reads gets no more. */
    if (!connection_has_backlog(framed->connection)) {
        UploadPong pong = pong_for(frame->ping->realtime_ns, received_ns);
        SEND(framed, PONG, pong, &pong);
    }
    return true;
}

static bool is_ping(struct bytes message)
{
    struct field first;
    return scan_field(&message, &first) && first.number == CLIENT_FRAME__BODY_PING;
}

static bool take_frames(struct framed *framed, struct bytes *input, struct error *error)
{
    const int64_t received_ns = realtime_ns();
    for (;;) {
        const uint8_t *start = input->data;
        struct bytes message;
        if (!frame_read(input, &message, error))
            return false;
        if (!message.data)
            return true;
        if (framed->upload && !is_ping(message)) {
            upload_write(framed->upload, bytes_between(start, input->data));
            continue;
        }
        if (message.size > MAX_HELLO_BYTES)
            return FAIL_AT(LIMIT_HELLO_BYTES, error, ERROR_LIMIT,
                           "max_hello_bytes: a hello may have %zu bytes", MAX_HELLO_BYTES);
        ClientFrame *frame = client_frame_unpack(message, error);
        const bool ok = frame && answer(framed, frame, received_ns, error);
        MESSAGE_FREE(frame);
        if (!ok)
            return false;
    }
}

static void on_input(struct connection *connection, struct bytes *input)
{
    struct error error;
    if (!take_frames(connection->session, input, &error))
        connection_end_input(connection, &error);
}

/* Only a finish frame ends a trace cleanly, and one that is still queued comes before this. */
static void on_input_end(struct connection *connection, const struct error *cause)
{
    struct framed *framed = connection->session;
    if (!cause)
        cause = &connection_lost;
    if (framed->upload) {
        upload_end(framed->upload, cause);
        return;
    }
    report_refusal(WAY_FRAMED, &connection->peer, cause);
    send_error(framed, cause);
    connection_finish(connection);
}

static void on_closed(struct connection *connection)
{
    struct framed *framed = connection->session;
    if (framed->upload)
        upload_detach(framed->upload);
    free(framed);
}

void framed_start(struct connection *connection, struct uploads *uploads)
{
    static const struct protocol protocol = {.on_input = on_input,
                                             .on_input_end = on_input_end,
                                             .on_tick = on_tick,
                                             .on_closed = on_closed};
    struct framed *framed = NEW(struct framed);
    framed->sender =
        (struct sender){WAY_FRAMED, client_frame_offer, on_durable, on_pause, on_outcome};
    framed->connection = connection;
    framed->uploads = uploads;
    upload_ack__init(&framed->ack);
    connection->protocol = &protocol;
    connection->session = framed;
}
