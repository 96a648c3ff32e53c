/* A trace's id: random, so that it is unique across servers. */
#pragma once

#include "protocol/base/map.h"
#include "protocol/base/message.h"

#define TRACE_ID_BYTES ((size_t)12)

struct trace_id {
    uint8_t bytes[TRACE_ID_BYTES];
};

/* The part of a trace that one node wrote. A lone server's traces have only branch 0. */
struct branch_id {
    struct trace_id trace;
    uint32_t number;
};

struct trace_id_text {
    char text[2 * TRACE_ID_BYTES + 1];
};

struct trace_id trace_id_random(void);
/* Never 0. */
uint32_t branch_random(void);
/* From a stored message. */
struct trace_id trace_id_of(ProtobufCBinaryData stored);
bool trace_id_parse(struct bytes text, struct trace_id *id);
struct trace_id_text trace_id_format(struct trace_id id);
/* For maps, from an id or anything else of at most 16 bytes. */
struct map_key key_of_bytes(struct bytes bytes);
struct map_key key_of_branch(struct branch_id id);

static inline struct bytes trace_id_bytes(const struct trace_id *id)
{
    return (struct bytes){id->bytes, TRACE_ID_BYTES};
}
