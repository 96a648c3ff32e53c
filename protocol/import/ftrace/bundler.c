#include "protocol/import/ftrace/bundler.h"

#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/events/atrace.h"
#include "protocol/wire/encoder.h"

#include <xxhash.h>

#define FLUSH_BYTES (128 * KIB)
/* Beyond this many, tasks are forgotten, and described again when they next appear. */
#define MAX_KNOWN_TASKS 65536
/* Far from those of the JSON importer, whose files may hold ftrace text. */
#define SYMBOLS_SEQUENCE_ID 1000000
/* Old atrace wrote the time in 32 bits, which leaves nothing of use. This is in 2001. */
#define PLAUSIBLE_REALTIME_MS INT64_C(1000000000000)

enum {
    SNAPSHOT_CLOCKS = 1,
    SNAPSHOT_CLOCK_ID = 1,
    SNAPSHOT_CLOCK_TIME = 2
};

static void send_packet(struct bundler *bundler)
{
    struct packet packet;
    const struct bytes body = buffer_bytes(&bundler->packet);
    packet_read(&packet, (struct bytes){0}, body, 0);
    resolver_add(bundler->resolver, &packet);
    bundler->packet.size = 0;
}

void bundler_add_process(struct bundler *bundler, int32_t pid, int32_t parent, struct bytes name)
{
    struct buffer *out = &bundler->packet;
    const size_t tree = encode_begin(out, PACKET_PROCESS_TREE);
    const size_t process = encode_begin(out, TREE_PROCESSES);
    encode_int(out, TREE_PROCESS_PID, pid);
    encode_int(out, TREE_PROCESS_PARENT, parent);
    encode_bytes(out, TREE_PROCESS_CMDLINE, name);
    encode_end(out, process);
    encode_end(out, tree);
    send_packet(bundler);
}

void bundler_add_thread(struct bundler *bundler, int32_t tid, int32_t pid, struct bytes name)
{
    struct buffer *out = &bundler->packet;
    const size_t tree = encode_begin(out, PACKET_PROCESS_TREE);
    const size_t thread = encode_begin(out, TREE_THREADS);
    encode_int(out, TREE_THREAD_TID, tid);
    encode_int(out, TREE_THREAD_TGID, pid);
    if (name.size > 0)
        encode_bytes(out, TREE_THREAD_NAME, name);
    encode_end(out, thread);
    encode_end(out, tree);
    send_packet(bundler);
}

/* A process tree cannot name a thread without putting it into some process. */
static void name_lone_thread(struct bundler *bundler, int32_t tid, struct bytes name)
{
    const size_t mark = encode_begin(&bundler->packet, PACKET_TASK_RENAME);
    encode_int(&bundler->packet, TASK_RENAME_TID, tid);
    encode_bytes(&bundler->packet, TASK_RENAME_NAME, name);
    encode_end(&bundler->packet, mark);
    send_packet(bundler);
}

static void describe_task(struct bundler *bundler, const struct ftrace_line *line, int32_t tgid)
{
    if (MAP_COUNT(bundler->tasks) == MAX_KNOWN_TASKS)
        MAP_CLEAR(bundler->tasks);
    struct known_task *known = MAP_AT(bundler->tasks, KEY(0, line->tid));
    const struct known_task task = {
        line->task.size > 0 ? XXH3_64bits(line->task.data, line->task.size) : known->name,
        tgid != 0 ? tgid : known->tgid};
    if (task.name == known->name && task.tgid == known->tgid)
        return;
    *known = task;
    encode_int(&bundler->packet, PACKET_TIMESTAMP, line->time_ns);
    if (task.tgid != 0)
        bundler_add_thread(bundler, line->tid, task.tgid, line->task);
    else
        name_lone_thread(bundler, line->tid, line->task);
}

