#include "tests/security/keys.h"

#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <poll.h>
#include <unistd.h>

const char *const *bearer(const char *token)
{
    const char **headers = scope_keep(memory_zeroed(2, sizeof(char *)), free);
    headers[0] = token ? format("Authorization: Bearer %s", token) : NULL;
    return headers;
}

static bool is_taken(const struct server *server, const char *token)
{
    const struct response response = HTTP(server, .path = "/v1/info", .headers = bearer(token));
    return response.status != 401 &&
           strcmp(json_at(json_of(response.body), "tokens"), "false") != 0;
}

const char *token_new(const struct server *server, const char *scope, const char *const *flags)
{
    struct bytes output = output_of(process_finish(process_start(
        LIST(TRACEWELLD, "token", "create", "--data", server->data, "--scope", scope), flags)));
    const char *token = text_of(bytes_split(&output, '\n'));
    assert_int_equal(output.size, 0);
    for (int tries = 0; !is_taken(server, token);)
        pause_or_fail(&tries, "the server to take a new token");
    return token;
}

void token_revoke(const struct server *server, const char *token)
{
    output_of(RUN(TRACEWELLD, "token", "revoke", "--data", server->data, token));
    for (int tries = 0; is_taken(server, token);)
        pause_or_fail(&tries, "the server to refuse a token");
}

json_t *get_as(const struct server *server, const char *token, const char *path)
{
    const struct response response = HTTP(server, .path = path, .headers = bearer(token));
    assert_int_equal(response.status, 200);
    return json_of(response.body);
}

const char *upload_as(const struct server *server, const char *token, const char *source)
{
    const struct response response = HTTP(server, .path = format("/v1/traces?source=%s", source),
                                          .headers = bearer(token), .body = trace_of_instants(3));
    assert_int_equal(response.status, 201);
    return json_at(json_of(response.body), "id");
}

void await_trace_as(const struct server *server, const char *token, const char *path,
                    const char *value)
{
    path = format("traces.0.%s", path);
    for (int tries = 0; strcmp(json_at(get_as(server, token, "/v1/traces"), path), value) != 0;)
        pause_or_fail(&tries, format("%s to be %s", path, value));
}

int request_open(const struct server *server, const char *line, const char *token,
                 const char *headers)
{
    const int stream = stream_connect(server->port);
    stream_write(stream,
                 bytes_of(format("%s HTTP/1.1\r\nHost: localhost\r\n%s%s\r\n", line,
                                 token ? format("%s\r\n", bearer(token)[0]) : "", headers)));
    return stream;
}

const char *read_to_end(int stream)
{
    struct buffer *text = scope_buffer();
    struct pollfd readable = {.fd = stream, .events = POLLIN};
    for (ssize_t size = 1; size > 0; text->size += (size_t)MAX(size, 0)) {
        assert_int_equal(poll(&readable, 1, PATIENCE_MS), 1);
        size = read(stream, buffer_reserve(text, 4096), 4096);
    }
    close(stream);
    return buffer_string(text);
}
