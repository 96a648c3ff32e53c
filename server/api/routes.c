/* Every request passes through here: who may ask, which handler, and with what parameters. */
#include "server/api/call.h"

#include <strings.h>

static void handle_health(struct call *call)
{
    response_send(call->request, HTTP_STATUS_OK, JSON_TYPE, BYTES("{\"status\":\"ok\"}\n"));
    call_free(call);
}

static const struct route {
    const char *path;       /* in which ID stands for a trace's id */
    llhttp_method_t method; /* GET answers HEAD too */
    unsigned parameters;
    void (*handle)(struct call *call);
} routes[] = {
    {"/healthz", HTTP_GET, 0, handle_health},
    {"/v1/traces", HTTP_GET, SELECTORS | PAGING, handle_list},
    {"/v1/traces", HTTP_POST, UPLOAD_PARAMETERS, handle_upload},
    {"/v1/traces/ID", HTTP_GET, 0, handle_show},
    {"/v1/traces/ID", HTTP_PATCH, 0, handle_edit},
    {"/v1/traces/ID", HTTP_DELETE, 0, handle_delete},
    {"/v1/traces/ID/download", HTTP_GET, READ_OPTIONS | FILTERS, handle_download},
    {"/v1/traces/ID/rejected", HTTP_GET, 0, handle_rejected},
    {"/v1/merge", HTTP_GET, SELECTORS | READ_OPTIONS | FILTERS | MERGE_OPTIONS, handle_merge},
    {"/v1/tail", HTTP_GET, SELECTORS | FILTERS | TAIL_OPTIONS, handle_tail},
};

/* A web page can make a browser send requests to loopback. Its Origin gives it away, or else the
 * Host, if it has pointed a name of its own at us. */
static bool check_caller(struct request *request, struct error *error)
{
    const char *host = buffer_string(&request->headers[HEADER_HOST]);
    const char *origin = buffer_string(&request->headers[HEADER_ORIGIN]);
    const struct bytes scheme = BYTES("http://");
    if (!host[0] && !request->is_http_1_0)
        return FAIL(error, ERROR_BAD_REQUEST, "the request has no Host header");
    if (host[0] && !authority_is_loopback(bytes_of(host)))
        return FAIL(error, ERROR_FORBIDDEN,
                    "the Host \"%.100s\" is foreign: use localhost or a loopback address", host);
    if (origin[0] && !(bytes_start_with(bytes_of(origin), scheme) &&
                       strcasecmp(origin + scheme.size, host) == 0))
        return FAIL(error, ERROR_FORBIDDEN, "the Origin \"%.100s\" is foreign", origin);
    return true;
}

static bool path_matches(struct bytes pattern, struct bytes path, struct bytes *id)
{
    *id = (struct bytes){0};
    while (pattern.size > 0) {
        const struct bytes wanted = bytes_split(&pattern, '/');
        const struct bytes segment = bytes_split(&path, '/');
        if (bytes_equal(wanted, BYTES("ID")) && segment.size > 0)
            *id = segment;
        else if (!bytes_equal(wanted, segment))
            return false;
    }
    return path.size == 0;
}

static void refuse_route(struct request *request, struct bytes path, struct error *error)
{
    struct buffer allowed = {0};
    struct bytes id;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (path_matches(bytes_of(route->path), path, &id))
            buffer_printf(&allowed, "%s%s%s", allowed.size > 0 ? ", " : "",
                          llhttp_method_name(route->method),
                          route->method == HTTP_GET ? ", HEAD" : "");
    if (allowed.size > 0) {
        response_header(request, "Allow: %s", buffer_string(&allowed));
        error_set(error, ERROR_METHOD, "this path takes %s, not %s", buffer_string(&allowed),
                  llhttp_method_name(request->method));
    } else {
        error_set(error, ERROR_NOT_FOUND, "there is no such path; traces are at /v1/traces");
    }
    buffer_free(&allowed);
}

static const struct route *find_route(struct call *call, struct bytes path, struct error *error)
{
    const llhttp_method_t method =
        call->request->method == HTTP_HEAD ? HTTP_GET : call->request->method;
    struct bytes id;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (route->method != method || !path_matches(bytes_of(route->path), path, &id))
            continue;
        if (id.size == 0 || trace_id_parse(id, &call->id))
            return route;
        error_set(error, ERROR_NOT_FOUND, "there is no trace %.*s: an id is %zu hexadecimal digits",
                  (int)MIN(id.size, 100), (const char *)id.data, 2 * TRACE_ID_BYTES);
        return NULL;
    }
    refuse_route(call->request, path, error);
    return NULL;
}

void api_handle(struct http_handler *handler, struct request *request)
{
    struct call *call = NEW(struct call);
    call->api = CONTAINER_OF(handler, struct api, handler);
    call->request = request;

    struct bytes query = buffer_bytes(&request->target);
    const struct bytes path = bytes_split(&query, '?');
    struct error error;
    const struct route *route =
        check_caller(request, &error) ? find_route(call, path, &error) : NULL;
    if (route && query_parse(&call->query, query, route->parameters, &error))
        route->handle(call);
    else
        call_fail(call, &error);
}
