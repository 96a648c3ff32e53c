/* A search for slices across traces. It sees everything acknowledged before it opened. Its calls
 * read and decode, so they belong on a worker; one thread at a time may use it. */
#pragma once

#include "storage/find/options.h"

struct search;

/* Borrows the options. Fails with ERROR_NOT_FOUND if they name a trace that there is not, and with
 * ERROR_UNAVAILABLE if other reads hold all the memory for them. */
struct search *search_open(struct store *store, const struct search_options *options,
                           struct error *error);
/* Does a few milliseconds of work. The last call appends the whole reply, which is JSON. */
bool search_step(struct search *search, struct buffer *reply, bool *is_done, struct error *error);
void search_close(struct search *search);
