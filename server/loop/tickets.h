/* Waiting on the event loop for the store's tickets to become durable. Every acknowledgement that
 * the server gives passes through here. */
#pragma once

#include "protocol/base/list.h"
#include "storage/store.h"

#include <uv.h>

/* Sits inside its owner, which must last until `reached` is called. */
struct ticket_wait {
    struct list link;
    uint64_t ticket;
    void (*reached)(struct ticket_wait *wait);
};

struct tickets {
    const struct store *store;
    uv_async_t *wake; /* whose callback calls tickets_check() */
    struct list waits;
};

/* Calls back later, even if the ticket is durable already. */
void tickets_await(struct tickets *tickets, struct ticket_wait *wait);
void tickets_check(struct tickets *tickets);
/* Ends every wait, durable or not: for when no connection is left to be told. */
void tickets_release(struct tickets *tickets);
