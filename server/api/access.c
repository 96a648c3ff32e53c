/* What a client may learn of its own access, and how it lends some. */
#include "protocol/base/timespec.h"
#include "server/api/call.h"
#include "server/auth/share.h"
#include "server/loop/clock.h"

#include <ctype.h>

#define DEFAULT_SHARE_LIFE "24h"
#define MAX_SHARE_DAYS 30

static bool describe_access(struct call *call, json_t **reply, struct error *error)
{
    (void)error;
    const struct token *token = &call->token;
    *reply = json_pack("{ss ss sb ss ss*}", "version", TRACEWELL_VERSION, "perfetto_ui",
                       call->api->gate->settings->perfetto_ui, "tokens", token->id[0] != 0, "scope",
                       scope_name(call->pass.scope), "sources",
                       token->sources[0] ? token->sources : NULL);
    return true;
}

/* Escapes whatever a browser or a mail program might, which would break the signature. */
static void append_stable(struct buffer *out, const char *target)
{
    for (; *target; target++) {
        if (isalnum((uint8_t)*target) || strchr("/?&=%+-._", *target))
            buffer_append_byte(out, (uint8_t)*target);
        else
            buffer_printf(out, "%%%02X", (uint8_t)*target);
    }
}

static bool make_link(struct call *call, const char *path, const char *life, json_t **reply,
                      struct error *error)
{
    int64_t life_ns = 0;
    if (!parse_duration(bytes_of(life), &life_ns) || life_ns <= 0 ||
        life_ns > NS_PER_S * 3600 * 24 * MAX_SHARE_DAYS)
        return FAIL(error, ERROR_BAD_REQUEST, "\"expires_in\" must be a duration of at most %dd",
                    MAX_SHARE_DAYS);
    struct buffer link = {0};
    append_stable(&link, path);
    const bool ok =
        route_check_shareable(call, buffer_bytes(&link), error) && call_check_ids(call, error);
    if (ok) {
        /* With no tokens the path is open as it is, and nothing could end it. */
        const bool is_signed = call->token.id[0] != 0;
        const int64_t expires_ms = (realtime_ns() + life_ns) / NS_PER_MS;
        if (is_signed)
            share_sign(&link, &call->token, expires_ms);
        *reply =
            json_pack("{ss so?}", "url", buffer_string(&link), "expires_ns",
                      is_signed ? json_sprintf("%lld", (long long)expires_ms * NS_PER_MS) : NULL);
    }
    buffer_free(&link);
    return ok;
}

static bool share(struct call *call, json_t **reply, struct error *error)
{
    json_t *body = call_json_body(call, error);
    const char *path = NULL, *life = DEFAULT_SHARE_LIFE;
    json_error_t fault;
    const bool ok =
        body &&
        (json_unpack_ex(body, &fault, JSON_STRICT, "{ss s?s}", "path", &path, "expires_in",
                        &life) == 0 ||
         FAIL(error, ERROR_BAD_REQUEST,
              "the body must have \"path\", and may have \"expires_in\": %s", fault.text)) &&
        make_link(call, path, life, reply, error);
    json_decref(body);
    return ok;
}

void handle_info(struct call *call)
{
    call_run(call, describe_access);
}

void handle_share(struct call *call)
{
    call_run(call, share);
}
