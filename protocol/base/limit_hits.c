#include "protocol/base/limit_hits.h"

#include <stdatomic.h>

static const char *const names[LIMIT_COUNT] = {
    [LIMIT_IDLE_TIMEOUT] = "idle_timeout",
    [LIMIT_BODY_BYTES] = "max_body_bytes",
    [LIMIT_BUNDLE_RATIO] = "max_bundle_ratio",
    [LIMIT_CLOCKS] = "max_clocks",
    [LIMIT_CONNECTIONS] = "max_connections",
    [LIMIT_DEFLATE_BLOCK_BYTES] = "max_deflate_block_bytes",
    [LIMIT_HEAD_BYTES] = "max_head_bytes",
    [LIMIT_HEAD_SECONDS] = "max_head_seconds",
    [LIMIT_HELD_BYTES] = "max_held_bytes",
    [LIMIT_HELLO_BYTES] = "max_hello_bytes",
    [LIMIT_INTERNED_BYTES] = "max_interned_bytes",
    [LIMIT_JSON_TOKENS] = "max_json_tokens",
    [LIMIT_LABEL_BYTES] = "max_label_bytes",
    [LIMIT_LABELS] = "max_labels",
    [LIMIT_LINE_BYTES] = "max_line_bytes",
    [LIMIT_MACHINES] = "max_machines",
    [LIMIT_MERGED_TRACES] = "max_merged_traces",
    [LIMIT_NESTING] = "max_nesting",
    [LIMIT_PACKET_BYTES] = "max_packet_bytes",
    [LIMIT_PIECE_BYTES] = "max_piece_bytes",
    [LIMIT_SEQUENCES] = "max_sequences",
    [LIMIT_SILENT_CONNECTIONS] = "max_silent_connections",
    [LIMIT_SNAPSHOT_CLOCKS] = "max_snapshot_clocks",
    [LIMIT_STRANGERS] = "max_strangers",
    [LIMIT_TAILS] = "max_tails",
    [LIMIT_TRACKS] = "max_tracks",
    [LIMIT_WINDOW_LOG] = "max_window_log",
    [LIMIT_WRITE_STALL] = "max_write_stall",
    [LIMIT_MEMORY_BUDGET] = "memory_budget",
    [LIMIT_SOURCE_CONNECTIONS] = "source_connections",
    [LIMIT_SOURCE_RATE] = "source_rate",
    [LIMIT_TOKEN_CONNECTIONS] = "token_connections",
    [LIMIT_TOKEN_RATE] = "token_rate",
};

static atomic_uint_fast64_t counts[LIMIT_COUNT];

void limit_hit(enum limit limit)
{
    if (limit != LIMIT_NONE)
        counts[limit]++;
}

uint64_t limit_hit_count(enum limit limit)
{
    return counts[limit];
}

const char *limit_name(enum limit limit)
{
    return names[limit];
}
