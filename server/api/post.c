/* An upload that is the body of a request. */
#include "server/api/call.h"

struct post {
    struct sender sender;
    struct body_sink sink;
    struct request *request;
    struct upload *upload;
};

static void on_body(struct body_sink *sink, struct bytes bytes)
{
    upload_write(CONTAINER_OF(sink, struct post, sink)->upload, bytes);
}

static void on_body_end(struct body_sink *sink, const struct error *cause)
{
    upload_end(CONTAINER_OF(sink, struct post, sink)->upload, cause);
}

static void on_pause(struct sender *sender, enum upload_pause pause)
{
    request_pause_body(CONTAINER_OF(sender, struct post, sender)->request, pause != PAUSE_NONE);
}

static void on_outcome(struct sender *sender, const struct upload_outcome *outcome)
{
    struct post *post = CONTAINER_OF(sender, struct post, sender);
    const llhttp_status_t status = outcome->error.code == ERROR_NONE
                                       ? HTTP_STATUS_CREATED
                                       : response_status_for(post->request, &outcome->error);
    if (outcome->trace)
        response_header(post->request, "Location: /v1/traces/%s",
                        trace_id_format(trace_id_of(outcome->trace->id)).text);
    response_send(post->request, status, JSON_TYPE, buffer_bytes(&outcome->json));
    free(post);
}

void handle_upload(struct call *call)
{
    const struct selection *given = &call->query.selection;
    const struct ingest_request request = {
        .source = given->sources.count > 0 ? given->sources.items[0] : NULL,
        .labels = given->labels.items,
        .label_count = given->labels.count,
    };
    struct post *post = NEW(struct post);
    post->sender = (struct sender){WAY_HTTP, .on_pause = on_pause, .on_outcome = on_outcome};
    post->sink = (struct body_sink){.write = on_body, .end = on_body_end};
    post->request = call->request;
    pass_release(&call->pass); /* the upload has its own */
    post->upload =
        upload_begin(call->api->uploads, &post->sender, request_connection(post->request),
                     call->token.id[0] ? &call->token : NULL, request, &call->error);
    if (!post->upload) {
        free(post);
        call_fail(call, &call->error);
        return;
    }
    request_read_body(post->request, &post->sink);
    call_free(call);
}
