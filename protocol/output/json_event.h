/* The JSON event of NDJSON downloads and the live tail. docs/formats.md lists its members. */
#pragma once

#include "protocol/events/event.h"

/* What all events of one trace share. */
struct json_origin {
    struct buffer opening; /* the object up to its time */
    int64_t wall_offset_ns;
};

void json_origin_init(struct json_origin *origin, const char *trace_id, const char *source,
                      int64_t wall_offset_ns);
void json_origin_free(struct json_origin *origin);

/* Appends one object, with no line break in or after it. */
void json_write_event(const struct json_origin *origin, const struct event *event,
                      struct buffer *out);
