/* The three ways in, behind one interface. */
#pragma once

#include "tests/support/http.h"

enum way {
    WAY_PUSH,
    WAY_BARE,
    WAY_CHUNKED,
    WAY_COUNT
};

struct sender {
    const struct server *server;
    enum way way;
    struct process *command; /* for WAY_PUSH */
    int stream;
};

struct sender sender_open(const struct server *server, enum way way);
/* Does nothing once the server has ended the upload. */
void sender_write(const struct sender *sender, struct bytes bytes);
/* Ends the upload. Returns the trace's id, or NULL with the reply in `refusal`. */
const char *sender_try_finish(const struct sender *sender, const char **refusal);
const char *sender_finish(const struct sender *sender);

json_t *list_traces(const struct server *server, const char *query);
/* Waits until the trace that came last has `value` at `path`, and returns its id. */
const char *await_trace(const struct server *server, const char *path, const char *value);
