/* tail: events as they arrive. Only whole lines and whole packets are written, so that the output
 * is valid wherever it is stopped. */
#include "client/command/api.h"
#include "client/command/event_line.h"
#include "client/command/signals.h"
#include "client/upload/system.h"
#include "protocol/base/text.h"
#include "protocol/input/framer.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum tail_format {
    TAIL_TEXT,
    TAIL_NDJSON,
    TAIL_PFTRACE,
    TAIL_FORMAT_COUNT
};

/* Of one server. */
struct tail {
    struct sink sink;
    enum tail_format format;
    int file;
    struct line_style style;
    struct framer framer;
    struct buffer line; /* the part that has come of the next one */
    struct buffer out;

    struct address server;
    struct api *api;
    struct buffer target;
    bool has_company; /* other servers are being tailed too */
    pthread_t thread;
    int exit_code;
};

static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;

static void add_line(struct tail *tail, struct bytes line)
{
    if (tail->format == TAIL_NDJSON) {
        buffer_append(&tail->out, line);
        buffer_append_byte(&tail->out, '\n');
        return;
    }
    /* jansson has no integers above 2^63, which an argument may be. */
    json_t *event = json_loadb((const char *)line.data, line.size, JSON_ALLOW_NUL, NULL);
    if (!event)
        event = json_loadb((const char *)line.data, line.size,
                           JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (event) {
        event_line_append(&tail->out, event, &tail->style);
    } else {
        text_append_printable(&tail->out, line);
        buffer_append_byte(&tail->out, '\n');
    }
    json_decref(event);
}

static void add_lines(struct tail *tail, struct bytes bytes)
{
    while (bytes.size > 0) {
        const size_t size = bytes.size;
        const struct bytes part = bytes_split(&bytes, '\n');
        buffer_append(&tail->line, part);
        if (part.size < size && tail->line.size > 0) { /* an empty line is a keep-alive */
            add_line(tail, buffer_bytes(&tail->line));
            tail->line.size = 0;
        }
    }
}

static bool add_packets(struct tail *tail, struct bytes bytes, struct error *error)
{
    for (;;) {
        struct frame frame;
        const enum frame_kind kind = framer_next(&tail->framer, &bytes, &frame, error);
        if (kind == FRAME_NONE || kind == FRAME_BROKEN)
            return kind == FRAME_NONE;
        buffer_append(&tail->out, frame.whole);
    }
}

static bool write_events(struct sink *sink, struct bytes bytes, struct error *error)
{
    struct tail *tail = CONTAINER_OF(sink, struct tail, sink);
    tail->out.size = 0;
    if (tail->format != TAIL_PFTRACE)
        add_lines(tail, bytes);
    else if (!add_packets(tail, bytes, error))
        return false;
    pthread_mutex_lock(&output_lock);
    const bool ok = file_write(tail->file, buffer_bytes(&tail->out)) ||
                    FAIL_ERRNO(error, "cannot write the events");
    pthread_mutex_unlock(&output_lock);
    return ok;
}

static void *follow(void *argument)
{
    struct tail *tail = argument;
    struct error error;
    if (api_get(tail->api, &tail->target, &tail->sink, &error))
        error_set(&error, ERROR_UNAVAILABLE, "the server ended the tail");
    if (tail->has_company)
        error_prefix(&error, "no more from %s", tail->server.url);
    pthread_mutex_lock(&output_lock);
    tail->exit_code = signals_count() > 0 ? EXIT_OK : exit_failure(&error);
    pthread_mutex_unlock(&output_lock);
    return NULL;
}

struct servers {
    ARRAY(struct address) list;
};

static bool has_server(const struct servers *servers, const struct address *server)
{
    ARRAY_EACH (known, servers->list)
        if (strcmp(known->url, server->url) == 0)
            return true;
    return false;
}

/* The others go on when one ends. The first is followed here, where a signal ends its wait. */
static int follow_all(const struct tail *model, const struct servers *servers,
                      const struct arguments *arguments)
{
    const size_t count = servers->list.count;
    struct tail *tails = memory_zeroed(count, sizeof *tails);
    for (size_t i = 0; i < count; i++) {
        struct tail *tail = &tails[i];
        *tail = *model;
        tail->server = servers->list.items[i];
        tail->api = api_new(&tail->server);
        tail->has_company = count > 1;
        buffer_printf(&tail->target, "/v1/tail?format=%s",
                      tail->format == TAIL_PFTRACE ? "pftrace" : "ndjson");
        target_add_arguments(&tail->target, arguments, true);
    }
    signals_catch();
    for (size_t i = 1; i < count; i++)
        tails[i].thread = thread_start_quiet(follow, &tails[i]);
    follow(&tails[0]);
    for (size_t i = 1; i < count; i++)
        pthread_join(tails[i].thread, NULL);
    int exit_code = EXIT_OK;
    for (struct tail *tail = tails; tail < tails + count; tail++) {
        exit_code = exit_code != EXIT_OK ? exit_code : tail->exit_code;
        api_free(tail->api);
        buffer_free(&tail->target);
        buffer_free(&tail->framer.carry);
        buffer_free(&tail->line);
        buffer_free(&tail->out);
    }
    free(tails);
    return exit_code;
}

static enum tail_format choose_format(const struct arguments *arguments, const char *path,
                                      bool is_terminal)
{
    static const char *const names[TAIL_FORMAT_COUNT] = {"text", "ndjson", "pftrace"};
    const char *name = flag_value(arguments, "format");
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!name && dot && strcmp(dot, ".pftrace") == 0)
        return TAIL_PFTRACE;
    if (!name)
        return is_terminal && !flag_value(arguments, "json") ? TAIL_TEXT : TAIL_NDJSON;
    enum tail_format format = TAIL_TEXT;
    while (format < TAIL_FORMAT_COUNT && strcmp(names[format], name) != 0)
        format++;
    return format;
}

