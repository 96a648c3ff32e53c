/* Perfetto names a track that has no name after the first event on it, or leaves it unnamed if that
 * event has none or is on a track below it. A window starts at another event, so it has to say. */
#pragma once

#include "storage/read/definitions.h"
#include "storage/read/output.h"

struct first_use;

/* Zeroed but for its first two members, which are borrowed, it is ready. */
struct track_names {
    struct directory *directory;
    struct definitions *definitions;
    MAP(struct first_use) uses; /* by machine and uuid */
    struct buffer fields;
    struct buffer body;
};

/* A track was used before the window, in this block. `name` holds the fields of mark_write_name().
 */
void track_names_note(struct track_names *names, const struct record *use, uint64_t uuid,
                      size_t block, struct bytes name);
/* Call before writing a track event: it settles the names of its track and those above. */
void track_names_settle(struct track_names *names, const struct record *event,
                        struct output *output);
void track_names_free(struct track_names *names);
