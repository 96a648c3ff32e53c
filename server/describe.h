/* The JSON that every way in and the API share. Any thread may call. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"
#include "storage/stored.pb-c.h"

#include <jansson.h>

/* jansson refuses what is not UTF-8, so such bytes become U+FFFD. */
json_t *json_text(const char *text);
/* A decimal string. */
json_t *json_ns(int64_t ns);

json_t *describe_trace(const StoredTrace *trace);
/* `kept` is what a failed upload left behind, or NULL. */
json_t *describe_error(const struct error *error, const StoredTrace *kept);
/* Appends `value` as one line, and releases it. */
void json_append_line(struct buffer *out, json_t *value);

/* "open", "complete" or "partial". */
const char *trace_state_name(TraceState state);
