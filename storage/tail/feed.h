/* The traces of one selection, merged by wall time, for the tails that ask for it with one delay.
 *
 * A batch falls due when the delay has passed since it arrived. All of its moments then go out, and
 * among them every earlier one that waits in any other. One that is earlier than what has gone out
 * already is late. */
#pragma once

#include "storage/tail/audience.h"

struct feed {
    uint64_t id; /* these three do not change */
    struct selection selection;
    struct tail_options options;
    size_t members; /* these two are guarded by the hub's lock */
    bool has_failed;

    /* The rest belongs to the tails' thread. */
    struct hub *hub;
    struct audience audience;
    MAP(struct follower *) followers; /* by subscription */
    struct heap order;                /* of those that hold a moment */
    bool is_order_stale;
    struct list dues;
    int64_t released_ns;  /* the latest wall time that has gone out */
    struct error failure; /* after which it does nothing */
};

struct feed *feed_new(struct hub *hub, uint64_t id, const struct selection *selection,
                      struct tail_options options);
void feed_free(struct feed *feed);

void feed_seat(struct feed *feed, struct tail *tail);
/* Borrows the message's contents. */
void feed_receive(struct feed *feed, const struct message *message, int64_t now_ns);
/* Does a little of what is due. Returns when more will be, or INT64_MAX. Times are monotonic. */
int64_t feed_turn(struct feed *feed, int64_t now_ns);
