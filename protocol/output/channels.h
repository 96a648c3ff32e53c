/* Gives intervals sequence ids in a download, and sends each one's state before its first use.
 *
 * Sorting by time interleaves a sequence's intervals, and switching back and forth would mean
 * sending their tables again and again. So an interval keeps a channel, which is an output
 * sequence, until its last record; one that finds its sequence's own id busy takes another. A
 * zeroed set of channels needs only `next_fresh_id`. */
#pragma once

#include "protocol/events/interval.h"

struct channel;
struct binding;
struct sequence_channels;

struct channels {
    uint32_t next_fresh_id;
    ARRAY(struct channel) all;
    MAP(struct binding) bindings;            /* by interval */
    MAP(struct sequence_channels) sequences; /* by machine and original id */
    MAP(bool) taken_ids;                     /* by machine and id */
    struct buffer fields;
};

/* What a packet that sets up a channel needs from the writer. */
struct channel_port {
    /* Appends a packet of the current record's machine, with a timestamp unless that is NULL. */
    void (*send)(struct channel_port *port, struct bytes fields, const int64_t *time);
};

/* Sends whatever the record needs first, and returns the sequence id for it. */
uint32_t channels_prepare(struct channels *channels, const struct record *record,
                          const struct notes *notes, const struct interval *interval,
                          struct channel_port *port);
/* The interval has no more records. */
void channels_release(struct channels *channels, uint32_t interval);
/* An id that no other packet of the machine has. */
uint32_t channels_fresh_id(struct channels *channels, uint32_t machine);
void channels_free(struct channels *channels);
