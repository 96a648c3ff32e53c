/* Who may use each route and each way in. */
#include "protocol/base/message.h"
#include "protocol/upload/frames.h"
#include "tests/security/keys.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNKNOWN_TOKEN "tw_000000000000000000000000000000000000000000000000"
#define CHUNKED "Transfer-Encoding: chunked\r\n"

/* The server's own table, of which only the methods and paths are believed. */
static const struct route {
    const char *method;
    const char *path;
} routes[] = {
#define ROUTE(method, path, audience, parameters, handle) {#method, path},
#include "server/api/routes.def"
};

static bool is_route(const struct route *route, const char *method, const char *path)
{
    return strcmp(route->method, method) == 0 && strcmp(route->path, path) == 0;
}

/* The rule, stated apart from the table: a new route is closed unless it is named here. */
static bool may_use(const struct route *route, const char *scope)
{
    if (is_route(route, "GET", "/") || is_route(route, "GET", "/web/FILE") ||
        is_route(route, "GET", "/healthz"))
        return true;
    if (!scope)
        return false;
    if (strcmp(scope, "admin") == 0 || is_route(route, "GET", "/v1/info"))
        return true;
    if (strcmp(scope, "upload") == 0)
        return is_route(route, "POST", "/v1/traces");
    return strcmp(route->method, "GET") == 0 || is_route(route, "POST", "/v1/shares");
}

static const char *path_of(const struct route *route, const char *id)
{
    const char *hole = strstr(route->path, "ID");
    if (strcmp(route->path, "/web/FILE") == 0)
        return "/web/index.html";
    return hole ? format("%.*s%s%s", (int)(hole - route->path), route->path, id, hole + 2)
                : route->path;
}

/* Only the head is read, since a tail has no end. */
static long status_of(const struct server *server, const struct route *route, const char *id,
                      const char *query, const char *token)
{
    struct bytes body = BYTES("");
    if (is_route(route, "POST", "/v1/traces"))
        body = trace_of_instants(1);
    else if (is_route(route, "POST", "/v1/shares"))
        body = bytes_of(format("{\"path\":\"/v1/traces/%s/download\"}", id));
    else if (strcmp(route->method, "PATCH") == 0)
        body = BYTES("{}");
    const int stream =
        request_open(server, format("%s %s%s", route->method, path_of(route, id), query), token,
                     format("Content-Length: %zu\r\n", body.size));
    stream_try_write(stream, body);
    const char *head = stream_read_until(stream, "\r\n\r\n");
    close(stream);
    const long status = strtol(head + strlen("HTTP/1.1 "), NULL, 10);
    if (status == 401)
        assert_contains(head, "WWW-Authenticate: Bearer");
    return status;
}

struct caller {
    const char *token;
    const char *scope; /* NULL unless the token is in force */
};

#define CALLERS 6

static void make_callers(const struct server *server, struct caller callers[CALLERS])
{
    callers[0] = (struct caller){token_new(server, "admin", NULL), "admin"};
    callers[1] = (struct caller){token_new(server, "upload", NULL), "upload"};
    callers[2] = (struct caller){token_new(server, "read", NULL), "read"};
    callers[3] = (struct caller){token_new(server, "admin", NULL), NULL};
    callers[4] = (struct caller){UNKNOWN_TOKEN, NULL};
    callers[5] = (struct caller){NULL, NULL};
    token_revoke(server, callers[3].token);
}

DEFINE_TEST(every_route_answers_each_token_as_its_scope_allows)
{
    const struct server *server = server_start(NULL);
    struct caller callers[CALLERS];
    make_callers(server, callers);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        for (const struct caller *caller = callers; caller < callers + CALLERS; caller++) {
            const char *id = upload_as(server, callers[0].token, "phone");
            const long status = status_of(server, route, id, "", caller->token);
            const long refusal = caller->scope ? 403 : 401;
            if (may_use(route, caller->scope) ? status / 100 != 2 : status != refusal)
                STOP("%s %s gave %ld to caller %td", route->method, route->path, status,
                     caller - callers);
        }
    }
    error_of(HTTP(server, .path = "/v1/nothing"), 401);
    error_of(HTTP(server, .path = "/v1/nothing", .headers = bearer(callers[1].token)), 404);
    server_stop((struct server *)server, SIGTERM);
    assert_null(strstr(text_of(read_file(server->process->errors_path)), "tw_"));
}

