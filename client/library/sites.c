#include "client/library/sites.h"

#include "protocol/events/event.h"

#include <stdatomic.h>
#include <unistd.h>

#define POLL_US 50

static _Atomic(const struct selection *) current;
static _Atomic(struct tracewell_site_ *) decided;
static atomic_uint deciding; /* threads that may be looking at a selection */

static uint32_t wanted_by(const struct selection *selection, const struct tracewell_site_ *site)
{
    struct bytes category = bytes_of(site->category);
    const struct event event = {
        .type = site->level == TRACEWELL_NO_LEVEL ? EVENT_INSTANT : EVENT_LOG,
        .level = (enum log_level)site->level,
        .categories = {&category, 1, 1},
    };
    if (!selection || !filter_passes_kind(&selection->common, &event))
        return 0;
    uint32_t sinks = 0;
    for (size_t i = 0; i < selection->sinks->count; i++)
        sinks |= (uint32_t)filter_passes_kind(&selection->sinks->items[i]->filter, &event) << i;
    return sinks;
}

/* This stores and then lists, while sites_reset() unlists and then stores. So however the two
 * interleave, a site that ends up decided is listed. */
uint32_t site_decide(struct tracewell_site_ *site)
{
    atomic_fetch_add(&deciding, 1);
    const uint32_t sinks = wanted_by(atomic_load(&current), site);
    __atomic_store_n(&site->sinks, sinks, __ATOMIC_SEQ_CST);
    if (!__atomic_exchange_n(&site->is_listed, true, __ATOMIC_SEQ_CST)) {
        struct tracewell_site_ *first = atomic_load(&decided);
        do
            site->next = first;
        while (!atomic_compare_exchange_weak(&decided, &first, site));
    }
    atomic_fetch_sub(&deciding, 1);
    return sinks;
}

void sites_reset(void)
{
    for (struct tracewell_site_ *next = atomic_exchange(&decided, NULL); next;) {
        struct tracewell_site_ *site = next;
        next = site->next;
        __atomic_store_n(&site->is_listed, false, __ATOMIC_SEQ_CST);
        __atomic_store_n(&site->sinks, TRACEWELL_UNDECIDED_, __ATOMIC_SEQ_CST);
    }
}

void sites_select(const struct selection *selection)
{
    atomic_store(&current, selection);
    while (atomic_load(&deciding) > 0)
        usleep(POLL_US);
    sites_reset();
}

void sites_forget(void)
{
    atomic_store(&deciding, 0);
    sites_select(NULL);
}
