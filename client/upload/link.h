/* One connection to the server, carrying frames. It lives on one libuv loop. */
#pragma once

#include "client/upload/address.h"
#include "protocol/upload/frames.h"

#include <uv.h>

struct link;

/* The callbacks may close the link. None is made from within link_open() or after link_close(). */
struct link_owner {
    void (*connected)(struct link_owner *owner);
    void (*received)(struct link_owner *owner, const ServerFrame *frame);
    /* The owner must close the link. ERROR_UNAVAILABLE means that another may do better. */
    void (*failed)(struct link_owner *owner, const struct error *error);
};

/* Looks the host up, which blocks, and then tries its addresses in turn. */
struct link *link_open(uv_loop_t *loop, const struct address *server, struct link_owner *owner,
                       struct error *error);
void link_close(struct link *link);

void link_send(struct link *link, const ClientFrame *frame);
/* Bytes that the peer's TCP has taken. On a slow path this rises long before any reply. */
uint64_t link_delivered(const struct link *link);
