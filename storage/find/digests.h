/* The digests of finished traces, and the thread that makes them before a search asks.
 *
 * They are kept in memory, where those of the traces received first make way. They would add
 * several percent to a trace's stored size, so they are saved in the catalog only once there are so
 * many that making them again would take seconds. Any thread may call. */
#pragma once

#include "protocol/base/buffer.h"
#include "storage/store.h"

struct digests;

struct digests *digests_new(struct store *store);
/* Starts the thread, which begins with the traces received last. */
void digests_start(struct digests *digests);
/* Waits for it to end, once the store is stopping. */
void digests_stop(struct digests *digests);
void digests_free(struct digests *digests);

/* Tells the thread that an upload has ended. The caller may hold the trace's lock. */
void digests_expect(struct digests *digests, const StoredTrace *trace);

/* Replaces `digest`, if there is one of the trace as it is now. */
bool digests_get(struct digests *digests, const StoredTrace *trace, struct buffer *digest);
/* Keeps a copy, unless the trace is open. */
void digests_put(struct digests *digests, const StoredTrace *trace, struct bytes digest);
