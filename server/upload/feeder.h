/* The half of an upload that runs on a worker: it gives queued input to the store, a short turn at
 * a time. The loop may touch a feeder only between turns. */
#pragma once

#include "storage/ingest.h"

/* Gives the ingest something from the front of `input`. Sets `is_finished` if that was the end. */
typedef bool feeder_offer(struct ingest *ingest, struct bytes *input, bool *is_finished,
                          struct error *error);

struct upload_outcome {
    StoredTrace *trace; /* what was kept, or NULL */
    struct error error; /* ERROR_NONE if the sender is simply given the description */
    bool was_dropped;   /* the connection was lost before the end */
    struct buffer json; /* the description or the error object, as one line */
    uint64_t ticket;
};

struct feeder {
    struct store *store;
    feeder_offer *offer;
    struct ingest_request request; /* its own copy, but for the owner */
    struct ingest *ingest;

    /* For the next turn. */
    struct bytes input;        /* stays borrowed while `has_work` */
    bool is_last;              /* no more will come, */
    const struct error *cause; /* for this reason, as in upload_end() */
    bool is_abandoned;         /* and what is left is to be dropped */

    /* From the last turn. */
    bool has_begun; /* and so has a status */
    struct ingest_status status;
    bool has_work;
    bool has_ended; /* and so has an outcome */
    struct upload_outcome outcome;
};

/* With no `offer`, the input is the trace itself. */
void feeder_init(struct feeder *feeder, struct store *store, const struct ingest_request *request,
                 feeder_offer *offer);
/* The first turn only begins the ingest, so that its status is what the store held before.
 * Returns whether another could follow at once. */
bool feeder_take_turn(struct feeder *feeder);
/* After it has ended. */
void feeder_free(struct feeder *feeder);
