/* Perfetto names a track that has no name after the first event on it, or leaves it unnamed if that
 * event has none or is on a track below it. A window starts at another event, so it has to say.
 * The first event with an asynchronous id matters too: its name chooses the id's rows. */
#pragma once

#include "storage/read/definitions.h"
#include "storage/read/output.h"

struct first_use;

/* Zeroed but for its first two members, which are borrowed, it is ready. */
struct track_names {
    struct directory *directory;
    struct definitions *definitions;
    MAP(struct first_use) uses; /* by the key of their marks */
    struct buffer fields;
    struct buffer body;
};

/* A key of FAMILY_TRACK or FAMILY_ASYNC was used in this block, by an event with the fields of
 * mark_write_name(). Uses may come in any order. */
void track_names_note(struct track_names *names, const struct record *use, struct map_key key,
                      size_t block, struct bytes name);
/* The name of the first event with this key; it has no data if there is none. */
struct bytes track_names_first(struct track_names *names, struct map_key key);
/* Call before writing a track event: it settles the names of its track and those above. */
void track_names_settle(struct track_names *names, const struct record *event,
                        struct output *output);
void track_names_free(struct track_names *names);
