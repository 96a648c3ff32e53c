/* The processes and threads of imported JSON. A file says each thing about them separately and
 * anywhere, and Perfetto takes their order from the first descriptor alone, so they are gathered
 * and sent once. A zeroed roster is empty. */
#pragma once

#include "protocol/arrange/port.h"

struct member;

struct roster {
    MAP(struct member) members; /* by uuid */
    size_t memory;
};

/* Returns false, and takes nothing, unless the descriptor is a process's or a thread's. */
bool roster_add(struct roster *roster, struct bytes descriptor);
void roster_send(const struct roster *roster, struct arranged_port *port);
void roster_free(struct roster *roster);

struct roster_entry {
    uint64_t process; /* a uuid */
    int64_t pid;
    int64_t tid;
    struct bytes name;
};

/* All zeroes for a track that is not a thread's. */
struct roster_entry roster_thread(const struct roster *roster, uint64_t uuid);
