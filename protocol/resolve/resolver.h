/* Resolves the packets of one trace, in arrival order, into records: it follows each sequence's
 * state, makes deltas absolute, applies defaults and converts times, as Perfetto's reader would.
 * One thread at a time may use a resolver. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/resolve/facts.h"
#include "protocol/resolve/packet.h"
#include "protocol/resolve/record.h"
#include "protocol/resolve/state.pb-c.h"

struct resolver;

/* Takes `state`, which is NULL for a new trace. Borrows `facts` and `sink` for its life. */
struct resolver *resolver_new(ResolverState *state, TraceFacts *facts, struct record_sink *sink);
void resolver_free(struct resolver *resolver);
/* Borrowed, for saving. */
ResolverState *resolver_state(const struct resolver *resolver);
size_t resolver_memory(const struct resolver *resolver);

void resolver_add(struct resolver *resolver, const struct packet *packet);

/* For importers: a track event or context that needs no resolving. A track event joins the current
 * interval of the sequence, and may be before zero, though not at INT64_MIN. */
void resolver_add_record(struct resolver *resolver, uint32_t sequence_id, struct record *record);

/* Counts a problem and sets the packet aside. */
void resolver_reject(struct resolver *resolver, const struct packet *packet, enum problem_kind kind,
                     const char *cause);
void resolver_set_aside(struct resolver *resolver, struct bytes bytes);

/* Perfetto retries packets whose clock had no path at the end of the file, with the state it has
 * then. After resolver_begin_retry(), pass every waiting record to resolver_retry(); those that
 * must wait longer come out again. Before the end (`is_final`) an incremental clock is left alone,
 * since later packets count from it. */
bool resolver_should_retry(const struct resolver *resolver, bool is_final);
void resolver_begin_retry(struct resolver *resolver);
void resolver_retry(struct resolver *resolver, const struct record *waiting, bool is_final);
