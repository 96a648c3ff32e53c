#include "server/loop/tickets.h"

void tickets_await(struct tickets *tickets, struct ticket_wait *wait)
{
    list_init(&wait->link);
    list_append(&tickets->waits, &wait->link);
    wait->progress = store_durable;
    wait->deadline_ns = 0;
    if (wait->ticket <= store_durable(tickets->store))
        uv_async_send(tickets->wake);
}

static bool is_over(const struct tickets *tickets, const struct ticket_wait *wait)
{
    return wait->ticket <= wait->progress(tickets->store) ||
           (wait->deadline_ns != 0 &&
            (store_is_cut_off(tickets->store) || uv_hrtime() >= wait->deadline_ns));
}

/* Work may follow such a wait, so the loop must not run dry during one. */
static void await_bucket(struct tickets *tickets, struct ticket_wait *wait,
                         uint64_t (*progress)(const struct store *store))
{
    wait->progress = progress;
    wait->deadline_ns = uv_hrtime() + STORE_BUCKET_WAIT_NS;
    if (is_over(tickets, wait)) {
        wait->reached(wait);
        return;
    }
    list_init(&wait->link);
    list_append(&tickets->waits, &wait->link);
    tickets->bucket_waits++;
    uv_ref((uv_handle_t *)tickets->wake);
}

void tickets_await_shared(struct tickets *tickets, struct ticket_wait *wait)
{
    if (wait->ticket > store_shared(tickets->store))
        store_hurry(tickets->store);
    await_bucket(tickets, wait, store_shared);
}

void tickets_await_round(struct tickets *tickets, struct ticket_wait *wait, struct bytes upload_key)
{
    wait->ticket = store_request_round(tickets->store, upload_key);
    await_bucket(tickets, wait, store_rounds);
}

/* A commit covers nearly all who wait, so keeping them in order would gain nothing. */
static void end_waits(struct tickets *tickets, bool are_all_over)
{
    struct list reached;
    list_init(&reached);
    LIST_EACH (link, &tickets->waits)
        if (are_all_over || is_over(tickets, CONTAINER_OF(link, struct ticket_wait, link)))
            list_append(&reached, link);
    LIST_EACH (link, &reached) {
        struct ticket_wait *wait = CONTAINER_OF(link, struct ticket_wait, link);
        list_remove(link);
        if (wait->deadline_ns != 0 && --tickets->bucket_waits == 0)
            uv_unref((uv_handle_t *)tickets->wake);
        wait->reached(wait);
    }
}

void tickets_check(struct tickets *tickets)
{
    end_waits(tickets, false);
}

void tickets_release(struct tickets *tickets)
{
    while (!list_is_empty(&tickets->waits))
        end_waits(tickets, true);
}
