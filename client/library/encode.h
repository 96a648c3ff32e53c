/* Turns the entries of a thread's ring into track events. For the collector's thread. */
#pragma once

#include "client/library/sequence.h"

void encode_entry(struct writer *writer, const struct ring_entry *entry);
/* Tells every sink that the thread has dropped this many more events. */
void encode_loss(struct writer *writer, uint64_t count, int64_t time);
