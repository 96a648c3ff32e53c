/* HTTP calls to a test's server, and reading their JSON. */
#pragma once

#include "tests/support/server.h"

#include <jansson.h>

struct request {
    const char *method; /* NULL for GET, or for POST if there is a body */
    const char *path;
    const char *const *headers; /* or NULL */
    struct bytes body;
};

struct response {
    long status;
    const char *head;
    struct bytes body;
};

struct response http_send(const struct server *server, struct request request);
#define HTTP(server, ...) http_send(server, (struct request){__VA_ARGS__})

/* The body of a GET that must give 200. */
struct bytes http_get(const struct server *server, const char *path);
json_t *http_get_json(const struct server *server, const char *path);
/* Requires this status and a JSON error, and returns "CODE: MESSAGE". */
const char *error_of(struct response response, long status);

/* POSTs a trace, which must be accepted, and returns its id. A `query` may be empty. */
const char *upload(const struct server *server, const char *query, struct bytes trace);
struct bytes download(const struct server *server, const char *id, const char *query);
json_t *describe(const struct server *server, const char *id);

json_t *json_of(struct bytes text);
/* An array of the values on its lines. */
json_t *ndjson_of(struct bytes text);
/* The value at a path such as "traces.0.id": a string as it is, anything else as compact JSON with
 * sorted keys, and "-" if there is none. */
RETURNS_MEMORY const char *json_at(const json_t *json, const char *path);
/* A line for each element of `array`, of its values at `paths`, which are separated by spaces. */
RETURNS_MEMORY const char *json_table(const json_t *array, const char *paths);
/* The same for NDJSON, every line of which must be an object. */
RETURNS_MEMORY const char *ndjson_table(struct bytes ndjson, const char *paths);
