/* A JSON event as one aligned line for people. */
#pragma once

#include "protocol/base/buffer.h"

#include <jansson.h>

/* Columns widen as longer names come, and stay so. */
struct line_style {
    bool is_coloured;
    size_t source_width;
    size_t place_width;
};

void event_line_append(struct buffer *out, const json_t *event, struct line_style *style);
