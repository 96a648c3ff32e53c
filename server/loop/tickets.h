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

    /* For tickets.c. */
    uint64_t (*progress)(const struct store *store);
    uint64_t deadline_ns; /* or 0 */
};

struct tickets {
    struct store *store;
    uv_async_t *wake; /* whose callback calls tickets_check(); it is not referenced */
    struct list waits;
    size_t bucket_waits;
};

/* Calls back later, even if the ticket is durable already. */
void tickets_await(struct tickets *tickets, struct ticket_wait *wait);
/* These wait on a node's bucket: until it has a durable ticket, or for store_request_round(). They
 * give up if it is slow or failing, and call back at once if there is nothing to wait for. */
void tickets_await_shared(struct tickets *tickets, struct ticket_wait *wait);
void tickets_await_round(struct tickets *tickets, struct ticket_wait *wait,
                         struct bytes upload_key);
void tickets_check(struct tickets *tickets);
/* Ends every wait, durable or not: for when no connection is left to be told. */
void tickets_release(struct tickets *tickets);
