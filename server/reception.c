#include "server/reception.h"

#include "protocol/upload/frames.h"
#include "server/describe.h"
#include "server/log.h"
#include "server/upload/bare.h"
#include "server/upload/framed.h"
#include "server/upload/report.h"

#define TLS_HANDSHAKE BYTES("\x16")
#define TLS_ALERT_HANDSHAKE_FAILURE BYTES("\x15\x03\x03\x00\x02\x02\x28")

static void refuse(struct connection *connection, const struct error *error)
{
    struct buffer line = {0};
    json_append_line(&line, describe_error(error, NULL));
    connection_write(connection, buffer_bytes(&line));
    connection_finish(connection);
    buffer_free(&line);
}

static void start_tls(struct connection *connection, struct bytes *input)
{
    static const struct error no_tls = {
        ERROR_BAD_REQUEST, "this server has no TLS certificate: use http://, not https://"};
    if (connection->network->certificate) {
        connection_start_tls(connection, input);
        return;
    }
    log_line(LOG_WARNING, "%s: %s", connection->peer.text.whole, no_tls.message);
    connection_write(connection, TLS_ALERT_HANDSHAKE_FAILURE);
    refuse(connection, &no_tls);
}

static void start_bare(struct connection *connection, struct uploads *uploads)
{
    struct error error;
    if (!bare_start(connection, uploads, &error)) {
        report_refusal(WAY_BARE, &connection->peer, &error);
        refuse(connection, &error);
    }
}

static void on_input(struct connection *connection, struct bytes *input)
{
    struct api *api = connection->session;
    bool is_http = false;
    connection_await(connection, AWAIT_HEAD);
    if (bytes_start_with(*input, TLS_HANDSHAKE) && !connection->peer.has_tls) {
        start_tls(connection, input);
        if (connection->is_input_over || input->size == 0)
            return;
    }
    if (bytes_start_with(*input, UPLOAD_MAGIC)) {
        bytes_take(input, UPLOAD_MAGIC.size);
        framed_start(connection, api->uploads);
    } else if (!bytes_start_with(UPLOAD_MAGIC, *input) && !http_may_begin_with(*input, &is_http)) {
        start_bare(connection, api->uploads);
    } else if (is_http) {
        http_start(connection, &api->handler);
    }
    if (connection->protocol != &reception)
        connection->protocol->on_input(connection, input);
}

/* Probes of the port end here, so only a time limit is worth a line in the log. */
static void on_input_end(struct connection *connection, const struct error *cause)
{
    static const struct error too_short = {
        ERROR_NOT_A_TRACE, "this is not a Perfetto trace: it is empty, or only a few letters"};
    if (cause && cause->code == ERROR_TIMEOUT) {
        metrics_count_error(cause);
        log_line(LOG_WARNING, "%s: %s", connection->peer.text.whole, cause->message);
    }
    refuse(connection, cause ? cause : &too_short);
}

const struct protocol reception = {.on_input = on_input, .on_input_end = on_input_end};
