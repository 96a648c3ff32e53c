/* Parsing requests, and the life of a connection from one to the next. */
#include "server/http/session.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/memory.h"

#include <strings.h>

#define MAX_BODY_BYTES (512 * KIB) /* all the labels a trace may have, with every byte escaped */

static struct session *session_of(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct session, parser);
}

static struct bytes span(const char *text, size_t size)
{
    return (struct bytes){(const uint8_t *)text, size};
}

static void end_body(struct request *request, const struct error *cause)
{
    struct body_sink *sink = request ? request->sink : NULL;
    if (sink) {
        request->sink = NULL;
        sink->end(sink, cause);
    }
}

static void refuse_over_limit(struct session *session, llhttp_status_t status, enum limit limit,
                              size_t bytes)
{
    struct error error;
    limit_hit(limit);
    error_set(&error, ERROR_LIMIT, "%s: the request is longer than %zu bytes", limit_name(limit),
              bytes);
    if (session->request)
        session->request->limit_status = status;
    connection_end_input(session->connection, &error);
}

static int on_message_begin(llhttp_t *parser)
{
    struct session *session = session_of(parser);
    session->request = NEW(struct request);
    session->request->session = session;
    session->request->method = HTTP_GET;
    session->request->peer = session->connection->peer.text;
    session->request->began_ns = uv_hrtime();
    session->request->limit_status = HTTP_STATUS_BAD_REQUEST;
    connection_await(session->connection, AWAIT_HEAD);
    return HPE_OK;
}

static int on_url(llhttp_t *parser, const char *text, size_t size)
{
    buffer_append(&session_of(parser)->request->target, span(text, size));
    return HPE_OK;
}

static int on_header_field(llhttp_t *parser, const char *text, size_t size)
{
    struct session *session = session_of(parser);
    if (session->stage == STAGE_HEAD) /* and not a trailer */
        buffer_append(&session->header_name, span(text, size));
    return HPE_OK;
}

static int on_header_field_complete(llhttp_t *parser)
{
    static const char *const names[HEADER_COUNT] = {
        [HEADER_ACCEPT_ENCODING] = "Accept-Encoding",
        [HEADER_AUTHORIZATION] = "Authorization",
        [HEADER_EXPECT] = "Expect",
        [HEADER_HOST] = "Host",
        [HEADER_ORIGIN] = "Origin",
    };
    struct session *session = session_of(parser);
    session->header_value = NULL;
    for (size_t i = 0; i < HEADER_COUNT; i++)
        if (strcasecmp(buffer_string(&session->header_name), names[i]) == 0)
            session->header_value = &session->request->headers[i];
    if (session->header_value && session->header_value->size > 0)
        buffer_append_byte(session->header_value, ',');
    buffer_free(&session->header_name);
    return HPE_OK;
}

static int on_header_value(llhttp_t *parser, const char *text, size_t size)
{
    struct session *session = session_of(parser);
    if (session->header_value)
        buffer_append(session->header_value, span(text, size));
    return HPE_OK;
}

static int on_header_value_complete(llhttp_t *parser)
{
    struct buffer *value = session_of(parser)->header_value;
    while (value && value->size > 0 && strchr(" \t", value->data[value->size - 1]))
        value->size--;
    return HPE_OK;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct session *session = session_of(parser);
    struct request *request = session->request;
    parser->upgrade = false; /* declined, so the body and the next request are still HTTP */
    request->method = parser->method;
    request->is_http_1_0 = parser->http_major * 10 + parser->http_minor <= 10;
    session->stage = STAGE_BODY;
    session->has_body = (parser->flags & F_TRANSFER_ENCODING) || parser->content_length > 0;
    session->is_last_request = request->is_http_1_0 || !llhttp_should_keep_alive(parser);
    session->handler->handle(session->handler, request);
    return HPE_OK;
}

static int on_body(llhttp_t *parser, const char *text, size_t size)
{
    struct session *session = session_of(parser);
    struct request *request = session->request;
    if (!request || !request->sink)
        return HPE_OK;
    if (request->sink->write)
        request->sink->write(request->sink, span(text, size));
    else if (request->body.size + size <= MAX_BODY_BYTES)
        buffer_append(&request->body, span(text, size));
    else
        refuse_over_limit(session, HTTP_STATUS_PAYLOAD_TOO_LARGE, LIMIT_BODY_BYTES, MAX_BODY_BYTES);
    return HPE_OK;
}

static int on_message_complete(llhttp_t *parser)
{
    struct session *session = session_of(parser);
    session->stage = STAGE_RECEIVED;
    connection_await(session->connection, AWAIT_NOTHING);
    connection_pause(session->connection, false); /* to notice if the client goes */
    end_body(session->request, NULL);
    return HPE_PAUSED;
}

