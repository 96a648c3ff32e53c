/* Reads a trace moment by moment, and writes those that a window and a filter select.
 *
 * Before the window it only keeps a ledger. At its start it writes what is in force: open slices
 * with their true begins, and last values. After it, it reads on until the slices that it wrote
 * have ended. An end is written if its begin was, whatever the filter makes of the end itself. */
#pragma once

#include "storage/read/definitions.h"
#include "storage/read/output.h"
#include "storage/read/plan.h"

struct selector;

/* Everything is borrowed. `filter` may be NULL. */
struct selector *selector_new(struct definitions *definitions, struct directory *directory,
                              struct output *output, struct window window,
                              const struct filter *filter);
/* Does one step of what comes before the first moment to write. Returns false once that is done. */
bool selector_prepare(struct selector *selector);
/* The time of the next step; false at the end. */
bool selector_peek(struct selector *selector, int64_t *time);
void selector_step(struct selector *selector);
size_t selector_memory(const struct selector *selector);
void selector_free(struct selector *selector);
