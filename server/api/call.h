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
    struct trace_id id; /* from the path, */
    bool has_id;        /* if it has one */
    struct query query; /* whose selection is held to the token's sources */
    struct pass pass;
    struct token token; /* zeroed if there was none */

    struct job *first_job; /* for call_submit() */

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
/* On a worker, before reading a trace by its id, unless through call_run(). Fails unless the path's
 * and the query's ids are of traces that exist for this token. */
bool call_check_ids(const struct call *call, struct error *error);
/* On a worker. The caller releases the result. */
json_t *call_json_body(const struct call *call, struct error *error);
/* Gives a job to the readers, on a node once the store knows what the other nodes have done. */
void call_submit(struct call *call, struct job *job);
/* Sends the error and frees the call. */
void call_fail(struct call *call, const struct error *error);
void call_free(struct call *call);

void handle_metrics(struct call *call);
void handle_info(struct call *call);
void handle_share(struct call *call);
void handle_upload(struct call *call);
void handle_list(struct call *call);
void handle_show(struct call *call);
void handle_edit(struct call *call);
void handle_delete(struct call *call);
void handle_download(struct call *call);
void handle_rejected(struct call *call);
void handle_activity(struct call *call);
void handle_page(struct call *call);
void handle_merge(struct call *call);
void handle_find(struct call *call);
void handle_tail(struct call *call);

/* routes.c. Fails unless a share link may give `target`, and leaves its ids in `call`. */
bool route_check_shareable(struct call *call, struct bytes target, struct error *error);