DEFINE_TEST(every_way_in_needs_a_token_that_may_upload)
{
    const struct server *server = server_start(NULL);
    struct caller callers[CALLERS];
    make_callers(server, callers);
    const char *file = scratch_file("trace", trace_of_instants(3));
    for (const struct caller *caller = callers; caller < callers + CALLERS; caller++) {
        const struct outcome outcome = caller->token
                                           ? COMMAND(server, "--token", caller->token, "push", file)
                                           : COMMAND(server, "push", file);
        const bool may_upload = caller->scope && strcmp(caller->scope, "read") != 0;
        assert_int_equal(outcome.status, may_upload ? 0 : 1);
        if (!may_upload)
            assert_contains(outcome.errors, caller->scope ? "scope upload" : "token");
    }
    const int bare = stream_connect(server->port);
    stream_write(bare, trace_of_instants(3));
    assert_contains(stream_finish(bare), "\"unauthorized\"");
    assert_int_equal(
        json_array_size(json_object_get(get_as(server, callers[0].token, "/v1/traces"), "traces")),
        2);
}

DEFINE_TEST(a_server_stays_locked_when_its_last_token_is_revoked)
{
    struct server *server = server_start(NULL);
    token_revoke(server, token_new(server, "admin", NULL));
    server_restart(server, SIGKILL);
    error_of(HTTP(server, .path = "/v1/traces"), 401);
}

DEFINE_TEST(a_damaged_token_file_locks_the_server_and_spares_the_others)
{
    struct server *server = server_start(NULL);
    scratch_file(format("%s/tokens/0123456789ab", strrchr(server->data, '/') + 1), BYTES("{\"ver"));
    server_restart(server, SIGTERM);
    error_of(HTTP(server, .path = "/v1/traces"), 401);
    get_as(server, token_new(server, "read", NULL), "/v1/traces");
    assert_contains(text_of(read_file(server->process->errors_path)),
                    "0123456789ab is not a token");
}

DEFINE_TEST(listed_networks_may_send_bare_traces_and_nothing_else)
{
    const struct server *server = server_start(LIST("--bare-networks", "10.0.0.0/8, 127.0.0.0/30"));
    const struct server *other = server_start(LIST("--bare-networks", "127.0.0.2/31,::1"));
    token_new(server, "admin", NULL);
    token_new(other, "admin", NULL);
    const struct sender sender = sender_open(server, WAY_BARE);
    sender_write(&sender, trace_of_instants(3));
    sender_finish(&sender);
    error_of(HTTP(server, .path = "/v1/traces", .body = trace_of_instants(3)), 401);
    const int bare = stream_connect(other->port);
    stream_write(bare, trace_of_instants(3));
    assert_contains(stream_finish(bare), "bare-networks");
}

static int upload_open(const struct server *server, const char *token)
{
    const struct bytes trace = trace_of_instants(3);
    const int stream = request_open(server, "POST /v1/traces", token, CHUNKED);
    stream_write(stream,
                 joined(joined(bytes_of(format("%zx\r\n", trace.size)), trace), BYTES("\r\n")));
    return stream;
}

