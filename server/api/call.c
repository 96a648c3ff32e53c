#include "server/api/call.h"

#include "server/describe.h"

void call_free(struct call *call)
{
    pass_release(&call->pass);
    query_free(&call->query);
    buffer_free(&call->reply);
    free(call);
}

void call_fail(struct call *call, const struct error *error)
{
    response_fail(call->request, error);
    call_free(call);
}

/* A trace of another source gets the same words as one that does not exist. */
static bool check_id(const struct call *call, struct trace_id id, struct error *error)
{
    StoredTrace *trace = store_describe(call->api->store, id, error);
    const bool ok =
        trace && (token_covers_source(call->token.sources, trace->source) ||
                  FAIL(error, ERROR_NOT_FOUND, "there is no trace %s", trace_id_format(id).text));
    MESSAGE_FREE(trace);
    return ok;
}

bool call_check_ids(const struct call *call, struct error *error)
{
    if (!call->token.sources[0])
        return true;
    ARRAY_EACH (id, call->query.selection.ids)
        if (!check_id(call, *id, error))
            return false;
    return !call->has_id || check_id(call, call->id, error);
}

json_t *call_json_body(const struct call *call, struct error *error)
{
    struct buffer *text = &call->request->body;
    json_error_t fault;
    json_t *body = json_loadb(buffer_string(text), text->size, JSON_REJECT_DUPLICATES, &fault);
    if (!body)
        error_set(error, ERROR_BAD_REQUEST, "the body is not JSON: %s, at byte %d", fault.text,
                  fault.position);
    return body;
}

static void send_reply(struct ticket_wait *wait)
{
    struct call *call = CONTAINER_OF(wait, struct call, wait);
    if (call->reply.size > 0)
        response_send(call->request, HTTP_STATUS_OK, JSON_TYPE, buffer_bytes(&call->reply));
    else
        response_send(call->request, HTTP_STATUS_NO_CONTENT, NULL, BYTES(""));
    call_free(call);
}

static void do_work(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    json_t *reply = NULL;
    struct error error;
    if (!call_check_ids(call, &error) || !call->work(call, &reply, &error))
        call->error = error;
    else if (reply)
        json_append_line(&call->reply, reply);
}

static void on_work_done(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    call->wait.reached = send_reply;
    if (call->error.code != ERROR_NONE)
        call_fail(call, &call->error);
    else if (call->wait.ticket > 0)
        tickets_await(call->api->tickets, &call->wait);
    else
        send_reply(&call->wait);
}

static void on_store_ready(struct ticket_wait *wait)
{
    struct call *call = CONTAINER_OF(wait, struct call, wait);
    wait->ticket = 0;
    pool_submit(call->api->readers, call->first_job);
}

void call_submit(struct call *call, struct job *job)
{
    const struct bytes no_key = {0};
    call->first_job = job;
    call->wait.reached = on_store_ready;
    tickets_await_round(call->api->tickets, &call->wait, no_key);
}

static void on_body_end(struct body_sink *sink, const struct error *cause)
{
    static const struct error cut_short = {ERROR_BAD_REQUEST, "the request's body is cut short"};
    struct call *call = CONTAINER_OF(sink, struct call, sink);
    if (cause)
        call_fail(call, cause == &connection_lost ? &cut_short : cause);
    else
        call_submit(call, &call->job);
}

void call_run(struct call *call, call_work *work)
{
    call->work = work;
    call->job = (struct job){.run = do_work, .done = on_work_done};
    call->sink.end = on_body_end;
    request_read_body(call->request, &call->sink);
}
