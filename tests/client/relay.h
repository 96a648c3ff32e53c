/* A bad network between the command and a test's server: a child process on a loopback port that
 * relays the upload protocol. */
#pragma once

#include "protocol/upload/upload.pb-c.h"
#include "tests/support/server.h"

struct faults {
    uint64_t seed;
    size_t cut_within_bytes;         /* each connection is cut after a random amount below this */
    unsigned delay_us;               /* before each read of up to 4 KiB, in both directions */
    ServerFrame__BodyCase lost_kind; /* the first such reply is lost, with its connection */
};

/* Returns what to give to command_start() in place of the server. */
const struct server *relay_start(const struct server *server, struct faults faults);
/* Returns a listening socket for the caller to close, and points `front` at it. */
int listen_on_loopback(struct server *front);