DEFINE_TEST(a_revocation_ends_that_tokens_uploads_and_tails_alone)
{
    const struct server *server = server_start(NULL);
    const char *kept = token_new(server, "admin", NULL);
    const char *lost = token_new(server, "admin", NULL);
    const int kept_upload = upload_open(server, kept);
    await_trace_as(server, kept, "packets", "4");
    struct process *push =
        command_start(server, LIST("push", "--token", lost, "--source", "lost", "-"));
    stream_write(push->input, trace_of_instants(7));
    await_trace_as(server, kept, "packets", "8");
    const int lost_upload = upload_open(server, lost);
    await_trace_as(server, kept, "packets", "4");
    const int tail = request_open(server, "GET /v1/tail", lost, "");
    assert_contains(stream_read_until(tail, "\r\n\r\n"), " 200 ");

    const char *id = json_at(get_as(server, kept, "/v1/traces?source=lost"), "traces.0.id");
    const int slow_delete = request_open(server, format("DELETE /v1/traces/%s", id), lost,
                                         "Content-Length: 1\r\nExpect: 100-continue\r\n");
    assert_contains(stream_read_until(slow_delete, "\r\n\r\n"), " 100 ");

    token_revoke(server, lost);
    assert_string_equal(read_to_end(slow_delete), "");
    assert_null(strstr(read_to_end(tail), "0\r\n\r\n"));
    assert_contains(read_to_end(lost_upload), "revoked; what came before is kept");
    stream_read_all(push->output);
    const struct outcome outcome = process_finish(push);
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.errors, "revoked");
    stream_write(kept_upload, BYTES("0\r\n\r\n"));
    assert_contains(stream_finish(kept_upload), "\"complete\"");
}

DEFINE_TEST(the_first_token_ends_what_began_without_one)
{
    const struct server *server = server_start(NULL);
    const int upload = upload_open(server, NULL);
    await_trace(server, "packets", "4");
    const int tail = request_open(server, "GET /v1/tail", NULL, "");
    stream_read_until(tail, "\r\n\r\n");
    const char *token = token_new(server, "read", NULL);
    assert_string_equal(read_to_end(tail), "");
    assert_contains(read_to_end(upload), " 401 ");
    await_trace_as(server, token, "state", "partial");
}

/* The server's first frame, which holds the id or the error as text. */
static const char *greet(const struct server *server, const char *token, const char *source,
                         int *stream)
{
    UploadHello hello = UPLOAD_HELLO__INIT;
    hello.version = UPLOAD_VERSION;
    hello.token = (char *)token;
    hello.source = (char *)source;
    hello.key = (ProtobufCBinaryData){UPLOAD_KEY_BYTES, (uint8_t *)"sixteen byte key"};
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_HELLO;
    frame.hello = &hello;
    struct buffer *bytes = scope_buffer();
    buffer_append(bytes, UPLOAD_MAGIC);
    frame_write(bytes, &frame.base);
    *stream = stream_connect(server->port);
    stream_write(*stream, buffer_bytes(bytes));

    struct bytes message = {0};
    struct error error;
    for (bytes->size = 0; !message.data;) {
        assert_int_equal(read(*stream, buffer_reserve(bytes, 1), 1), 1);
        bytes->size++;
        struct bytes input = buffer_bytes(bytes);
        assert_true(frame_read(&input, &message, &error));
    }
    ServerFrame *reply = server_frame__unpack(NULL, message.size, message.data);
    const char *text =
        format("%s", reply->body_case == SERVER_FRAME__BODY_WELCOME ? reply->welcome->trace_id
                                                                    : reply->error->code);
    server_frame__free_unpacked(reply, NULL);
    return text;
}

static struct bytes data_frame(struct bytes trace)
{
    UploadData data = UPLOAD_DATA__INIT;
    data.zstd_frame = message_borrow(wrapped(trace, WRAP_ZSTD));
    ClientFrame frame = CLIENT_FRAME__INIT;
    frame.body_case = CLIENT_FRAME__BODY_DATA;
    frame.data = &data;
    struct buffer *bytes = scope_buffer();
    frame_write(bytes, &frame.base);
    return buffer_bytes(bytes);
}

DEFINE_TEST(only_the_token_that_began_a_trace_or_an_admin_resumes_it)
{
    const struct server *server = server_start(NULL);
    const char *owner = token_new(server, "upload", NULL);
    int streams[4];
    const char *id = greet(server, owner, "phone", &streams[0]);
    assert_int_equal(strlen(id), 24);
    assert_string_equal(greet(server, token_new(server, "upload", NULL), "phone", &streams[1]),
                        "forbidden");
    assert_string_equal(greet(server, owner, "phone", &streams[2]), id);
    assert_string_equal(greet(server, token_new(server, "admin", NULL), "phone", &streams[3]), id);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        close(streams[i]);
}

