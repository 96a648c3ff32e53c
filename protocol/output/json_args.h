/* An event's arguments, as the members of a JSON object. */
#pragma once

#include "protocol/events/event.h"
#include "protocol/output/json_text.h"

/* Appends each member followed by a comma, and nothing if there are none. */
void json_write_args(const struct event *event, struct buffer *out);
/* The same, but the members of the annotation named `name` go to `apart` instead. */
void json_write_args_apart(const struct event *event, struct bytes name, struct buffer *apart,
                           struct buffer *out);