static void encode_clock(struct buffer *out, enum builtin_clock clock, int64_t ns)
{
    const size_t mark = encode_begin(out, SNAPSHOT_CLOCKS);
    encode_uint(out, SNAPSHOT_CLOCK_ID, clock);
    encode_int(out, SNAPSHOT_CLOCK_TIME, ns);
    encode_end(out, mark);
}

/* atrace notes the wall time in a marker. */
static void note_wall_time(struct bundler *bundler, int64_t time_ns, struct bytes marker)
{
    const struct bytes label = BYTES("trace_event_clock_sync: realtime_ts=");
    int64_t ms = 0;
    if (!bytes_equal(bytes_take(&marker, label.size), label) || !text_parse_signed(marker, &ms) ||
        ms < PLAUSIBLE_REALTIME_MS || ms > INT64_MAX / NS_PER_MS)
        return;
    const size_t mark = encode_begin(&bundler->packet, PACKET_CLOCK_SNAPSHOT);
    encode_clock(&bundler->packet, BUILTIN_BOOTTIME, time_ns);
    encode_clock(&bundler->packet, BUILTIN_REALTIME, ms * NS_PER_MS);
    encode_end(&bundler->packet, mark);
    send_packet(bundler);
}

bool bundler_add(struct bundler *bundler, const struct ftrace_line *line)
{
    int32_t tgid = line->tgid;
    struct bytes text;
    if (ftrace_marker_text(line, &text)) {
        /* systrace ends its text with a made-up line, which would stretch the trace back to 0. */
        if (line->time_ns == 0 && bytes_start_with(text, BYTES("trace_event_clock_sync:")))
            return true;
        note_wall_time(bundler, line->time_ns, text);
        struct atrace marker;
        if (tgid == 0 && atrace_parse(text, &marker) && marker.phase == 'B')
            tgid = (int32_t)marker.pid;
    }
    if (line->tid != 0)
        describe_task(bundler, line, tgid);

    struct cpu_bundle *bundle = MAP_AT(bundler->bundles, KEY(0, line->cpu));
    const size_t before = bundle->events.size + bundle->symbols.interned.size;
    const size_t mark = encode_begin(&bundle->events, BUNDLE_EVENTS);
    encode_int(&bundle->events, FTRACE_TIMESTAMP, line->time_ns);
    encode_int(&bundle->events, FTRACE_PID, line->tid);
    const bool is_understood = ftrace_encode_fields(line, &bundle->symbols, &bundle->events);
    encode_end(&bundle->events, mark);
    bundler->pending_bytes += bundle->events.size + bundle->symbols.interned.size - before;
    if (bundler->pending_bytes >= FLUSH_BYTES)
        bundler_flush(bundler);
    return is_understood;
}

void bundler_flush(struct bundler *bundler)
{
    struct buffer *out = &bundler->packet;
    MAP_EACH (bundle, bundler->bundles) {
        if (bundle->symbols.interned.size > 0) {
            encode_uint(out, PACKET_SEQUENCE_ID, SYMBOLS_SEQUENCE_ID);
            encode_uint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
            encode_bytes(out, PACKET_INTERNED_DATA, buffer_bytes(&bundle->symbols.interned));
        }
        const size_t mark = encode_begin(out, PACKET_FTRACE_EVENTS);
        encode_uint(out, BUNDLE_CPU, MAP_KEY_OF(bundler->bundles, bundle).low);
        buffer_append(out, buffer_bytes(&bundle->events));
        encode_end(out, mark);
        send_packet(bundler);
        buffer_free(&bundle->events);
        buffer_free(&bundle->symbols.interned);
        MAP_FREE(bundle->symbols.iids);
    }
    MAP_CLEAR(bundler->bundles);
    bundler->pending_bytes = 0;
}

size_t bundler_memory(const struct bundler *bundler)
{
    return bundler->packet.capacity + MAP_COUNT(bundler->tasks) * 4 * sizeof(struct known_task);
}

void bundler_free(struct bundler *bundler)
{
    MAP_FREE(bundler->bundles);
    MAP_FREE(bundler->tasks);
    buffer_free(&bundler->packet);
}