static int tail_servers(const struct arguments *arguments, struct servers servers)
{
    const char *path = flag_value(arguments, "output");
    if (path && strcmp(path, "-") == 0)
        path = NULL;
    const bool is_terminal = !path && isatty(STDOUT_FILENO);
    const char *no_colour = getenv("NO_COLOR");
    struct tail tail = {
        .sink = {.write = write_events, .is_live = true},
        .format = choose_format(arguments, path, is_terminal),
        .style = {.is_coloured = is_terminal && !(no_colour && no_colour[0])},
    };
    if (tail.format == TAIL_FORMAT_COUNT)
        return exit_usage(arguments, "--format is text, ndjson or pftrace");
    if (tail.format == TAIL_PFTRACE && is_terminal)
        return exit_usage(arguments, "pftrace is binary: use -o FILE, or a pipe");
    if (tail.format == TAIL_PFTRACE && servers.list.count > 1)
        return exit_usage(arguments, "pftrace takes one server: for several, get a merge");
    tail.file =
        path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE) : STDOUT_FILENO;
    if (tail.file < 0) {
        struct error error;
        (void)FAIL_ERRNO(&error, "cannot write %s", path);
        return exit_failure(&error);
    }
    const int exit_code = follow_all(&tail, &servers, arguments);
    if (path)
        close(tail.file);
    return exit_code;
}

static int run_tail(const struct arguments *arguments)
{
    struct servers servers = {0};
    struct error error = {0};
    ARRAY_EACH (flag, arguments->flags) {
        struct address server;
        if (strcmp(flag->name, "server") == 0 &&
            address_parse(flag->value, arguments->server.credentials, &server, &error) &&
            !has_server(&servers, &server))
            ARRAY_PUSH(servers.list, server);
    }
    if (servers.list.count == 0)
        ARRAY_PUSH(servers.list, arguments->server);
    const int exit_code = error.code == ERROR_NONE ? tail_servers(arguments, servers)
                                                   : exit_usage(arguments, "%s", error.message);
    ARRAY_FREE(servers.list);
    return exit_code;
}

static const struct flag_group tail_flags = {
    .title = "Options",
    .flags = (const struct flag[]){
        {"format", "FORMAT", "text, ndjson or pftrace; default text on a terminal, else ndjson", 0},
        {"output", "FILE", "write here, not to standard output", 'o'},
        {0},
    }};

static const struct flag_group order_flags = {
    .title = "Ordering",
    .is_query = true,
    .flags = (const struct flag[]){
        {"delay-ms", "MS", "hold events this long to put them in order; default 250", 0},
        {0},
    }};

const struct command tail_command = {
    .name = "tail",
    .synopsis = "[ID]... [SELECTOR]... [OPTION]...",
    .summary = "Print events as they arrive, until interrupted; --server may be repeated",
    .run = run_tail,
    .groups = {&tail_flags, &order_flags, &filter_flags, &selector_flags, &common_flags},
};
