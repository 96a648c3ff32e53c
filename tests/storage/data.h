/* Traces that take up room, and looking into a data directory. */
#pragma once

#include "protocol/base/limits.h"
#include "tests/support/ways.h"

/* Events with random names, which compress to about `size` bytes. */
struct bytes trace_of_noise(uint64_t seed, size_t size);
/* Of the packs and the journal's segments. */
size_t data_bytes(const struct server *server);
void await_data_below(const struct server *server, size_t size);
void delete_trace(const struct server *server, const char *id);
bool has_trace(const struct server *server, const char *id);
