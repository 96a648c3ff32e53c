/* Writes imported samples as Perfetto's stack samples. Their frames may come last in a file, so the
 * two meet only here. A zeroed profile is empty. */
#pragma once

#include "protocol/arrange/roster.h"

struct stack_frame;

struct profile {
    MAP(struct stack_frame) frames; /* by id */
    MAP(bool) modules;              /* that have been sent, by a hash of their name */
    struct buffer text;
    bool has_begun;
    struct buffer body;
};

/* Takes the contents of a PACKET_STACK_FRAMES. */
void profile_add_frames(struct profile *profile, struct bytes frames);
/* Returns false, and writes nothing, if the frame is unknown. */
bool profile_write_sample(struct profile *profile, int64_t time, struct roster_entry thread,
                          uint64_t frame, struct arranged_port *port);
size_t profile_memory(const struct profile *profile);
void profile_free(struct profile *profile);
