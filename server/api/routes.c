/* Every request passes through here: who may ask, which handler, and with what parameters. */
#include "server/api/call.h"
#include "server/auth/share.h"
#include "server/loop/clock.h"

#include <stdio.h>
#include <strings.h>

static void handle_health(struct call *call)
{
    response_send(call->request, HTTP_STATUS_OK, JSON_TYPE, BYTES("{\"status\":\"ok\"}\n"));
    call_free(call);
}

enum audience {
    ANYONE,
    HOLDERS, /* of any token */
    UPLOADERS,
    READERS,
    GUESTS, /* readers, and whoever has a share link */
    ADMINS,
};

static const unsigned scopes_of[] = {
    [HOLDERS] = SCOPE_UPLOAD | SCOPE_READ,
    [UPLOADERS] = SCOPE_UPLOAD,
    [READERS] = SCOPE_READ,
    [GUESTS] = SCOPE_READ,
    [ADMINS] = SCOPE_ADMIN,
};

static const struct route {
    const char *path;
    llhttp_method_t method;
    enum audience audience;
    unsigned parameters;
    void (*handle)(struct call *call);
} routes[] = {
#define ROUTE(method, path, audience, parameters, handle)                                          \
    {path, HTTP_##method, audience, parameters, handle},
#include "server/api/routes.def"
#undef ROUTE
};

/* A web page can make a browser send requests to loopback. Its Origin gives it away, or else the
 * Host, if it has pointed a name of its own at us. It cannot make a browser add a token. */
static bool check_caller(const struct gate *gate, struct request *request, struct error *error)
{
    const char *host = buffer_string(&request->headers[HEADER_HOST]);
    const char *origin = buffer_string(&request->headers[HEADER_ORIGIN]);
    const struct bytes scheme =
        request_connection(request)->peer.has_tls ? BYTES("https://") : BYTES("http://");
    if (!host[0] && !request->is_http_1_0)
        return FAIL(error, ERROR_BAD_REQUEST, "the request has no Host header");
    if (gate_is_locked(gate))
        return gate_check_transport(gate, &request_connection(request)->peer, error);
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
        else if (bytes_equal(wanted, BYTES("FILE")) ? segment.size == 0
                                                    : !bytes_equal(wanted, segment))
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

static const struct route *find_route(llhttp_method_t method, struct bytes path, struct bytes *id)
{
    method = method == HTTP_HEAD ? HTTP_GET : method;
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (route->method == method && path_matches(bytes_of(route->path), path, id))
            return route;
    return NULL;
}

static bool read_target(struct call *call, const struct route *route, struct bytes id,
                        struct bytes query, struct error *error)
{
    call->has_id = id.size > 0;
    if (call->has_id && !trace_id_parse(id, &call->id))
        return FAIL(error, ERROR_NOT_FOUND,
                    "there is no trace %.*s: an id is %zu hexadecimal digits",
                    (int)MIN(id.size, 100), (const char *)id.data, 2 * TRACE_ID_BYTES);
    const bool ok = query_parse(&call->query, query, route->parameters, error);
    call->query.selection.only_sources = call->token.sources[0] ? call->token.sources : NULL;
    return ok;
}

bool route_check_shareable(struct call *call, struct bytes target, struct error *error)
{
    struct bytes id;
    const struct route *route = find_route(HTTP_GET, bytes_split(&target, '?'), &id);
    if (!route || route->audience != GUESTS)
        return FAIL(error, ERROR_BAD_REQUEST, "only a download or a merge can be shared");
    if (!read_target(call, route, id, target, error))
        return false;
    return call->has_id || call->query.selection.ids.count > 0 ||
           FAIL(error, ERROR_BAD_REQUEST,
                "a shared merge must name its traces by id, or it would give later ones too");
}

static bool identify(const struct gate *gate, struct request *request, const struct token **token,
                     struct error *error)
{
    struct bytes secret = buffer_bytes(&request->headers[HEADER_AUTHORIZATION]);
    const struct bytes scheme = bytes_split(&secret, ' ');
    const bool is_bearer = scheme.size == strlen("Bearer") &&
                           strncasecmp((const char *)scheme.data, "Bearer", scheme.size) == 0;
    while (bytes_start_with(secret, BYTES(" ")))
        bytes_take(&secret, 1);
    return gate_identify(gate, is_bearer ? secret : BYTES(""), token, error);
}

/* A simple call that has its body is about to end anyway, and may have made its change. */
static void on_revoked(struct pass *pass, const struct error *cause)
{
    const struct call *call = CONTAINER_OF(pass, struct call, pass);
    if (!call->work || !call->first_job)
        request_abort(call->request, cause);
}

/* Removes the signature from the target of a share link. */
static bool admit(struct call *call, enum audience audience, struct bytes *target,
                  struct error *error)
{
    struct gate *gate = call->api->gate;
    struct claim claim = {request_connection(call->request), .scopes = scopes_of[audience]};
    if (audience == GUESTS && share_is_in(*target)) {
        claim.token = share_verify(gate, target, realtime_ns() / NS_PER_MS, error);
        if (!claim.token)
            return false;
    } else if (!identify(gate, call->request, &claim.token, error)) {
        return false;
    }
    if (claim.token)
        call->token = *claim.token;
    (void)snprintf(call->request->token_id, sizeof call->request->token_id, "%s", call->token.id);
    call->pass.revoked = on_revoked;
    return gate_admit(gate, &claim, &call->pass, error);
}

/* Whoever has no token learns nothing, not even which paths there are. */
static const struct route *route_call(struct call *call, struct error *error)
{
    struct bytes target = buffer_bytes(&call->request->target);
    struct bytes query = target;
    struct bytes id;
    const struct bytes path = bytes_split(&query, '?');
    const struct route *route = find_route(call->request->method, path, &id);
    const enum audience audience = route ? route->audience : HOLDERS;
    if (!check_caller(call->api->gate, call->request, error) ||
        (audience != ANYONE && !admit(call, audience, &target, error)))
        return NULL;
    if (!route) {
        refuse_route(call->request, path, error);
        return NULL;
    }
    bytes_split(&target, '?');
    return read_target(call, route, id, target, error) ? route : NULL;
}

void api_handle(struct http_handler *handler, struct request *request)
{
    struct call *call = NEW(struct call);
    call->api = CONTAINER_OF(handler, struct api, handler);
    call->request = request;
    struct error error;
    const struct route *route = route_call(call, &error);
    if (route)
        route->handle(call);
    else
        call_fail(call, &error);
}
