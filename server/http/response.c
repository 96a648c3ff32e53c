/* Writing responses, whole or streamed. */
#include "server/describe.h"
#include "server/http/session.h"
#include "server/log.h"
#include "server/metrics.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

/* llhttp's own names are spelled like NOT_FOUND. */
static const char *reason_phrase(llhttp_status_t status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {
        {200, "OK"},
        {201, "Created"},
        {204, "No Content"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {431, "Request Header Fields Too Large"},
        {500, "Internal Server Error"},
        {503, "Service Unavailable"},
        {507, "Insufficient Storage"},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == (int)status)
            return phrases[i].phrase;
    return "";
}

llhttp_status_t response_status_for(const struct request *request, const struct error *error)
{
    static const llhttp_status_t statuses[ERROR_CODE_COUNT] = {
        [ERROR_BAD_REQUEST] = HTTP_STATUS_BAD_REQUEST,
        [ERROR_NOT_A_TRACE] = HTTP_STATUS_BAD_REQUEST,
        [ERROR_BROKEN_STREAM] = HTTP_STATUS_BAD_REQUEST,
        [ERROR_NOT_FOUND] = HTTP_STATUS_NOT_FOUND,
        [ERROR_UNAUTHORIZED] = HTTP_STATUS_UNAUTHORIZED,
        [ERROR_FORBIDDEN] = HTTP_STATUS_FORBIDDEN,
        [ERROR_METHOD] = HTTP_STATUS_METHOD_NOT_ALLOWED,
        [ERROR_TIMEOUT] = HTTP_STATUS_REQUEST_TIMEOUT,
        [ERROR_CONFLICT] = HTTP_STATUS_CONFLICT,
        [ERROR_UNAVAILABLE] = HTTP_STATUS_SERVICE_UNAVAILABLE,
        [ERROR_DISK] = HTTP_STATUS_INSUFFICIENT_STORAGE,
    };
    if (error->code == ERROR_LIMIT)
        return request->limit_status;
    return statuses[error->code] ? statuses[error->code] : HTTP_STATUS_INTERNAL_SERVER_ERROR;
}

void response_header(struct request *request, const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    buffer_printf(&request->response_headers, "%s\r\n", line);
}

static void write_head(struct request *request, llhttp_status_t status, const char *type,
                       struct bytes body)
{
    request->status = status;
    request->sent_bytes = request->method == HTTP_HEAD ? 0 : body.size;
    if (!request->session)
        return;
    const time_t now = time(NULL);
    struct tm calendar;
    char date[32];
    (void)strftime(date, sizeof date, "%a, %d %b %Y %T GMT", gmtime_r(&now, &calendar));
    if (type)
        response_header(request, "Content-Type: %s", type);
    if (status == HTTP_STATUS_SERVICE_UNAVAILABLE)
        response_header(request, "Retry-After: 1");
    if (status == HTTP_STATUS_UNAUTHORIZED)
        response_header(request, "WWW-Authenticate: Bearer realm=\"tracewell\"");
    if (session_is_ending(request->session))
        response_header(request, "Connection: close");

    struct buffer out = {0};
    buffer_printf(&out,
                  "HTTP/1.1 %d %s\r\nDate: %s\r\nCache-Control: no-store\r\n"
                  "X-Content-Type-Options: nosniff\r\n%s\r\n",
                  (int)status, reason_phrase(status), date,
                  buffer_string(&request->response_headers));
    if (request->method != HTTP_HEAD)
        buffer_append(&out, body);
    connection_write(request->session->connection, buffer_bytes(&out));
    buffer_free(&out);
}

/* The query is left out of the log, since a share link's is a secret; so is one that has lost its
 * question mark on the way. */
static void log_and_release(struct request *request)
{
    const struct error *failure = &request->failure;
    const char *target = buffer_string(&request->target);
    char *path = string_copy((struct bytes){request->target.data, MIN(strcspn(target, "?="), 200)});
    const char *method = llhttp_method_name(request->method);
    const double seconds = (double)(uv_hrtime() - request->began_ns) / NS_PER_S;
    enum log_severity severity = LOG_INFO;
    metrics.responses[request->status]++;
    if (failure->code != ERROR_NONE) {
        const llhttp_status_t status = response_status_for(request, failure);
        severity = status >= HTTP_STATUS_INTERNAL_SERVER_ERROR && failure->code != ERROR_UNAVAILABLE
                       ? LOG_ERROR
                       : LOG_WARNING;
        metrics_count_error(failure);
    }
    log_fields(severity,
               json_pack("{ss ss ss so* si sI sf so* ss*}", "event", "request", "peer",
                         request->peer.whole, "method", method, "path", log_text(path), "status",
                         (int)request->status, "bytes", (json_int_t)request->sent_bytes, "seconds",
                         seconds, "token_id", log_text(request->token_id), "error",
                         failure->code ? error_code_name(failure->code) : NULL),
               "%s: %s %s: %d, %" PRIu64 " bytes in %.3f s%s%s%s%s", request->peer.whole, method,
               path, (int)request->status, request->sent_bytes, seconds,
               request->token_id[0] ? ", token id " : "", request->token_id,
               failure->code ? ": " : "", failure->message);
    free(path);
    request_release(request);
}

void response_send(struct request *request, llhttp_status_t status, const char *type,
                   struct bytes body)
{
    if (status != HTTP_STATUS_NO_CONTENT)
        response_header(request, "Content-Length: %zu", body.size);
    write_head(request, status, type, body);
    log_and_release(request);
}

void response_fail(struct request *request, const struct error *error)
{
    const llhttp_status_t status = response_status_for(request, error);
    request->failure = *error;
    struct buffer body = {0};
    json_append_line(&body, describe_error(error, NULL));
    response_send(request, status, "application/json", buffer_bytes(&body));
    buffer_free(&body);
}

void response_begin(struct request *request, const char *type, struct body_source *source)
{
    request->source = source;
    /* HTTP/1.0 has no chunks: a close ends the body, so only a reset can say that it broke off. */
    if (!request->is_http_1_0)
        response_header(request, "Transfer-Encoding: chunked");
    else if (request->session)
        connection_reset_unless_finished(request->session->connection);
    write_head(request, HTTP_STATUS_OK, type, BYTES(""));
}

enum demand response_demand(const struct request *request)
{
    if (!request->session || request->method == HTTP_HEAD)
        return DEMAND_STOP;
    return connection_has_backlog(request->session->connection) ? DEMAND_WAIT : DEMAND_MORE;
}

static void write_chunk(struct request *request, struct bytes bytes)
{
    char size[24];
    request->sent_bytes += bytes.size;
    (void)snprintf(size, sizeof size, "%zx\r\n", bytes.size);
    const struct bytes parts[] = {bytes_of(size), bytes, BYTES("\r\n")};
    if (request->is_http_1_0)
        connection_write(request->session->connection, bytes);
    else
        connection_write_parts(request->session->connection, parts, COUNT_OF(parts));
}

uint64_t response_stall_ms(const struct request *request)
{
    return request->session ? connection_stall_ms(request->session->connection) : 0;
}

void response_write(struct request *request, struct bytes bytes)
{
    if (bytes.size > 0 && response_demand(request) != DEMAND_STOP)
        write_chunk(request, bytes);
}

void response_end(struct request *request, const struct error *failure)
{
    if (failure && request->method != HTTP_HEAD)
        request_abort(request, failure);
    else if (response_demand(request) != DEMAND_STOP)
        write_chunk(request, BYTES(""));
    log_and_release(request);
}
