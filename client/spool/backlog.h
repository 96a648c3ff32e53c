/* The part of a stream that the server has not acknowledged, kept in an entry of the spool. One
 * thread appends to it while an upload's thread reads it as a feed. */
#pragma once

#include "client/spool/spool.h"
#include "client/upload/feed.h"

struct backlog;

/* Both borrow the entry until backlog_free(). The second takes up what another process left, to
 * which nothing can be appended. */
struct backlog *backlog_create(struct spool_entry *entry, struct error *error);
struct backlog *backlog_recover(struct spool_entry *entry, struct error *error);
/* `is_kept` says that the entry stays in the spool, so that what it holds must be synced. */
void backlog_free(struct backlog *backlog, bool is_kept);

struct feed *backlog_feed(struct backlog *backlog);
/* On the disk. */
uint64_t backlog_bytes(struct backlog *backlog);
/* Of the stream so far. For the thread that appends. */
uint64_t backlog_size(const struct backlog *backlog);

bool backlog_append(struct backlog *backlog, struct bytes plain, struct error *error);
void backlog_set_losses(struct backlog *backlog, uint64_t packets, uint64_t bytes);
/* `cause` is NULL if the stream is whole. */
void backlog_end(struct backlog *backlog, const struct error *cause);
