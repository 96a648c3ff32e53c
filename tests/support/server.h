/* The real tracewelld on a free loopback port, and the real tracewell pointed at it. */
#pragma once

#include "tests/support/process.h"

#define TRACEWELLD (PROGRAMS "/tracewelld")
#define TRACEWELL (PROGRAMS "/tracewell")

struct server {
    const char *data; /* its data directory */
    const char *const *flags;
    struct process *process;
    int port;
    const char *url; /* "http://127.0.0.1:PORT" */
};

/* `flags` may be NULL. When the test ends the server must stop cleanly, which is where the
 * sanitizers' findings in it come to light. */
RETURNS_MEMORY struct server *server_start(const char *const *flags);
/* With SIGTERM, after which it must exit with 0, or with SIGKILL. */
void server_stop(struct server *server, int signal_number);
/* Starts a stopped server again, on the same data and port. */
void server_resume(struct server *server);
void server_restart(struct server *server, int signal_number);

/* Starts `tracewell` with these arguments, and TRACEWELL_SERVER set. */
RETURNS_MEMORY struct process *command_start(const struct server *server,
                                             const char *const *arguments);
#define COMMAND(server, ...) process_finish(command_start(server, LIST(__VA_ARGS__)))
