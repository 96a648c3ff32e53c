#include "tests/support/http.h"

#include "protocol/base/text.h"

#include <curl/curl.h>

static size_t collect(const char *data, size_t size, size_t count, struct buffer *out)
{
    buffer_append(out, (struct bytes){(const uint8_t *)data, size * count});
    return size * count;
}

struct response http_send(const struct server *server, struct request request)
{
    struct buffer *head = scope_buffer();
    struct buffer *body = scope_buffer();
    struct curl_slist *headers = NULL;
    for (const char *const *header = request.headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);
    CURL *curl = memory_require(curl_easy_init());
    curl_easy_setopt(curl, CURLOPT_URL, format("%s%s", server->url, request.path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)PATIENCE_MS);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, head);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    if (request.body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request.body.size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data);
    }
    const CURLcode result = curl_easy_perform(curl);
    struct response response = {.head = buffer_string(head), .body = buffer_bytes(body)};
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (result != CURLE_OK)
        STOP("%s: %s", request.path, curl_easy_strerror(result));
    return response;
}

static struct bytes body_of(struct response response, long status)
{
    if (response.status != status)
        STOP("status %ld, not %ld: %.400s", response.status, status, text_of(response.body));
    return response.body;
}

struct bytes http_get(const struct server *server, const char *path)
{
    return body_of(HTTP(server, .path = path), 200);
}

json_t *http_get_json(const struct server *server, const char *path)
{
    return json_of(http_get(server, path));
}

const char *error_of(struct response response, long status)
{
    const json_t *error = json_object_get(json_of(body_of(response, status)), "error");
    assert_true(json_is_string(json_object_get(error, "code")));
    assert_true(json_is_string(json_object_get(error, "message")));
    return format("%s: %s", json_at(error, "code"), json_at(error, "message"));
}

static const char *with_query(const char *path, const char *query)
{
    return *query ? format("%s?%s", path, query) : path;
}

const char *upload(const struct server *server, const char *query, struct bytes trace)
{
    const char *path = with_query("/v1/traces", query);
    return json_at(json_of(body_of(HTTP(server, .path = path, .body = trace), 201)), "id");
}

struct bytes download(const struct server *server, const char *id, const char *query)
{
    return http_get(server, with_query(format("/v1/traces/%s/download", id), query));
}

json_t *describe(const struct server *server, const char *id)
{
    return http_get_json(server, format("/v1/traces/%s", id));
}

static void release_json(void *json)
{
    json_decref(json);
}

json_t *json_of(struct bytes text)
{
    json_error_t error;
    json_t *json = json_loadb((const char *)text.data, text.size,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (!json)
        STOP("%s in: %.400s", error.text, text_of(text));
    return scope_keep(json, release_json);
}

json_t *ndjson_of(struct bytes text)
{
    json_t *array = json_of(BYTES("[]"));
    while (text.size > 0)
        json_array_append(array, json_of(bytes_split(&text, '\n')));
    return array;
}

const char *json_at(const json_t *json, const char *path)
{
    for (struct bytes steps = bytes_of(path); steps.size > 0;) {
        const struct bytes step = bytes_split(&steps, '.');
        int64_t index = 0;
        json = json_is_array(json) && text_parse_signed(step, &index)
                   ? json_array_get(json, (size_t)index)
                   : json_object_getn(json, (const char *)step.data, step.size);
    }
    if (!json)
        return "-";
    if (json_is_string(json))
        return json_string_value(json);
    return scope_keep(json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY), free);
}

static void append_row(struct buffer *table, const json_t *object, const char *paths)
{
    assert_true(json_is_object(object));
    for (struct bytes rest = bytes_of(paths); rest.size > 0;) {
        buffer_append(table, bytes_of(json_at(object, text_of(bytes_split(&rest, ' ')))));
        buffer_append_byte(table, rest.size > 0 ? ' ' : '\n');
    }
}

const char *json_table(const json_t *array, const char *paths)
{
    struct buffer *table = scope_buffer();
    assert_true(json_is_array(array));
    for (size_t i = 0; i < json_array_size(array); i++)
        append_row(table, json_array_get(array, i), paths);
    return buffer_string(table);
}

const char *ndjson_table(struct bytes ndjson, const char *paths)
{
    return json_table(ndjson_of(ndjson), paths);
}
