/* Calls to the server's HTTP API. */
#pragma once

#include "client/command/command.h"

#include <jansson.h>

struct api;

/* Where a response's body goes. A sink that fails has set the error, and ends the call. */
struct sink {
    bool (*write)(struct sink *sink, struct bytes bytes, struct error *error);
    bool is_live; /* each byte is wanted as soon as it exists, so nothing is compressed */
};

struct api *api_new(const struct address *server);
void api_free(struct api *api);

/* A target is a path and a query. The caller frees it. */
struct buffer target_of_trace(const char *id, const char *suffix);
void target_add(struct buffer *target, const char *name, const char *value);
/* Adds the flags of every query group, and the operands as ids if `has_ids`. */
void target_add_arguments(struct buffer *target, const struct arguments *arguments, bool has_ids);

/* Fails unless the whole body arrived, and when signals_count() rises. */
bool api_get(struct api *api, struct buffer *target, struct sink *sink, struct error *error);
/* `body` may be NULL. The caller owns the reply, which is JSON's null if it was empty. */
json_t *api_call(struct api *api, const char *method, struct buffer *target, const json_t *body,
                 struct error *error);
/* The same, for /v1/traces/ID. */
json_t *api_call_trace(struct api *api, const char *method, const char *id, const json_t *body,
                       struct error *error);
