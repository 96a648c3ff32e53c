#include "tests/library/tracing.h"

#include <pthread.h>

static void abandon(void *unused)
{
    (void)unused;
    tracewell_shutdown(0);
    tracewell_shutdown(PATIENCE_MS);
}

void start_tracing(struct tracewell_config config)
{
    config.spool = scratch_path("spool");
    if (!tracewell_start(&config))
        STOP("%s", tracewell_get_status().error);
    scope_keep(NULL, abandon);
}

const char *finish_tracing(void)
{
    const bool is_delivered = tracewell_shutdown(5 * PATIENCE_MS);
    const struct tracewell_status status = tracewell_get_status();
    if (!is_delivered)
        STOP("not delivered: %s", status.error);
    return format("%s", status.trace_id);
}

struct tracewell_sink to_server(const struct server *server)
{
    return (struct tracewell_sink){.type = TRACEWELL_TO_SERVER, .target = server->url};
}

struct tracewell_sink to_file(enum tracewell_sink_type type, const char *name)
{
    return (struct tracewell_sink){.type = type, .target = scratch_path(name)};
}

static void add_line(const struct tracewell_event *event, void *lines)
{
    buffer_printf(lines, "%s\n", event->json);
}

struct tracewell_sink to_lines(struct buffer *lines)
{
    return (struct tracewell_sink){
        .type = TRACEWELL_TO_CALLBACK, .callback = add_line, .context = lines};
}

void run_on_new_thread(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, argument), 0);
    pthread_join(thread, NULL);
}
