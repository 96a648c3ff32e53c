/* A device that speaks the upload protocol a step at a time, to whichever node the test says. */
#pragma once

#include "protocol/upload/prefix_hash.h"
#include "tests/support/http.h"

struct device {
    const char *name; /* its source, and what its key is made from */
    struct bytes trace;
    int stream;
    uint64_t least_offset;

    /* What the server has said. */
    const char *id;
    const char *error; /* "CODE: MESSAGE", or NULL */
    bool is_welcomed;
    bool is_done;
    uint64_t epoch;
    uint64_t acknowledged;
    uint64_t shared;
};

/* Nested slices on two threads, whose names and times only make sense with all that came before. */
struct bytes trace_of_slices(uint64_t seed, size_t count);
/* The events of a download, in a form that does not depend on where the trace is. */
const char *events_at(const struct server *server, const char *path);
/* Those of a whole trace, which must be complete, are as on `reference`, a lone server. */
void assert_holds(const struct server *node, const char *id, const struct server *reference,
                  struct bytes trace);

RETURNS_MEMORY struct device *device_new(const char *name, struct bytes trace);
/* Leaves any earlier connection. The first gives up on an error, and the second tries again. */
bool device_try_connect(struct device *device, const struct server *node);
void device_connect(struct device *device, const struct server *node);
void device_disconnect(struct device *device);
/* These wait for the server's answer, and return false if it is an error. */
bool device_send(struct device *device, uint64_t until);
bool device_finish(struct device *device);
bool device_await_shared(struct device *device);
/* Waits for the next frame. */
void device_listen(struct device *device);
