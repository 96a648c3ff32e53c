/* Traces with a great deal of one thing, and the start of a conversation in the upload protocol. */
#pragma once

#include "protocol/base/limits.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

struct bytes repeated(struct bytes bytes, size_t count);
/* One packet of exactly `size` bytes, framing included, with a payload of zeroes. */
struct bytes padding(size_t size);
/* One packet that is a bundle of this zstd data. */
struct bytes bundle_of(struct bytes zstd);
struct bytes many_sequences(size_t count);
/* Interns exactly this much in one interval, as zstd frames. */
struct bytes interned_mebibytes(size_t count);

/* Requires `count` packets to have been set aside by the limit with this name. */
void assert_over_limit(const struct server *server, const char *id, const char *name, size_t count);
/* Connects and sends a hello, without waiting for the welcome. */
int greet(const struct server *server);
/* Closes it at the end of the test. */
int kept_open(int stream);
