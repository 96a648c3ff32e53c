/* What the tests of the command have in common. */
#pragma once

#include "tests/support/trace.h"
#include "tests/support/ways.h"

/* Like trace_of_instants(), but quick to make in great numbers. `salt` tells traces apart. */
struct bytes long_trace(size_t count, uint64_t salt);
/* Requires that a download holds the first so many instants of either, each once, and counts them.
 */
size_t count_instants(struct bytes download);
/* Requires a complete trace with this many of them. */
void assert_whole(const struct server *server, const char *id, size_t count);

/* The next line of a running command, or the only line of a successful one. */
const char *next_id(const struct process *command);
const char *only_id(struct outcome outcome);
size_t count_traces(const struct server *server, const char *query);
void await_value(const struct server *server, const char *id, const char *path, const char *value);
void await_message(const struct process *command, const char *part);

void append_to_file(const char *path, struct bytes bytes);
/* Of the default spool of the commands that a test starts. */
const char *spool_path(void);
size_t count_spool_entries(void);