DEFINE_TEST(a_trace_from_before_the_tokens_is_resumed_only_as_its_source)
{
    const struct server *server = server_start(NULL);
    int streams[3];
    const char *id = greet(server, "", "drone", &streams[0]);
    stream_write(streams[0], data_frame(trace_of_instants(1)));
    await_trace(server, "id", id);
    const char *token = token_new(server, "upload", NULL);
    assert_string_equal(greet(server, token, "rover", &streams[1]), "forbidden");
    assert_string_equal(greet(server, token, "drone", &streams[2]), id);
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        close(streams[i]);
}

DEFINE_TEST(a_token_tied_to_sources_reaches_no_other)
{
    const struct server *server = server_start(NULL);
    const char *all = token_new(server, "admin", NULL);
    const char *tied = token_new(server, "admin", LIST("--source", "rover-*"));
    const int tail = request_open(server, "GET /v1/tail?format=ndjson&delay_ms=0", tied, "");
    stream_read_until(tail, "\r\n\r\n");
    const char *foreign = upload_as(server, all, "drone");
    const char *own = upload_as(server, tied, "rover-1");
    assert_contains(stream_read_until(tail, "}\n"), own);
    close(tail);
    assert_contains(error_of(HTTP(server, .path = "/v1/traces?source=drone",
                                  .headers = bearer(tied), .body = trace_of_instants(1)),
                             403),
                    "rover-*");

    assert_same_lines(
        json_table(json_object_get(get_as(server, tied, "/v1/traces?source=*"), "traces"),
                   "source"),
        "rover-1\n");
    const char *merge =
        text_of(HTTP(server, .path = "/v1/merge?format=ndjson", .headers = bearer(tied)).body);
    assert_contains(merge, own);
    assert_null(strstr(merge, foreign));
    error_of(HTTP(server, .path = format("/v1/merge?id=%s&id=%s", own, foreign),
                  .headers = bearer(tied)),
             404);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        if (strstr(route->path, "ID") || is_route(route, "POST", "/v1/shares")) {
            assert_int_equal(status_of(server, route, foreign, "", tied), 404);
            assert_int_equal(
                status_of(server, route, upload_as(server, tied, "rover-2"), "", tied) / 100, 2);
        }
    }
}

static struct response ask_to_share(const struct server *server, const char *token,
                                    const char *path, const char *life)
{
    return HTTP(server, .path = "/v1/shares", .headers = bearer(token),
                .body = bytes_of(format("{\"path\":\"%s\",\"expires_in\":\"%s\"}", path, life)));
}

DEFINE_TEST(a_share_link_gives_one_download_until_it_ends)
{
    const struct server *server = server_start(NULL);
    const char *admin = token_new(server, "admin", NULL);
    const char *reader = token_new(server, "read", NULL);
    const char *id = upload_as(server, admin, "phone");
    const char *path = format("/v1/traces/%s/download?format=ndjson&from=1010&name=!a b", id);
    const char *link = json_at(json_of(ask_to_share(server, reader, path, "1h").body), "url");
    assert_same_lines(ndjson_table(http_get(server, link), "ts"), "1010\n1020\n");

    for (size_t i = 1; link[i]; i++) {
        char *altered = (char *)format("%s", link);
        altered[i] = altered[i] == '1' ? '2' : '1';
        error_of(HTTP(server, .path = altered), 401);
    }
    error_of(HTTP(server, .path = format("%s&to=1020", link)), 401);
    const char *signature = format("?%s", strstr(link, "share="));
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (!may_use(route, NULL))
            assert_int_equal(status_of(server, route, id, signature, NULL), 401);

    const char *brief = json_at(json_of(ask_to_share(server, reader, path, "1ns").body), "url");
    assert_contains(error_of(HTTP(server, .path = brief), 401), "expired");
    error_of(ask_to_share(server, reader, path, "31d"), 400);
    error_of(ask_to_share(server, reader, "/v1/traces", "1h"), 400);
    error_of(ask_to_share(server, reader, "/v1/merge?source=phone", "1h"), 400);
    http_get(
        server,
        json_at(json_of(ask_to_share(server, reader, format("/v1/merge?id=%s", id), "1h").body),
                "url"));
    assert_null(strstr(text_of(read_file(server->process->errors_path)), "share="));
    token_revoke(server, reader);
    error_of(HTTP(server, .path = link), 401);
}