static void begin_request(struct session *session)
{
    static const llhttp_settings_t settings = {
        .on_message_begin = on_message_begin,
        .on_url = on_url,
        .on_header_field = on_header_field,
        .on_header_field_complete = on_header_field_complete,
        .on_header_value = on_header_value,
        .on_header_value_complete = on_header_value_complete,
        .on_headers_complete = on_headers_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    llhttp_init(&session->parser, HTTP_REQUEST, &settings);
    session->stage = STAGE_HEAD;
    session->head_bytes = 0;
}

/* Whether a request is in, and its response is out. */
static bool is_between_requests(const struct session *session)
{
    return session->stage == STAGE_RECEIVED && !session->request &&
           !connection_has_backlog(session->connection);
}

static void await_next_request(struct session *session)
{
    if (is_between_requests(session)) {
        connection_await(session->connection, AWAIT_NEXT_REQUEST);
        connection_pause(session->connection, false);
    }
}

static void parse(struct session *session, struct bytes *input)
{
    const char *text = (const char *)input->data;
    size_t size = input->size;
    if (session->stage == STAGE_HEAD) {
        size = MIN(size, MAX_HEAD_BYTES - session->head_bytes);
        session->head_bytes += size;
    }
    const llhttp_errno_t status = llhttp_execute(&session->parser, text, size);
    if (status == HPE_PAUSED)
        size = (size_t)(llhttp_get_error_pos(&session->parser) - text);
    bytes_take(input, size);
    if (status != HPE_OK && status != HPE_PAUSED) {
        struct error error;
        error_set(&error, ERROR_BAD_REQUEST, "malformed HTTP: %s",
                  llhttp_get_error_reason(&session->parser));
        connection_end_input(session->connection, &error);
    } else if (session->stage == STAGE_HEAD && session->head_bytes == MAX_HEAD_BYTES) {
        refuse_over_limit(session, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE, LIMIT_HEAD_BYTES,
                          MAX_HEAD_BYTES);
    }
}

static size_t unfinished_bytes(const struct session *session)
{
    if (session->stage == STAGE_HEAD)
        return session->head_bytes;
    return session->stage == STAGE_BODY && session->request ? session->request->body.capacity : 0;
}

/* Takes at most one request in each turn of the loop. */
static void on_input(struct connection *connection, struct bytes *input)
{
    struct session *session = connection->session;
    if (is_between_requests(session))
        begin_request(session);
    while (input->size > 0 && session->stage != STAGE_RECEIVED && !connection->is_input_over)
        parse(session, input);
    connection->session_bytes = unfinished_bytes(session);
    if (input->size > 0)
        connection_pause(connection, true);
    await_next_request(session);
}

static void on_input_end(struct connection *connection, const struct error *cause)
{
    static const struct error cut_short = {ERROR_BAD_REQUEST, "the request's head is cut short"};
    struct session *session = connection->session;
    session->is_last_request = true;
    if (!session->request)
        connection_finish(connection);
    else if (session->stage == STAGE_HEAD)
        response_fail(session->request, cause ? cause : &cut_short);
    else
        end_body(session->request, cause ? cause : &connection_lost);
}

static void on_drained(struct connection *connection)
{
    struct session *session = connection->session;
    if (session->request && session->request->source)
        session->request->source->proceed(session->request->source);
    else
        await_next_request(session);
}

static void on_closed(struct connection *connection)
{
    struct session *session = connection->session;
    struct request *request = session->request;
    if (request) {
        request->session = NULL;
        if (session->stage == STAGE_HEAD)
            request_release(request);
        else if (request->source)
            request->source->proceed(request->source);
        else
            end_body(request, &connection_lost);
    }
    buffer_free(&session->header_name);
    free(session);
}

bool http_may_begin_with(struct bytes head, bool *is_certain)
{
#define METHOD_AND_SPACE(number, name, text) #text " ",
    static const char *const openings[] = {HTTP_METHOD_MAP(METHOD_AND_SPACE)};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        *is_certain = bytes_start_with(head, bytes_of(openings[i]));
        if (*is_certain || bytes_start_with(bytes_of(openings[i]), head))
            return true;
    }
    return false;
}

void http_start(struct connection *connection, struct http_handler *handler)
{
    static const struct protocol protocol = {.on_input = on_input,
                                             .on_input_end = on_input_end,
                                             .on_drained = on_drained,
                                             .on_closed = on_closed};
    struct session *session = NEW(struct session);
    session->connection = connection;
    session->handler = handler;
    begin_request(session);
    connection->protocol = &protocol;
    connection->session = session;
}

struct connection *request_connection(const struct request *request)
{
    return request->session->connection;
}

void request_abort(struct request *request, const struct error *cause)
{
    request->failure = *cause;
    if (request->session)
        connection_close(request->session->connection);
}

void request_read_body(struct request *request, struct body_sink *sink)
{
    struct connection *connection = request->session->connection;
    request->sink = sink;
    if (sink->write)
        connection_await(connection, AWAIT_STREAM);
    if (!request->is_http_1_0 &&
        strcasecmp(buffer_string(&request->headers[HEADER_EXPECT]), "100-continue") == 0)
        connection_write(connection, BYTES("HTTP/1.1 100 Continue\r\n\r\n"));
}

void request_pause_body(struct request *request, bool is_paused)
{
    if (request->session && request->session->stage == STAGE_BODY)
        connection_pause(request->session->connection, is_paused);
}

bool request_is_abandoned(const struct request *request)
{
    return !request->session || request->session->connection->is_input_over;
}

/* The rest of an unwanted body could be endless, or withheld until we say to continue. */
bool session_is_ending(struct session *session)
{
    if (session->stage == STAGE_BODY && session->has_body)
        session->is_last_request = true;
    return session->is_last_request;
}

void request_release(struct request *request)
{
    struct session *session = request->session;
    for (size_t i = 0; i < HEADER_COUNT; i++)
        buffer_free(&request->headers[i]);
    buffer_free(&request->target);
    buffer_free(&request->body);
    buffer_free(&request->response_headers);
    free(request);
    if (!session)
        return;
    session->request = NULL;
    session->header_value = NULL;
    if (session->is_last_request)
        connection_finish(session->connection);
    else
        await_next_request(session);
}
