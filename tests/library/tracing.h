/* Running the library inside a test. */
#pragma once

#include "client/include/tracewell.h"
#include "tests/support/http.h"

#define SINKS(...)                                                                                 \
    .sinks = (const struct tracewell_sink[]){__VA_ARGS__},                                         \
    .sink_count = COUNT_OF(((const struct tracewell_sink[]){__VA_ARGS__}))
#define START(...) start_tracing((struct tracewell_config){__VA_ARGS__})

/* With a spool of the test's own. The trace ends with the test at the latest. */
void start_tracing(struct tracewell_config config);
/* Requires that all was delivered, and returns the trace's id, if it has one. */
const char *finish_tracing(void);

struct tracewell_sink to_server(const struct server *server);
struct tracewell_sink to_file(enum tracewell_sink_type type, const char *name);
/* Appends a line of NDJSON for each event. */
struct tracewell_sink to_lines(struct buffer *lines);

/* A new thread gets a buffer of the size that the running trace asks for. */
void run_on_new_thread(void *(*run)(void *argument), void *argument);
