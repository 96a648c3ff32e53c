/* Tracks whose ends do not nest, which Chrome's navigation events are an example of.
 *
 * When an end closes a slice that still has open children, Perfetto leaves them open until the next
 * event on their row, and then cuts them at the parent's end. Asynchronous slices of one name share
 * rows, and a row is free once it has had as many ends as begins. For a window to show the same, it
 * needs the ends that were involved, and something to stand for that next event.  */
#pragma once

#include "storage/read/track_names.h"

struct tangle;

struct tangles {
    struct track_names *names;  /* borrowed */
    MAP(struct tangle) torn;    /* by key: the tracks whose children are waiting to be cut */
    MAP(struct map_key) by_row; /* the asynchronous ones, by machine and a hash of the row's name */
    MAP(size_t) unmatched;      /* by key: ends that closed nothing while slices were open */
    struct event event;
    struct entry last_end;
};

/* Call after each pairing_end(), with its result. If `keeps`, what a window would need to replay it
 * is added to the pairing's ledger. Returns whether the end came among open slices that are wanted.
 */
bool tangles_note_end(struct tangles *tangles, struct pairing *pairing, const struct moment *moment,
                      const struct mark *mark, const struct entry *begin, bool keeps);

/* Call before pairing a begin or an end. Closes the slices that it cuts, and returns how many of
 * them were wanted. If any were, `stand_in` is an end that cuts them too; it lasts until the next
 * call. An output that takes pairs is given them. */
size_t tangles_cut(struct tangles *tangles, struct pairing *pairing, const struct moment *moment,
                   const struct mark *mark, struct output *output, struct record *stand_in);
void tangles_free(struct tangles *tangles);
