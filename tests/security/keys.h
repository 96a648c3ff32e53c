/* Tokens for a test's server. */
#pragma once

#include "tests/support/ways.h"

/* Creates one, and waits until the running server takes it. `flags` may be NULL. */
const char *token_new(const struct server *server, const char *scope, const char *const *flags);
/* Waits until the server refuses it. */
void token_revoke(const struct server *server, const char *token);
/* The headers that present it; none for NULL. */
const char *const *bearer(const char *token);

json_t *get_as(const struct server *server, const char *token, const char *path);
/* POSTs three events, and returns the trace's id. */
const char *upload_as(const struct server *server, const char *token, const char *source);
/* Waits until the trace that came last has `value` at `path`. */
void await_trace_as(const struct server *server, const char *token, const char *path,
                    const char *value);
/* Sends the head of a request. `token` may be NULL. */
int request_open(const struct server *server, const char *line, const char *token,
                 const char *headers);
/* Reads a socket until it is closed or reset, and closes it. */
const char *read_to_end(int stream);
