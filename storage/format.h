/* The version of everything on disk. Journal segments and packs each state it, and a server refuses
 * to start on a later one rather than misread it. */
#pragma once

#include "protocol/base/error.h"
#include "storage/stored.pb-c.h"
#include "storage/trace_id.h"

#define STORED_FORMAT_VERSION 1

/* A lone server numbers its packs from 1. A node's numbers begin here, and end in its id. */
#define FIRST_SHARED_PACK (UINT64_C(1) << 62)
#define NODE_BITS 24

static inline uint32_t pack_node(uint64_t pack)
{
    return pack & ((1U << NODE_BITS) - 1);
}

static inline bool format_is_known(uint64_t version, const char *file, struct error *error)
{
    return version <= STORED_FORMAT_VERSION ||
           FAIL(error, ERROR_CONFLICT, "%s has stored format %u, which needs a newer tracewelld",
                file, (unsigned)version);
}

/* Protobuf lets any field be absent, and the store relies on these. */
static inline bool stored_trace_is_whole(const StoredTrace *trace)
{
    return trace && trace->id.len == TRACE_ID_BYTES && trace->settings && trace->facts &&
           trace->facts->realtime && trace->clock_errors;
}

static inline bool trace_can_resume(const StoredTrace *stored)
{
    return stored->state == TRACE_STATE__TRACE_OPEN ||
           (stored->state == TRACE_STATE__TRACE_PARTIAL && stored->key.len > 0 &&
            !stored->is_broken);
}

static inline struct branch_id branch_of(const StoredTrace *trace)
{
    return (struct branch_id){trace_id_of(trace->id), trace->branch};
}
