/* Which sinks want the events of each use of a macro. A site works that out when it is first
 * reached, without a lock, and remembers it until the selection changes. */
#pragma once

#include "client/include/tracewell.h"
#include "client/library/sinks/sink.h"

struct selection {
    struct filter common;
    const struct sinks *sinks;
};

/* For any thread. Returns the site's new `sinks`. */
uint32_t site_decide(struct tracewell_site_ *site);

/* The rest are for one thread at a time. */

/* Borrows `selection`, or turns everything off for NULL. The one before is no longer in use when
 * this returns. */
void sites_select(const struct selection *selection);
/* Makes every site undecided, and keeps no pointer to any. */
void sites_reset(void);
/* In the child of a fork. */
void sites_forget(void);
