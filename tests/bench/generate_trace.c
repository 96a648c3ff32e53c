/* Writes a trace of a given size to standard output, shaped like one from Perfetto's SDK: threads
 * that flush in turn, each with nested slices, interned names, an incremental clock and thread
 * time, and regular clears. Given a number of tracks, it also puts short slices on each of those
 * in turn. The same arguments give the same bytes. */
#include "protocol/base/limits.h"
#include "protocol/base/memory.h"
#include "protocol/base/text.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"
#include "tests/support/random.h"

#include <stdio.h>
#include <stdlib.h>

#define USUAL_THREADS 16
#define EVENTS_PER_TRACK_SLICE 8
#define NAMES 200
#define MAX_DEPTH 8
#define FLUSH_NS (20 * NS_PER_MS)
#define FLUSHES_PER_CLEAR 100
#define BOOT_NS (3600 * NS_PER_S)
#define BOOTED_AT_NS (1700000000 * NS_PER_S)
#define THREAD_UUID(thread) (UINT64_C(0x51d3a9c400000000) + (thread)->sequence)
#define TIME_UUID(thread) (UINT64_C(0x7be1f02d00000000) + (thread)->sequence)
#define OTHER_UUID(number) (UINT64_C(0x3c9e5a7100000000) + (uint64_t)(number))

enum {
    SNAPSHOT_CLOCKS = 1,
    READING_CLOCK = 1,
    READING_VALUE = 2,
    READING_IS_INCREMENTAL = 3,
    COUNTER_TYPE_THREAD_TIME = 1
};

struct thread {
    uint32_t sequence;
    unsigned depth;
    int64_t now_ns;
    bool is_defined[NAMES];
};

static struct buffer out;
static struct random chance;
static int64_t thread_count = USUAL_THREADS;
static int64_t track_count;

static size_t begin_packet(uint32_t sequence, unsigned flags)
{
    const size_t mark = encode_begin(&out, TRACE_PACKET);
    encode_uint(&out, PACKET_SEQUENCE_ID, sequence);
    encode_uint(&out, PACKET_SEQUENCE_FLAGS, flags);
    return mark;
}

static void write_reading(uint32_t clock, int64_t value)
{
    const size_t mark = encode_begin(&out, SNAPSHOT_CLOCKS);
    encode_uint(&out, READING_CLOCK, clock);
    encode_int(&out, READING_VALUE, value);
    encode_uint(&out, READING_IS_INCREMENTAL, clock == SEQUENCE_CLOCK_FIRST);
    encode_end(&out, mark);
}

static void write_snapshot(uint32_t sequence, int64_t boot_ns, uint32_t other, int64_t other_ns)
{
    const size_t packet = begin_packet(sequence, 0);
    const size_t snapshot = encode_begin(&out, PACKET_CLOCK_SNAPSHOT);
    write_reading(BUILTIN_BOOTTIME, boot_ns);
    write_reading(other, other_ns);
    encode_end(&out, snapshot);
    encode_end(&out, packet);
}

