#include "client/command/api.h"

#include "client/command/description.h"
#include "client/command/signals.h"
#include "protocol/base/limits.h"

#include <curl/curl.h>

#define CONNECT_SECONDS 5L
#define RECEIVE_BYTES 524288L
#define MAX_REPLY_BYTES (256 * MIB)
#define FIRST_FAILURE_STATUS 300

struct api {
    CURL *curl;
    struct address server;
    struct curl_slist *json_headers;
    char fault[CURL_ERROR_SIZE];
};

struct call {
    struct api *api;
    struct sink *sink;   /* or NULL */
    struct buffer reply; /* the body, if it is an error or there is no sink */
    struct error *error;
};

struct api *api_new(const struct address *server)
{
    struct api *api = NEW(struct api);
    api->curl = memory_require(curl_easy_init());
    api->server = *server;
    api->json_headers = memory_require(curl_slist_append(NULL, "Content-Type: application/json"));
    return api;
}

void api_free(struct api *api)
{
    curl_easy_cleanup(api->curl);
    curl_slist_free_all(api->json_headers);
    free(api);
}

static void append_escaped(struct buffer *target, const char *text)
{
    char *escaped = memory_require(curl_easy_escape(NULL, text, 0));
    buffer_append(target, bytes_of(escaped));
    curl_free(escaped);
}

struct buffer target_of_trace(const char *id, const char *suffix)
{
    struct buffer target = {0};
    buffer_append(&target, BYTES("/v1/traces/"));
    append_escaped(&target, id[0] ? id : " "); /* with no id it would be the list */
    buffer_append(&target, bytes_of(suffix));
    return target;
}

void target_add(struct buffer *target, const char *name, const char *value)
{
    buffer_append_byte(target, strchr(buffer_string(target), '?') ? '&' : '?');
    for (; *name; name++)
        buffer_append_byte(target, *name == '-' ? '_' : (uint8_t)*name);
    buffer_append_byte(target, '=');
    append_escaped(target, value);
}

void target_add_arguments(struct buffer *target, const struct arguments *arguments, bool has_ids)
{
    for (size_t i = 0; has_ids && i < arguments->operand_count; i++)
        target_add(target, "id", arguments->operands[i]);
    ARRAY_EACH (flag, arguments->flags)
        if (flag->group->is_query)
            target_add(target, flag->name, flag->value);
}

static long status_of(const struct api *api)
{
    long status = 0;
    curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t on_body(const char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct call *call = context;
    const struct bytes bytes = {(const uint8_t *)data, size};
    if (call->sink && status_of(call->api) < FIRST_FAILURE_STATUS)
        return call->sink->write(call->sink, bytes, call->error) ? size : 0;
    if (call->reply.size + size > MAX_REPLY_BYTES)
        return FAIL(call->error, ERROR_LIMIT, "the server's reply is far too long");
    buffer_append(&call->reply, bytes);
    return size;
}

static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return signals_count();
}

static void prepare(struct call *call, struct buffer *target)
{
    struct api *api = call->api;
    const struct credentials *credentials = &api->server.credentials;
    struct buffer url = {0};
    buffer_printf(&url, "%s%s", api->server.url, buffer_string(target));
    curl_easy_reset(api->curl);
    curl_easy_setopt(api->curl, CURLOPT_URL, buffer_string(&url));
    curl_easy_setopt(api->curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(api->curl, CURLOPT_USERAGENT, "tracewell/" TRACEWELL_VERSION);
    curl_easy_setopt(api->curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(api->curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(api->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(api->curl, CURLOPT_BUFFERSIZE, RECEIVE_BYTES);
    curl_easy_setopt(api->curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(api->curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(api->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(api->curl, CURLOPT_ERRORBUFFER, api->fault);
    if (credentials->token) {
        curl_easy_setopt(api->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(api->curl, CURLOPT_XOAUTH2_BEARER, credentials->token);
    }
    if (credentials->ca_file) {
        curl_easy_setopt(api->curl, CURLOPT_CAINFO, credentials->ca_file);
        curl_easy_setopt(api->curl, CURLOPT_CAPATH, NULL);
    }
    if (api->server.is_loopback) /* where compressing costs more time than it saves */
        curl_easy_setopt(api->curl, CURLOPT_NOPROXY, "*");
    else if (!call->sink || !call->sink->is_live)
        curl_easy_setopt(api->curl, CURLOPT_ACCEPT_ENCODING, "");
    buffer_free(&url);
}

static json_t *parse_reply(const struct call *call)
{
    return json_loadb((const char *)call->reply.data, call->reply.size, 0, NULL);
}

static bool fail_as_told(const struct call *call)
{
    json_t *reply = parse_reply(call);
    const json_t *refusal = json_object_get(reply, "error");
    if (text_at(refusal, "message")[0])
        error_set(call->error, error_code_named(text_at(refusal, "code")), "%s",
                  text_at(refusal, "message"));
    else
        error_set(call->error, ERROR_UNAVAILABLE, "%s answered with HTTP status %ld",
                  call->api->server.url, status_of(call->api));
    json_decref(reply);
    return false;
}

static bool perform(struct call *call)
{
    const struct api *api = call->api;
    const CURLcode result = curl_easy_perform(api->curl);
    if (result == CURLE_WRITE_ERROR)
        return false;
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return FAIL(call->error, ERROR_BROKEN_STREAM, "interrupted");
    if (result == CURLE_OK)
        return status_of(api) < FIRST_FAILURE_STATUS || fail_as_told(call);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return FAIL(call->error, ERROR_FORBIDDEN, "cannot trust %s: %s", api->server.url,
                    api->fault);
    long number = 0;
    curl_easy_getinfo(api->curl, CURLINFO_OS_ERRNO, &number);
    return FAIL(call->error, ERROR_UNAVAILABLE,
                status_of(api) == 0 ? "cannot reach %s: %s" : "the reply from %s was cut off: %s",
                api->server.url,
                result == CURLE_COULDNT_CONNECT && number != 0 ? strerror((int)number)
                                                               : curl_easy_strerror(result));
}

bool api_get(struct api *api, struct buffer *target, struct sink *sink, struct error *error)
{
    struct call call = {.api = api, .sink = sink, .error = error};
    error_set(error, ERROR_BROKEN_STREAM, "the server's reply does not decode");
    prepare(&call, target);
    const bool ok = perform(&call);
    buffer_free(&call.reply);
    return ok;
}

json_t *api_call(struct api *api, const char *method, struct buffer *target, const json_t *body,
                 struct error *error)
{
    struct call call = {.api = api, .error = error};
    error_set(error, ERROR_BAD_REQUEST, "what answers at %s is not a Tracewell server",
              api->server.url);
    prepare(&call, target);
    curl_easy_setopt(api->curl, CURLOPT_CUSTOMREQUEST, method);
    char *text = body ? memory_require(json_dumps(body, JSON_COMPACT)) : NULL;
    if (text) {
        curl_easy_setopt(api->curl, CURLOPT_HTTPHEADER, api->json_headers);
        curl_easy_setopt(api->curl, CURLOPT_POSTFIELDS, text);
    }
    json_t *reply = NULL;
    if (perform(&call))
        reply = call.reply.size > 0 ? parse_reply(&call) : json_null();
    free(text);
    buffer_free(&call.reply);
    return reply;
}

json_t *api_call_trace(struct api *api, const char *method, const char *id, const json_t *body,
                       struct error *error)
{
    struct buffer target = target_of_trace(id, "");
    json_t *reply = api_call(api, method, &target, body, error);
    buffer_free(&target);
    return reply;
}
