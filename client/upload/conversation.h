/* The upload protocol over one connection, from the hello to the end. It runs on the loop of the
 * upload that owns it. docs/upload-protocol.md describes what is said. */
#pragma once

#include "client/upload/upload.h"

#include <uv.h>

struct conversation;

struct conversation_owner {
    const struct upload_request *request;
    struct upload_status status; /* the conversation keeps all but its outcome and description */
    bool was_connected;
    /* `status` changed. `is_progress` says that the server took more, or asks us to wait. */
    void (*changed)(struct conversation_owner *owner, bool is_progress);
    /* The owner must close the conversation. UPLOAD_RUNNING asks for another one. `description` is
     * borrowed, and NULL unless the upload is done. */
    void (*ended)(struct conversation_owner *owner, enum upload_outcome outcome,
                  const char *description);
};

struct conversation *conversation_open(uv_loop_t *loop, struct conversation_owner *owner,
                                       struct error *error);
void conversation_close(struct conversation *conversation);
/* Looks at the feed again. */
void conversation_wake(struct conversation *conversation);
/* Call it about once a second. It may end the conversation. */
void conversation_tick(struct conversation *conversation);
