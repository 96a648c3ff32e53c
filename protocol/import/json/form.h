/* The records that Chrome JSON is stored as. A trace that holds them has `is_json` in its facts.
 *
 * Every event is a TrackEvent with a track uuid and interned names. Events of one time are in the
 * order of the file, so a complete event may follow its child. `args` are debug annotations, and
 * keys that we do not interpret are in one more, OTHER_KEYS. `tts` is thread_time_absolute_us.
 *
 *   B, E         TYPE_BEGIN and TYPE_END on the thread's track; so is an X that has no duration
 *   X            legacy phase X. The record's `last` gives its end, and duration_us is absent
 *   i, I         TYPE_INSTANT on the thread's track, the process's, or track 0 if it is global
 *   C            a TYPE_COUNTER for each series, on a counter track of the process
 *   M            thread and process descriptors, each with only what its event said: a name, labels
 *                or legacy_sort_index. Any other is the text of a ChromeLegacyJsonTrace
 *   T with dur   Perfetto's thread state: as an X, on a child track of the thread. If it
 *                says that the thread ran on a CPU, it has an EVENT_RUN
 *   the rest     a legacy event with the file's phase, on the thread's track: b e n S T p F, s t f,
 *                N O D, P, R and unknown ones. `id` is unscoped_id, `id2` global_id or else
 *                local_id with pid_override, and `scope` is id_scope. An id that is neither an
 *                integer nor "0x..." is hashed. An object's snapshot is its annotation "snapshot"
 *   bind_id      bind_id and flow_direction in the legacy event, which may have no phase
 *   samples      each is a P event, with its `sf` and `weight` in OTHER_KEYS
 *
 * Each other top-level key, stackFrames too, is a RECORD_METADATA that holds a ChromeEventBundle
 * with one ChromeMetadata: its name, and in json_value strictly valid JSON. systemTraceEvents
 * becomes ftrace bundles, or if it is not text, the key SYSTEM_DATA_KEY.
 *
 * Readers get records already moved by the facts' `shift_ns`. A base time among the stored keys
 * refers to the times of the file, which that has not moved. */
#pragma once

#include "protocol/base/bytes.h"

#define OTHER_KEYS BYTES("other_keys")
#define SYSTEM_DATA_KEY BYTES("systemTraceData")

/* `phases` is a literal, of which the compiler makes a few comparisons. */
ALWAYS_INLINE bool phase_is_among(char phase, const char *phases)
{
    bool is_among = false;
#pragma GCC unroll 16
    for (size_t i = 0; i < strlen(phases); i++)
        is_among |= phases[i] == phase;
    return is_among;
}

enum {
    JSON_SAMPLE_SEQUENCE = 2, /* kept free for the stack samples of downloads */
    JSON_EVENT_SEQUENCE = 3
};

/* Three fields of our own, which no download holds. A sample's innermost frame is
 * EVENT_STACK_FRAME. The samples inside V8's profile chunks have nothing else but their track, and
 * are not events. */
enum {
    EVENT_RUN = 998, /* TASK_STATE_CPU and TASK_STATE_TID */
    EVENT_STACK_FRAME = 999,
    PACKET_STACK_FRAMES = 999, /* in a RECORD_METADATA: any number of STACK_FRAME */
};

enum {
    STACK_FRAME = 1
};

enum {
    STACK_FRAME_ID = 1,
    STACK_FRAME_PARENT = 2,
    STACK_FRAME_NAME = 3,
    STACK_FRAME_MODULE = 4
};
