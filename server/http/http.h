/* HTTP/1.1 on a connection, one request at a time. Everything here runs on the event loop.
 *
 * A handler is given a request as soon as its head has arrived, and owns it until it ends the
 * response with response_send(), response_fail() or response_end(). It must, even if the client has
 * gone; nothing is written then. So a worker may read the request's head meanwhile. */
#pragma once

#include "server/net/connection.h"

#include <llhttp.h>

/* The ones that we keep. Repeats are joined by commas. */
enum header {
    HEADER_ACCEPT_ENCODING,
    HEADER_AUTHORIZATION,
    HEADER_EXPECT,
    HEADER_HOST,
    HEADER_ORIGIN,
    HEADER_COUNT
};

/* Takes a request's body. It sits inside its owner. */
struct body_sink {
    /* If NULL, the body is gathered in the request, within MAX_BODY_BYTES and a head's time. */
    void (*write)(struct body_sink *sink, struct bytes bytes);
    /* Called once, unless the response ends first. `cause` is NULL if the body is whole. */
    void (*end)(struct body_sink *sink, const struct error *cause);
};

enum demand {
    DEMAND_MORE,
    DEMAND_WAIT, /* the client has yet to take what was written */
    DEMAND_STOP, /* it has gone, or asked only for the head */
};

/* Generates a response's body at the client's pace. It sits inside its owner. */
struct body_source {
    /* response_demand() may have changed. */
    void (*proceed)(struct body_source *source);
};

struct request {
    llhttp_method_t method;
    struct buffer target;
    struct buffer headers[HEADER_COUNT];
    struct buffer body;
    struct address_text peer;
    bool is_http_1_0;
    char token_id[16]; /* for the log; the handler may set it */

    /* The rest is for this folder alone. */
    struct session *session; /* NULL once the connection has closed */
    struct body_sink *sink;
    struct body_source *source;
    struct buffer response_headers;
    llhttp_status_t limit_status; /* for ERROR_LIMIT */
    uint64_t began_ns;            /* these are for the log */
    llhttp_status_t status;
    uint64_t sent_bytes;
    struct error failure;
};

struct http_handler {
    void (*handle)(struct http_handler *handler, struct request *request);
};

/* Whether `head` opens with a method and a space, or might yet. */
bool http_may_begin_with(struct bytes head, bool *is_certain);
/* Takes over a connection, whose input must then be offered again from its first byte. */
void http_start(struct connection *connection, struct http_handler *handler);

/* From within handle() only. */
struct connection *request_connection(const struct request *request);
/* From within handle() only. A body that nobody asks for is discarded. */
void request_read_body(struct request *request, struct body_sink *sink);
void request_pause_body(struct request *request, bool is_paused);
/* Cuts the connection. The handler then learns that its client has gone. */
void request_abort(struct request *request, const struct error *cause);
/* Whether the client has closed the connection, or at least its sending side. */
bool request_is_abandoned(const struct request *request);

/* Adds "Name: value" to the response's head. It must hold no text from a peer. */
__attribute__((format(printf, 2, 3))) void response_header(struct request *request,
                                                           const char *format, ...);
void response_send(struct request *request, llhttp_status_t status, const char *type,
                   struct bytes body);
/* Sends the error as JSON. */
void response_fail(struct request *request, const struct error *error);
llhttp_status_t response_status_for(const struct request *request, const struct error *error);

/* Sends the head of a 200 response whose length is not known. */
void response_begin(struct request *request, const char *type, struct body_source *source);
enum demand response_demand(const struct request *request);
/* How long the client has taken none of what waits for it. */
uint64_t response_stall_ms(const struct request *request);
void response_write(struct request *request, struct bytes bytes);
/* With a `failure`, the client is made to see that the body broke off. */
void response_end(struct request *request, const struct error *failure);
