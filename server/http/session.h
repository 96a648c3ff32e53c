/* What this folder's files share: the state of one HTTP connection. */
#pragma once

#include "server/http/http.h"

enum stage {
    STAGE_HEAD,
    STAGE_BODY,
    STAGE_RECEIVED, /* the next request waits until this one's response is written */
};

struct session {
    struct connection *connection;
    struct http_handler *handler;
    llhttp_t parser;
    enum stage stage;
    struct request *request; /* from its first byte until its response ends */
    size_t head_bytes;
    struct buffer header_name;
    struct buffer *header_value; /* where the current one goes, or NULL */
    bool has_body;
    bool is_last_request;
};

/* Whether the connection closes after the response that is about to be sent. */
bool session_is_ending(struct session *session);
/* Frees a request whose response has ended, and moves on. */
void request_release(struct request *request);
