/* An event's arguments, as the members of a JSON object. */
#pragma once

#include "protocol/base/text.h"
#include "protocol/events/event.h"

/* Appends each member followed by a comma, and nothing if there are none. */
void json_write_args(const struct event *event, struct buffer *out);

/* Turns the comma after the last member or element into `closer`, or adds that if there is none. */
static inline void json_close(struct buffer *out, char closer)
{
    out->size -= out->data[out->size - 1] == ',';
    buffer_append_byte(out, (uint8_t)closer);
}

static inline void json_write_key(struct buffer *out, struct bytes key)
{
    text_append_json(out, key);
    buffer_append_byte(out, ':');
}
