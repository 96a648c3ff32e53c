/* Sending what is in the spool: leftovers of other runs, and the copies that a watcher makes. */
#pragma once

#include "client/command/push/sender.h"

#define SPOOLED_COPY "copy"

/* Hears of the copies that have a receipt to earn. */
struct receipt_observer {
    void (*queued)(struct receipt_observer *observer, const struct key *receipt);
    void (*ended)(struct receipt_observer *observer, const struct key *receipt, bool is_refused);
};

/* Queues a committed entry, and releases it until its turn comes. `observer` may be NULL. */
void spooled_add(struct sender *sender, struct spool_entry *entry, bool is_background,
                 struct receipt_observer *observer);
/* Queues every entry for our server that no other process is sending. Returns how many there are
 * for other servers. */
size_t spooled_add_leftovers(struct sender *sender, bool is_background,
                             struct receipt_observer *observer);

/* Creates and commits an entry's manifest. `receipt` may be NULL. */
bool spooled_commit(const struct sender *sender, struct spool_entry *entry, UploadHello *hello,
                    const char *name, const struct key *receipt, struct error *error);
