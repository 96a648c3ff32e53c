/* Searches. Each takes turns on the readers' pool until it has its reply, or nobody waits for it.
 */
#include "server/api/call.h"
#include "storage/find/search.h"

#define TURN_NS (20 * NS_PER_MS)
/* A client that only closed its sending side looks like one that has gone. It gets this long. */
#define GRACE_NS (500 * NS_PER_MS)

struct finding {
    struct call *call;
    uint64_t start_ns;
    struct job job;
    struct search *search; /* these three are the worker's during a turn */
    bool is_over;
    struct error error;
};

static bool work(struct finding *finding, struct error *error)
{
    struct call *call = finding->call;
    if (!finding->search && call_check_ids(call, error))
        finding->search = search_open(call->api->store, &call->query.search, error);
    bool ok = finding->search != NULL;
    for (const uint64_t deadline = uv_hrtime() + TURN_NS;
         ok && !finding->is_over && uv_hrtime() < deadline;)
        ok = search_step(finding->search, &call->reply, &finding->is_over, error);
    return ok;
}

static void take_turn(struct job *job)
{
    struct finding *finding = CONTAINER_OF(job, struct finding, job);
    struct error error;
    if (finding->error.code == ERROR_NONE && !work(finding, &error))
        finding->error = error;
    finding->is_over |= finding->error.code != ERROR_NONE;
    if (finding->is_over)
        search_close(finding->search);
}

static void on_turn_done(struct job *job)
{
    struct finding *finding = CONTAINER_OF(job, struct finding, job);
    struct call *call = finding->call;
    if (!finding->is_over) {
        static const struct error abandoned = {
            ERROR_BAD_REQUEST, "the client closed the connection, so its search was stopped"};
        if (request_is_abandoned(call->request) && uv_hrtime() - finding->start_ns > GRACE_NS)
            finding->error = call->api->uploads->network->is_stopping ? server_stopping : abandoned;
        pool_submit(call->api->readers, job);
        return;
    }
    if (finding->error.code == ERROR_NONE)
        response_send(call->request, HTTP_STATUS_OK, JSON_TYPE, buffer_bytes(&call->reply));
    else
        response_fail(call->request, &finding->error);
    call_free(call);
    free(finding);
}

void handle_find(struct call *call)
{
    struct finding *finding = NEW(struct finding);
    finding->call = call;
    finding->start_ns = uv_hrtime();
    finding->job = (struct job){.run = take_turn, .done = on_turn_done};
    call_submit(call, &finding->job);
}
