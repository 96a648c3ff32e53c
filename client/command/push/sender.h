/* Runs a queue of uploads, several at a time, and tells the user how each went. Everything here is
 * for the main thread, which waits in sender_wait(). */
#pragma once

#include "client/command/command.h"
#include "client/spool/spool.h"
#include "client/upload/upload.h"
#include "protocol/base/list.h"

/* One trace to send. Each kind of job embeds this. */
struct job {
    char *name;         /* for messages; owned */
    bool is_ordered;    /* its id is printed after those of the jobs before it */
    bool is_background; /* nobody asked for it: it prints no id, and does not set the exit code */
    /* Sets `hello` and `feed`, when its turn has come. With no feed it has failed, or is
     * skipped if it sets no error. */
    void (*open)(struct job *job, struct error *error);
    /* Changes the hello's key, when the server has another trace under it. May be NULL. */
    void (*try_another_key)(struct job *job);
    /* Frees it, whether it was opened or not. `is_stored` says that the trace is complete. */
    void (*close)(struct job *job, enum upload_outcome outcome, bool is_stored);
    UploadHello *hello; /* owned */
    struct feed *feed;
    uint64_t file_bytes; /* if the feed is that of a file of known size */

    /* The sender's. */
    struct list link;
    bool is_active;
    struct upload *upload;
    struct error failure; /* of opening it */
    char printed_id[sizeof((struct upload_status *)NULL)->trace_id];
};

struct sender {
    const struct arguments *arguments;
    struct spool *spool; /* NULL until sender_open_spool() */
    int64_t spool_bytes;
    bool waits_for_server;
    int64_t patience_ns;
    uint64_t total_bytes; /* of all files, for showing progress */
    int moment_ms;        /* the longest that sender_wait() takes */
    int exit_code;

    struct upload_observer observer;
    int bell; /* an eventfd, which the uploads' threads ring */
    struct list waiting;
    struct list active;
    size_t active_count;
    bool has_given_up;
    bool is_troubled;      /* the user knows that the server holds things up */
    uint64_t active_bytes; /* of files */
    uint64_t ended_bytes;
    uint64_t acknowledged; /* by the active uploads */
    int64_t moved_ns;      /* when that last changed, or there was input */
    int64_t signalled_ns;
};

/* Returns an exit code. */
int sender_init(struct sender *sender, const struct arguments *arguments);
/* Stops what is still running, and returns the exit code. */
int sender_end(struct sender *sender);
bool sender_open_spool(struct sender *sender, struct error *error);

/* Takes the job. */
void sender_add(struct sender *sender, struct job *job);
/* Stops a job and closes it. */
void sender_cancel(struct sender *sender, struct job *job);
void sender_cancel_all(struct sender *sender);
bool sender_is_busy(const struct sender *sender);
/* Waits for an upload to move, for a signal, for `input` unless that is -1, or for a moment, and
 * then tends the jobs. Returns whether there is input. */
bool sender_wait(struct sender *sender, int input);
/* A signal leaves time to finish, while things keep moving. Returns whether that is over. */
bool sender_must_stop(struct sender *sender);
/* Starts that time again. */
void sender_extend_grace(struct sender *sender);
