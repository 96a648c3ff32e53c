/* Turns packets into Chrome JSON or CSV, with the writers of the server's downloads. */
#pragma once

#include "client/include/tracewell.h"
#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

struct export;

/* The other two append to `out`, which is borrowed, and so does this. */
struct export *export_new(enum tracewell_sink_type type, const char *source, struct buffer *out);
bool export_feed(struct export *export, struct bytes packets, struct error *error);
void export_finish(struct export *export);
void export_free(struct export *export);
