/* ftrace text in each of its wrappings, through the importer and out in every format. */
#include "tests/fuzz/bench.h"

#define ZLIB_CONST
#include <zlib.h>

#define EVENTS                                                                                     \
    "# tracer: nop\n"                                                                              \
    " a b-1 (  1) [000] d..2 1.000001: sched_switch: prev_comm=a b prev_pid=1 "                    \
    "prev_prio=000255001047110 prev_state=D|K ==> next_comm=c next_pid=2 next_prio=9 x=1\n"        \
    " c-2 [001] 1.000002: sched_wakeup: k/0:1:3 [120] CPU:001\n"                                   \
    " c-2 [001] 1.000003: workqueue_execute_start: work struct 0a: function f\n"                   \
    " c-2 [001] 1.000004: print: tracing_mark_write: B|2|draw\n"                                   \
    " c-2 [001] 1.000005: 0: S|2|wait|7\n c-2 [001] 1.000005: 0: C|2|n|7\n"                        \
    " c-2 [001] 1.000006: 0: E\nCPU:1 [LOST 3 EVENTS]\n"                                           \
    " c-2 [001] 1.000007: 0: trace_event_clock_sync: realtime_ts=1700000000000\n"                  \
    " c-2 [001] 1.000008: f2fs: dev = (1,2), ino = 3\n c-2 [001] 1.000009: ext4: dev 8,1 ino 5\n"

void fuzz_seeds(void (*add)(struct bytes seed))
{
    const struct bytes events = BYTES(EVENTS);
    add(events);
    add(BYTES("<html>\n<script class=\"trace-data\">\nPROCESS DUMP\nUSER PID PPID\n"
              "u 2 1 0 0 0 0 S app c\nUSER PID TID CMD\nu 2 3 t\n</script>\n"
              "var linuxPerfData = \"\\\n" EVENTS "\\n\";\n"));
    struct buffer *packed = scope_buffer();
    buffer_append(packed, BYTES("TRACE:\n"));
    uLongf size = compressBound(events.size);
    if (compress(buffer_reserve(packed, size), &size, events.data, events.size) != Z_OK)
        abort();
    packed->size += size;
    add(buffer_bytes(packed));
}

void fuzz_one(struct bytes input)
{
    bench_upload(input);
}
