/* Keeps the tokens in memory in step with their files, and on a node the files in step with the
 * bucket. Runs on the event loop, and waits for the disk and the bucket on threads of its own. */
#pragma once

#include "server/auth/tokens.h"
#include "server/loop/pool.h"
#include "server/settings.h"

struct chore {
    struct job job;
    bool is_running;
};

/* Sits inside its owner. */
struct token_watch {
    /* The owner sets these before token_watch_open(). */
    void (*changed)(struct token_watch *watch);
    struct s3 *s3; /* or NULL */

    struct token_files files; /* for the owner to read; they change between the loop's turns */

    struct disk *disk;
    uv_timer_t timer;
    struct pool workers;
    struct chore reading;
    struct token_files read; /* this and the next are the worker's while it is reading */
    struct error fault;
    struct error logged_fault;
    struct chore sharing; /* apart from reading, since a bucket may hang */
    struct error unshared;
};

/* Takes `disk`, and reads the tokens once. The watch must be closed even if this fails. */
bool token_watch_open(struct token_watch *watch, uv_loop_t *loop, struct disk *disk,
                      struct error *error);
/* Lets the loop run dry. */
void token_watch_stop(struct token_watch *watch);
/* Once it has. It must then run again, to close the watch's handles. */
void token_watch_close(struct token_watch *watch);
