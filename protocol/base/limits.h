/* The bounds on what a peer can make us hold or do. docs/reliability.md says what happens at each;
 * an error or problem that one causes carries its name, in lower case. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

#define MAX_PACKET_BYTES (64 * MIB) /* also of an inflated bundle */
#define MAX_BUNDLE_RATIO 1000       /* inflated to received bytes, beyond one full bundle */
#define MAX_NESTING 100
#define MAX_JSON_TOKENS 2097152        /* keys and values in one JSON event or top-level value */
#define MAX_INTERNED_BYTES (256 * MIB) /* in one interval */
#define MAX_SEQUENCES 262144           /* in one trace, as are the next four */
#define MAX_MACHINES 4096
#define MAX_CLOCKS 1048576 /* clocks and the links between them */
#define MAX_TRACKS 1048576 /* counter, thread and process tracks */
#define MAX_SNAPSHOT_CLOCKS 64
#define MAX_MERGED_TRACES 10000
#define MAX_LABELS 64
#define MAX_LABEL_BYTES KIB /* key and value together; also of a source */
#define MAX_PIECE_BYTES MIB /* inflated bytes in a data frame or journal entry */
#define MAX_WINDOW_LOG 27   /* a zstd stream may ask for a window of 128 MiB */
#define MAX_HEAD_BYTES (64 * KIB)
#define MAX_HEAD_SECONDS 10
