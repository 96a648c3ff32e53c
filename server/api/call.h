/* A request that has passed the router's checks, and the handlers that it may go to. A handler runs
 * on the event loop and owns its call: it ends the response, and then frees the call. */
#pragma once

#include "server/api/api.h"
#include "server/api/query.h"

#include <jansson.h>

#define JSON_TYPE "application/json"

struct call;

/* Runs on a worker. Sets `reply`, or leaves it NULL for a response with no content. */
typedef bool call_work(struct call *call, json_t **reply, struct error *error);

struct call {
    struct api *api;
    struct request *request;
    struct trace_id id; /* from the path, if it has one */
    struct query query;

    /* For call_run(). */
    struct body_sink sink;
    call_work *work;
    struct job job;
    struct ticket_wait wait; /* work that changes the store sets the ticket */
    struct buffer reply;
    struct error error;
};

/* The whole of a simple handler: gathers the request's body, does the work, and replies once any
 * change is durable. */
void call_run(struct call *call, call_work *work);
/* Sends the error and frees the call. */
void call_fail(struct call *call, const struct error *error);
void call_free(struct call *call);

void handle_upload(struct call *call);
void handle_list(struct call *call);
void handle_show(struct call *call);
void handle_edit(struct call *call);
void handle_delete(struct call *call);
void handle_download(struct call *call);
void handle_rejected(struct call *call);
void handle_merge(struct call *call);
void handle_tail(struct call *call);
