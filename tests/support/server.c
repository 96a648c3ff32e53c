#include "tests/support/server.h"

#include "tests/support/stream.h"

#include <signal.h>

#define READY "listening on http://127.0.0.1:"

static void stop_if_running(void *object)
{
    struct server *server = object;
    struct process *process = server->process;
    server->process = NULL; /* it is released next, and each start has registered this call */
    if (process && process->pid > 0)
        server_stop(&(struct server){.process = process}, SIGTERM);
}

void server_resume(struct server *server)
{
    const char *address = format("127.0.0.1:%d", server->port);
    server->process =
        process_start(LIST(TRACEWELLD, "--data", server->data, "--listen", address), server->flags);
    scope_keep(server, stop_if_running);
    const char *line = stream_read_until(server->process->output, "\n");
    assert_true(bytes_start_with(bytes_of(line), BYTES(READY)));
    server->port = (int)strtol(line + strlen(READY), NULL, 10);
    server->url = format("http://127.0.0.1:%d", server->port);
}

struct server *server_start(const char *const *flags)
{
    static unsigned started;
    struct server *server = scope_keep(NEW(struct server), free);
    server->data = scratch_path(format("data-%u", started++));
    size_t count = 0;
    while (flags && flags[count])
        count++;
    const char **copy = scope_keep(memory_zeroed(count + 1, sizeof(char *)), free);
    for (size_t i = 0; i < count; i++)
        copy[i] = format("%s", flags[i]);
    server->flags = copy;
    server_resume(server);
    return server;
}

void server_stop(struct server *server, int signal_number)
{
    const struct outcome outcome = process_signal(server->process, signal_number);
    if (outcome.status != 128 + SIGKILL)
        output_of(outcome);
}

void server_restart(struct server *server, int signal_number)
{
    server_stop(server, signal_number);
    server_resume(server);
}

struct process *command_start(const struct server *server, const char *const *arguments)
{
    /* What the command remembers between runs stays in the test's folder. */
    const char *home = format("HOME=%s", scratch_path(""));
    return process_start(
        LIST("env", "-i", home, format("TRACEWELL_SERVER=%s", server->url), TRACEWELL), arguments);
}
