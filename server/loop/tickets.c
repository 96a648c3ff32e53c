#include "server/loop/tickets.h"

void tickets_await(struct tickets *tickets, struct ticket_wait *wait)
{
    list_init(&wait->link);
    list_append(&tickets->waits, &wait->link);
    if (wait->ticket <= store_durable(tickets->store))
        uv_async_send(tickets->wake);
}

/* A commit covers nearly all who wait, so keeping them in order would gain nothing. */
static void end_waits(struct tickets *tickets, uint64_t durable)
{
    struct list reached;
    list_init(&reached);
    LIST_EACH (link, &tickets->waits)
        if (CONTAINER_OF(link, struct ticket_wait, link)->ticket <= durable)
            list_append(&reached, link);
    LIST_EACH (link, &reached) {
        struct ticket_wait *wait = CONTAINER_OF(link, struct ticket_wait, link);
        list_remove(link);
        wait->reached(wait);
    }
}

void tickets_check(struct tickets *tickets)
{
    end_waits(tickets, store_durable(tickets->store));
}

void tickets_release(struct tickets *tickets)
{
    while (!list_is_empty(&tickets->waits))
        end_waits(tickets, UINT64_MAX);
}