static void write_descriptor(const struct thread *thread, enum track_field kind)
{
    const size_t packet = begin_packet(thread->sequence, 0);
    const size_t track = encode_begin(&out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(&out, TRACK_UUID, kind == TRACK_THREAD ? THREAD_UUID(thread) : TIME_UUID(thread));
    if (kind == TRACK_COUNTER)
        encode_uint(&out, TRACK_PARENT_UUID, THREAD_UUID(thread));
    const size_t details = encode_begin(&out, kind);
    if (kind == TRACK_THREAD) {
        encode_uint(&out, THREAD_PID, 1000);
        encode_uint(&out, THREAD_TID, 1000 + thread->sequence);
    } else {
        encode_uint(&out, COUNTER_TYPE, COUNTER_TYPE_THREAD_TIME);
        encode_uint(&out, COUNTER_IS_INCREMENTAL, true);
    }
    encode_end(&out, details);
    encode_end(&out, track);
    encode_end(&out, packet);
}

static void write_clear(struct thread *thread)
{
    const size_t packet = begin_packet(thread->sequence, SEQUENCE_CLEARED);
    const size_t defaults = encode_begin(&out, PACKET_DEFAULTS);
    encode_uint(&out, DEFAULTS_CLOCK_ID, SEQUENCE_CLOCK_FIRST);
    const size_t event = encode_begin(&out, DEFAULTS_TRACK_EVENT);
    encode_uint(&out, EVENT_TRACK_UUID, THREAD_UUID(thread));
    encode_uint(&out, EVENT_EXTRA_TRACKS, TIME_UUID(thread));
    encode_end(&out, event);
    encode_end(&out, defaults);
    encode_end(&out, packet);
    write_snapshot(thread->sequence, thread->now_ns, SEQUENCE_CLOCK_FIRST, thread->now_ns);
    write_descriptor(thread, TRACK_THREAD);
    write_descriptor(thread, TRACK_COUNTER);
    memset(thread->is_defined, 0, sizeof thread->is_defined);
}

static void write_definition(enum interned_table table, unsigned iid, const char *prefix)
{
    const size_t entry = encode_begin(&out, table);
    encode_uint(&out, INTERNED_IID, iid);
    const size_t text = encode_begin(&out, INTERNED_STRING);
    buffer_printf(&out, "%s%u", prefix, iid);
    encode_end(&out, text);
    encode_end(&out, entry);
}

static void write_begin(unsigned iid)
{
    encode_uint(&out, EVENT_NAME_IID, iid);
    encode_uint(&out, EVENT_CATEGORY_IIDS, iid);
    const size_t annotation = encode_begin(&out, EVENT_ANNOTATIONS);
    encode_uint(&out, ANNOTATION_NAME_IID, iid);
    encode_uint(&out, ANNOTATION_INT, random_below(&chance, 4096));
    encode_end(&out, annotation);
}

static void write_track_slice(const struct thread *thread)
{
    static int64_t slices;
    const uint64_t uuid = OTHER_UUID(slices % track_count);
    if (slices++ < track_count) {
        const size_t packet = begin_packet(thread->sequence, 0);
        const size_t track = encode_begin(&out, PACKET_TRACK_DESCRIPTOR);
        encode_uint(&out, TRACK_UUID, uuid);
        encode_uint(&out, TRACK_PARENT_UUID, THREAD_UUID(thread));
        encode_bytes(&out, TRACK_NAME, BYTES("Requests"));
        encode_end(&out, track);
        encode_end(&out, packet);
    }
    for (unsigned type = TYPE_BEGIN; type <= TYPE_END; type++) {
        const size_t packet = begin_packet(thread->sequence, SEQUENCE_NEEDS_STATE);
        encode_uint(&out, PACKET_TIMESTAMP, 0);
        const size_t event = encode_begin(&out, PACKET_TRACK_EVENT);
        encode_uint(&out, EVENT_TYPE, type);
        encode_uint(&out, EVENT_TRACK_UUID, uuid);
        encode_end(&out, event);
        encode_end(&out, packet);
    }
}

/* More threads are each less busy. */
static void write_event(struct thread *thread)
{
    if (track_count > 0 && random_one_in(&chance, EVENTS_PER_TRACK_SLICE))
        write_track_slice(thread);
    const uint32_t delta_ns = 100 + random_below(&chance, 2500 * (uint64_t)thread_count);
    const bool is_begin = random_below(&chance, MAX_DEPTH) >= thread->depth;
    const unsigned name = random_below(&chance, 1 + random_below(&chance, NAMES));
    thread->now_ns += delta_ns;
    thread->depth = is_begin ? thread->depth + 1 : thread->depth - 1;

    const size_t packet = begin_packet(thread->sequence, SEQUENCE_NEEDS_STATE);
    encode_uint(&out, PACKET_TIMESTAMP, delta_ns);
    const size_t event = encode_begin(&out, PACKET_TRACK_EVENT);
    encode_uint(&out, EVENT_TYPE, is_begin ? TYPE_BEGIN : TYPE_END);
    encode_uint(&out, EVENT_EXTRA_VALUES, delta_ns - random_below(&chance, 100));
    if (is_begin)
        write_begin(name + 1);
    encode_end(&out, event);
    if (is_begin && !thread->is_defined[name]) {
        thread->is_defined[name] = true;
        const size_t interned = encode_begin(&out, PACKET_INTERNED_DATA);
        write_definition(INTERNED_EVENT_NAMES, name + 1, "Pipeline::RunStage");
        write_definition(INTERNED_CATEGORIES, name + 1, "pipeline");
        write_definition(INTERNED_ANNOTATION_NAMES, name + 1, "items");
        encode_end(&out, interned);
    }
    encode_end(&out, packet);
}

int main(int argc, char **argv)
{
    int64_t left = 0;
    if (argc < 2 || argc > 4 || !text_parse_signed(bytes_of(argv[1]), &left) ||
        (argc > 2 && !text_parse_signed(bytes_of(argv[2]), &thread_count)) ||
        (argc > 3 && !text_parse_signed(bytes_of(argv[3]), &track_count)) || thread_count < 1 ||
        thread_count > MAX_SEQUENCES) {
        fputs("usage: generate-trace BYTES [THREADS [TRACKS]]\n", stderr);
        return EXIT_FAILURE;
    }
    struct thread *threads = memory_zeroed((size_t)thread_count, sizeof *threads);
    for (uint32_t i = 0; i < thread_count; i++)
        threads[i] = (struct thread){.sequence = 2 + i, .now_ns = BOOT_NS};
    write_snapshot(1, BOOT_NS, BUILTIN_REALTIME, BOOTED_AT_NS + BOOT_NS);
    for (int64_t flush = 0; left > 0 && !ferror(stdout); flush++) {
        for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
            if (flush % FLUSHES_PER_CLEAR == 0)
                write_clear(thread);
            while (thread->now_ns < BOOT_NS + (flush + 1) * FLUSH_NS)
                write_event(thread);
        }
        left -= (int64_t)fwrite(out.data, 1, out.size, stdout);
        out.size = 0;
    }
    free(threads);
    buffer_free(&out);
    return fflush(stdout) == 0 && left <= 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
