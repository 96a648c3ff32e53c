/* Puts slices on tracks so that they nest, and writes their begins, ends and flows.
 *
 * A strand is one line of work in the file: a thread, or the events of one asynchronous id. A lane
 * is a track of the download. A slice goes on the first of its strand's lanes that it fits in, so a
 * strand has more than one only while its slices overlap. Calls come in order of time. */
#pragma once

#include "protocol/arrange/roster.h"
#include "protocol/base/heap.h"
#include "protocol/base/list.h"

#define UNKNOWN_END INT64_MAX
#define DEEPEST_NESTING 512 /* that Perfetto takes */

struct lane;

struct slice {
    struct heap_node node; /* its time is the end */
    struct strand *strand;
    struct lane *lane; /* while it is open */
    int64_t begin;
    bool is_complete;
    bool has_thread_end;
    int64_t thread_end_us;
    uint64_t running_tid; /* if it is a time when that thread ran on `cpu`; else 0 */
    uint64_t cpu;
    uint64_t name; /* hashes for pairing, or 0 */
    uint64_t category;
    struct record closer; /* its end event, if that has a body; it holds its interval */
    struct buffer storage;
};

struct strand {
    struct map_key key;
    uint64_t track;  /* its own, which is its first lane; 0 if it is asynchronous */
    uint64_t parent; /* of its other lanes */
    struct list lanes;
    ARRAY(uint64_t) arrivals; /* flows that end at its next slice */
    int64_t instant;          /* the time of an instant that is the last thing on its own track */
    bool ends_in_instant;

    /* The arranger's own. */
    ARRAY(struct slice *) unpaired;
    size_t queued;
    uint64_t group;
    size_t last_end;
    size_t last_begin;
};

struct idle_lanes {
    ARRAY(struct lane *) lanes;
};

/* Zeroed but for its first two members, which are borrowed, it is ready. */
struct lanes {
    struct arranged_port *port;
    const struct roster *roster;
    int64_t horizon; /* no end that is still unknown comes before this */

    struct heap ends; /* of complete slices */
    MAP(struct idle_lanes) idle;
    MAP(uint64_t) flows; /* the id in the download, by the id in the file */
    uint64_t flow_count;
    MAP(const struct slice *) running; /* by CPU */
    ARRAY(struct lane *) all_lanes;
    ARRAY(struct slice *) all_slices;
    ARRAY(struct slice *) spare_slices;
    struct buffer body;
};

struct slice *lanes_new_slice(struct lanes *lanes, struct strand *strand, int64_t begin);
/* These write the record on the lane that they choose, and leave its interval to the caller. */
void lanes_begin(struct lanes *lanes, struct slice *slice, const struct record *record);
void lanes_instant(struct lanes *lanes, struct strand *strand, const struct record *record);
/* Both take the slice back. The second ends the first of `ends`. */
void lanes_end(struct lanes *lanes, struct slice *slice);
void lanes_end_complete(struct lanes *lanes);

/* `phase` is s, t or f. */
void lanes_flow(struct lanes *lanes, struct strand *strand, int64_t time, uint8_t phase,
                uint64_t id, bool binds_to_enclosing);

size_t lanes_memory(const struct lanes *lanes);
void lanes_free(struct lanes *lanes);
