/* Worker threads that run jobs in the order given and hand them back to the event loop. libuv has
 * one pool for the whole process; we need two, so that downloads never delay uploads.
 *
 * Call from the loop's thread only. A pool keeps the loop alive while it holds a job. */
#pragma once

#include "protocol/base/list.h"
#include "protocol/base/memory.h"

#include <uv.h>

/* Sits inside its owner, which must last until `done`. */
struct job {
    struct list link;
    void (*run)(struct job *job);  /* on a worker */
    void (*done)(struct job *job); /* then on the loop */
};

struct pool {
    uv_prepare_t before_sleep;
    uv_async_t wake_loop;
    struct list submitted; /* in this turn of the loop, to be handed over with one wake-up */
    size_t job_count;
    ARRAY(uv_thread_t) threads;

    uv_mutex_t lock; /* guards the rest */
    uv_cond_t wake_workers;
    struct list waiting;
    struct list finished;
    bool is_closing;
};

void pool_init(struct pool *pool, uv_loop_t *loop, unsigned thread_count);
void pool_submit(struct pool *pool, struct job *job);
/* Jobs start when the loop next sleeps, or with this, when it has more to do first. */
void pool_hand_over(struct pool *pool);
/* Whether a job waits for a worker. A worker may call this one. */
bool pool_has_waiting(struct pool *pool);
/* Once the loop has run dry. It must then run again, to close the pool's handles. */
void pool_close(struct pool *pool);