DEFINE_TEST(tokens_are_listed_and_revoked_by_id_and_never_stored)
{
    const struct server *server = server_start(NULL);
    const char *token =
        token_new(server, "upload", LIST("--name", "lab phones", "--source=pixel-*"));
    struct bytes list = output_of(RUN(TRACEWELLD, "token", "list", "--data", server->data));
    bytes_split(&list, '\n');
    assert_contains(text_of(list), "upload  active");
    assert_contains(text_of(list), "pixel-*           lab phones\n");
    output_of(RUN(TRACEWELLD, "token", "revoke", text_of(bytes_split(&list, ' ')), "--data",
                  server->data));
    assert_contains(RUN(TRACEWELLD, "token", "list", "--data", server->data).text,
                    "upload  revoked");
    assert_int_equal(RUN(TRACEWELLD, "token", "revoke", "--data", server->data, "0123").status, 1);
    assert_int_equal(RUN(TRACEWELLD, "token", "create", "--data", server->data).status, 2);
    assert_int_equal(RUN("grep", "-r", token + strlen("tw_"), server->data).status, 1);
}

DEFINE_TEST(the_command_reads_a_token_from_a_file_as_editors_save_it)
{
    const struct server *server = server_start(NULL);
    const char *token = token_new(server, "read", NULL);
    const char *const forms[] = {"%s", "%s\n", "\xef\xbb\xbf%s\r\n", "\n %s \n\n"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const char *hole = strstr(forms[i], "%s");
        const char *text = format("%.*s%s%s", (int)(hole - forms[i]), forms[i], token, hole + 2);
        output_of(COMMAND(server, "ls", "--token-file", scratch_file("token", bytes_of(text))));
    }
    const struct outcome split = COMMAND(server, "ls", "--token", "tw_1\r\nX-Added: 1");
    assert_int_equal(split.status, 2);
    assert_null(strstr(split.errors, "tw_1"));
    assert_contains(COMMAND(server, "ls", "--token-file", scratch_path("none")).errors,
                    "cannot read");
}

DEFINE_TEST(the_data_directory_and_the_spool_are_private)
{
    const char *data = scratch_path("shared");
    umask(0);
    assert_int_equal(mkdir(data, 0777), 0);
    struct server *server = server_start(LIST("--data", data));
    server->data = data;
    const char *token = token_new(server, "admin", NULL);
    struct process *push = command_start(
        server, LIST("push", "--token", token, "--spool", scratch_path("spool"), "-"));
    stream_write(push->input, trace_of_instants(3));
    await_trace_as(server, token, "packets", "4");
    assert_string_equal(RUN("find", data, scratch_path("spool"), "-perm", "/077").text, "");
    assert_int_equal(RUN("grep", "-r", token, scratch_path("spool")).status, 1);
    output_of(process_finish(push));
    umask(022);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_route_answers_each_token_as_its_scope_allows),
        TEST(every_way_in_needs_a_token_that_may_upload),
        TEST(a_server_stays_locked_when_its_last_token_is_revoked),
        TEST(a_damaged_token_file_locks_the_server_and_spares_the_others),
        TEST(listed_networks_may_send_bare_traces_and_nothing_else),
        TEST(a_revocation_ends_that_tokens_uploads_and_tails_alone),
        TEST(the_first_token_ends_what_began_without_one),
        TEST(only_the_token_that_began_a_trace_or_an_admin_resumes_it),
        TEST(a_trace_from_before_the_tokens_is_resumed_only_as_its_source),
        TEST(a_token_tied_to_sources_reaches_no_other),
        TEST(a_share_link_gives_one_download_until_it_ends),
        TEST(tokens_are_listed_and_revoked_by_id_and_never_stored),
        TEST(the_command_reads_a_token_from_a_file_as_editors_save_it),
        TEST(the_data_directory_and_the_spool_are_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
