/* One trace's upload, over as many connections as it takes.
 *
 * It runs on a thread and a libuv loop of its own, with every signal blocked, and prints nothing.
 * Any thread may call these functions, except that upload_free() must not come from `changed`. */
#pragma once

#include "client/upload/address.h"
#include "client/upload/feed.h"
#include "protocol/upload/frames.h"

#define UPLOAD_FOREVER INT64_MAX

struct upload;

struct upload_observer {
    /* The status may have changed. Called on the upload's thread, so it must be quick. */
    void (*changed)(struct upload_observer *observer);
};

struct upload_request {
    struct address server;
    const UploadHello *hello; /* with the source, labels and key; it is copied */
    struct feed *feed;        /* both are borrowed until upload_free() */
    struct upload_observer *observer;
    bool waits_for_server; /* do not fail at once if the first connection does */
    int64_t patience_ns;   /* give up after failing for this long, unless the feed is live */
};

enum upload_outcome {
    UPLOAD_RUNNING,
    UPLOAD_DONE,      /* the server took all of it, and described the trace */
    UPLOAD_CUT,       /* the server has all that there was, but the feed stopped short */
    UPLOAD_REFUSED,   /* sending this again would not help */
    UPLOAD_POSTPONED, /* the server was out of reach or not willing; it can be resumed */
};

struct upload_status {
    enum upload_outcome outcome;
    struct error error;      /* why it ended other than done, or why it is held up for now */
    bool was_welcomed;       /* the server has answered at least once */
    char trace_id[64];       /* empty until the trace can be read */
    uint64_t acknowledged;   /* plain bytes */
    const char *description; /* JSON, once done; it lasts until upload_free() */
};

struct upload *upload_start(const struct upload_request *request, struct error *error);
/* Says that the feed has more to give. */
void upload_wake(struct upload *upload);
struct upload_status upload_status(struct upload *upload);
/* Stops it if it is still running, waits for its thread, and frees it. */
void upload_free(struct upload *upload);
