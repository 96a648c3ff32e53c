/* The one line of log, and the counts, that each upload ends with. */
#pragma once

#include "server/metrics.h"
#include "server/net/connection.h"
#include "server/upload/feeder.h"

/* For a connection that ends before it has an upload. */
void report_refusal(enum way_in way, const struct peer *peer, const struct error *cause);
void report_outcome(enum way_in way, const struct address_text *peer, const struct feeder *feeder);
