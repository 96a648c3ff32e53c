/* The live tail. The store fills a buffer for each reader and says so; the loop writes it out
 * whenever the client has taken what came before. */
#include "server/api/call.h"
#include "server/net/network.h"

#define KEEP_ALIVE_MS 10000

struct live {
    struct list link; /* in the API's tails */
    struct call *call;
    struct tail *tail;
    struct tail_reader reader;
    struct body_source source;
    uv_async_t has_output;
    uv_timer_t silence;
};

static const char *const content_types[] = {
    [TAIL_SSE] = "text/event-stream",
    [TAIL_NDJSON] = "application/x-ndjson",
    [TAIL_PFTRACE] = "application/octet-stream",
};

static void on_timer_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct live, silence));
}

static void on_async_closed(uv_handle_t *handle)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(handle, struct live, has_output)->silence,
             on_timer_closed);
}

/* `failure` is NULL if the tail simply ends. */
static void end(struct live *live, const struct error *failure)
{
    struct request *request = live->call->request;
    tail_close(live->tail);
    list_remove(&live->link);
    response_end(request, failure);
    call_free(live->call);
    uv_timer_stop(&live->silence);
    uv_close((uv_handle_t *)&live->has_output, on_async_closed);
}

/* It is also how we learn that an idle client has gone. */
static void on_silence(uv_timer_t *timer)
{
    const struct call *call = CONTAINER_OF(timer, struct live, silence)->call;
    if (response_demand(call->request) == DEMAND_MORE)
        response_write(call->request, tail_keep_alive(call->query.tail.format));
}

static void proceed(struct body_source *source)
{
    struct live *live = CONTAINER_OF(source, struct live, source);
    struct request *request = live->call->request;
    /* The read after a write tells the store that it was sent. Anything more has woken us again. */
    for (int reads = 0; reads < 2 && response_demand(request) == DEMAND_MORE; reads++) {
        struct buffer output = {0};
        struct error error;
        const bool ok = tail_read(live->tail, &output, &error);
        if (output.size > 0)
            uv_timer_again(&live->silence);
        if (output.size > 0 && reads > 0)
            uv_async_send(&live->has_output);
        response_write(request, buffer_bytes(&output));
        buffer_free(&output);
        if (!ok) {
            end(live, &error);
            return;
        }
    }
    if (response_demand(request) == DEMAND_STOP)
        end(live, NULL);
}

static void on_output(uv_async_t *handle)
{
    proceed(&CONTAINER_OF(handle, struct live, has_output)->source);
}

static void wake(struct tail_reader *reader)
{
    uv_async_send(&CONTAINER_OF(reader, struct live, reader)->has_output);
}

/* A tail of a mistyped id would stay silent for ever. */
static void check_ids(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct error error;
    if (!call_check_ids(call, &error)) {
        call->error = error;
        return;
    }
    ARRAY_EACH (id, call->query.selection.ids) {
        StoredTrace *trace = store_describe(call->api->store, *id, &error);
        if (!trace) {
            call->error = error;
            return;
        }
        MESSAGE_FREE(trace);
    }
}

static void start(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    struct query *query = &call->query;
    const struct network *network = call->api->uploads->network;
    if (call->error.code != ERROR_NONE || network->is_stopping) {
        call_fail(call, network->is_stopping ? &server_stopping : &call->error);
        return;
    }
    struct live *live = NEW(struct live);
    *live = (struct live){.call = call, .reader = {wake}, .source = {proceed}};
    uv_timer_init(network->listener.loop, &live->silence);
    if (uv_async_init(network->listener.loop, &live->has_output, on_output) < 0)
        abort();
    live->tail = tail_open(call->api->store, &query->selection, &query->filter, query->tail,
                           &live->reader, &call->error);
    if (!live->tail) {
        call_fail(call, &call->error);
        uv_close((uv_handle_t *)&live->has_output, on_async_closed);
        return;
    }
    list_init(&live->link);
    list_append(call->api->tails, &live->link);
    uv_timer_start(&live->silence, on_silence, KEEP_ALIVE_MS, KEEP_ALIVE_MS);
    response_header(call->request, "X-Accel-Buffering: no"); /* or nginx would hold events back */
    response_begin(call->request, content_types[query->tail.format], &live->source);
    proceed(&live->source);
}

void handle_tail(struct call *call)
{
    call->job = (struct job){.run = check_ids, .done = start};
    pool_submit(call->api->readers, &call->job);
}

void api_stop(const struct api *api)
{
    LIST_EACH (link, api->tails)
        end(CONTAINER_OF(link, struct live, link), NULL);
}
