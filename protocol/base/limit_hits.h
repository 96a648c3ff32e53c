/* How often this process has reached each named limit. Whoever finds that one is reached counts it
 * there: messages quote other people's text, so nothing is learnt from them. Any thread may call.
 */
#pragma once

#include "protocol/base/error.h"

#include <stdint.h>

enum limit {
    LIMIT_NONE,
    LIMIT_IDLE_TIMEOUT,
    LIMIT_BODY_BYTES,
    LIMIT_BUNDLE_RATIO,
    LIMIT_CLOCKS,
    LIMIT_CONNECTIONS,
    LIMIT_DEFLATE_BLOCK_BYTES,
    LIMIT_HEAD_BYTES,
    LIMIT_HEAD_SECONDS,
    LIMIT_HELD_BYTES,
    LIMIT_HELLO_BYTES,
    LIMIT_INTERNED_BYTES,
    LIMIT_JSON_TOKENS,
    LIMIT_LABEL_BYTES,
    LIMIT_LABELS,
    LIMIT_LINE_BYTES,
    LIMIT_MACHINES,
    LIMIT_MERGED_TRACES,
    LIMIT_NESTING,
    LIMIT_PACKET_BYTES,
    LIMIT_PIECE_BYTES,
    LIMIT_SEQUENCES,
    LIMIT_SILENT_CONNECTIONS,
    LIMIT_SNAPSHOT_CLOCKS,
    LIMIT_STRANGERS,
    LIMIT_TAILS,
    LIMIT_TRACKS,
    LIMIT_WINDOW_LOG,
    LIMIT_WRITE_STALL,
    LIMIT_MEMORY_BUDGET,
    LIMIT_SOURCE_CONNECTIONS,
    LIMIT_SOURCE_RATE,
    LIMIT_TOKEN_CONNECTIONS,
    LIMIT_TOKEN_RATE,
    LIMIT_COUNT,
};

/* Does nothing for LIMIT_NONE. */
void limit_hit(enum limit limit);
/* FAIL(), for a failure that a limit causes. */
#define FAIL_AT(limit, ...) (limit_hit(limit), FAIL(__VA_ARGS__))

uint64_t limit_hit_count(enum limit limit);
/* As the manual and the metrics give it. */
const char *limit_name(enum limit limit);
