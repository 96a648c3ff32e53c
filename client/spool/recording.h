/* A live stream on its way into the spool: inflated if it is gzip or zstd, thinned out while the
 * spool is full, and appended to a backlog. One thread at a time may use it; it never waits for the
 * server, nor for a sync. */
#pragma once

#include "client/spool/backlog.h"
#include "protocol/upload/shedder.h"

struct recording;

/* Borrows both. Unless `may_drop`, the writer is asked to wait when the spool is full. */
struct recording *recording_new(struct spool *spool, struct backlog *backlog, bool may_drop);
void recording_free(struct recording *recording);

/* The writer should wait: the spool is full, and nothing may or can be dropped. */
bool recording_is_blocked(struct recording *recording);
/* A failure ends the recording, and the backlog passes it on after the bytes that came before. */
bool recording_write(struct recording *recording, struct bytes bytes);
/* `cause` is NULL if the stream is whole. */
void recording_end(struct recording *recording, const struct error *cause);
struct shed_totals recording_losses(const struct recording *recording);
