/* Turns the stored records of Chrome JSON, which come in order of time, into what Perfetto shows
 * rightly: begins and ends that nest on each track, flows between the slices that were meant, and
 * stack samples.
 *
 * Whether a begin fits inside a complete event depends on its end, so records wait in a queue until
 * that is known or the queue is full. One thread at a time may use an arranger. */
#pragma once

#include "protocol/arrange/port.h"

struct arranger;

/* Borrows `port` for its life. */
struct arranger *arranger_new(struct arranged_port *port, size_t queue_bytes);
void arranger_free(struct arranger *arranger);
size_t arranger_memory(const struct arranger *arranger);

/* The context comes first. These two write what they have to at once. */
void arranger_add_context(struct arranger *arranger, const struct record *record);
void arranger_end_context(struct arranger *arranger);

/* While it wants more, add a record or say that there are none. Neither writes anything. */
bool arranger_wants_more(const struct arranger *arranger);
void arranger_add(struct arranger *arranger, const struct record *record);
void arranger_end_input(struct arranger *arranger);

/* The time of the next step; false if it holds nothing. */
bool arranger_peek(const struct arranger *arranger, int64_t *time);
void arranger_step(struct arranger *arranger);
