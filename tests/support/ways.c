#include "tests/support/ways.h"

#include "tests/support/stream.h"

struct sender sender_open(const struct server *server, enum way way)
{
    if (way == WAY_PUSH) {
        /* With a source of its own, so that the same bytes sent again make another trace. */
        static unsigned pushes;
        struct process *command =
            command_start(server, LIST("push", "--source", format("push%u", pushes++), "-"));
        return (struct sender){server, way, command, command->input};
    }
    const int stream = stream_connect(server->port);
    if (way == WAY_CHUNKED)
        stream_write(stream, BYTES("POST /v1/traces HTTP/1.1\r\nHost: localhost\r\n"
                                   "Connection: close\r\nTransfer-Encoding: chunked\r\n\r\n"));
    return (struct sender){server, way, NULL, stream};
}

void sender_write(const struct sender *sender, struct bytes bytes)
{
    const bool is_chunk = sender->way == WAY_CHUNKED && bytes.size > 0;
    if (is_chunk)
        stream_try_write(sender->stream, bytes_of(format("%zx\r\n", bytes.size)));
    stream_try_write(sender->stream, bytes);
    if (is_chunk)
        stream_try_write(sender->stream, BYTES("\r\n"));
}

const char *sender_try_finish(const struct sender *sender, const char **refusal)
{
    if (sender->way == WAY_PUSH) {
        struct outcome outcome = process_finish(sender->command);
        *refusal = outcome.errors;
        return outcome.status == 0 ? text_of(bytes_split(&outcome.output, '\n')) : NULL;
    }
    if (sender->way == WAY_CHUNKED)
        stream_try_write(sender->stream, BYTES("0\r\n\r\n"));
    *refusal = stream_finish(sender->stream);
    const char *body = strchr(*refusal, '{');
    if (!body)
        STOP("the reply is not JSON: %s", *refusal);
    const json_t *reply = json_of(bytes_of(body));
    return json_object_get(reply, "error") ? NULL : json_at(reply, "id");
}

const char *sender_finish(const struct sender *sender)
{
    const char *refusal = NULL;
    const char *id = sender_try_finish(sender, &refusal);
    if (!id)
        STOP("way %d: %s", sender->way, refusal);
    return id;
}

json_t *list_traces(const struct server *server, const char *query)
{
    return json_object_get(http_get_json(server, format("/v1/traces?%s", query)), "traces");
}

const char *await_trace(const struct server *server, const char *path, const char *value)
{
    for (int tries = 0;; pause_or_fail(&tries, format("%s to be %s", path, value))) {
        const json_t *last = json_array_get(list_traces(server, "limit=1"), 0);
        if (strcmp(json_at(last, path), value) == 0)
            return json_at(last, "id");
    }
}
