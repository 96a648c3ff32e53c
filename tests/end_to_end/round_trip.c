/* A property: however logical events are encoded and sent, they come back the same and in order,
 * in at most three times the bytes. */
#include "protocol/base/limits.h"
#include "tests/support/decoder.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <inttypes.h>
#include <signal.h>

#define USUAL_SEEDS 30
#define MAX_WRITERS 6
#define TRACKS 3
#define WORDS 12
#define COLUMNS "ts type name categories args tid value"

/* The readings of three clocks when the trace starts. */
#define BOOT_US INT64_C(86400000000)
#define MONOTONIC_US INT64_C(5000000)
#define CUSTOM_US INT64_C(700)

#define FIRST_UUID UINT64_C(0x51d3a9c400000000)
#define COUNTER_UUID(writer) (FIRST_UUID + TRACKS + (writer)->sequence)

enum timing {
    TIMING_BOOT,
    TIMING_MONOTONIC,
    TIMING_CUSTOM,      /* two hops away */
    TIMING_INCREMENTAL, /* in microseconds */
    TIMING_LEGACY,
    TIMING_COUNT
};

enum table {
    TABLE_NAMES,
    TABLE_CATEGORIES,
    TABLE_ARGUMENTS,
    TABLE_STRINGS,
    TABLE_COUNT
};

struct writer {
    unsigned sequence;
    bool has_cleared;
    int64_t now_us;    /* since the trace's start */
    int64_t anchor_us; /* of its last snapshot: Perfetto refuses one that goes back */

    /* Chosen anew at each clear. */
    struct interval {
        enum timing timing;
        unsigned default_track; /* TRACKS for none */
        int64_t written_us;
        int64_t total;
        unsigned iids[TABLE_COUNT][WORDS];
        unsigned iid_count[TABLE_COUNT];
    } interval;
};

struct logical_event {
    int64_t time_us;
    size_t arrival;
    const char *line;
};

struct recording {
    struct random random;
    struct buffer *trace;
    struct writer writers[MAX_WRITERS];
    ARRAY(struct logical_event) events;
    struct buffer *packet;   /* the notation of the packet in hand, */
    struct buffer *interned; /* and of its definitions */
};

static unsigned choose(struct recording *recording, uint64_t bound)
{
    return random_below(&recording->random, bound);
}

static void clear(struct recording *recording, struct writer *writer)
{
    static const unsigned clocks[TIMING_COUNT] = {6, 3, 200, 64, 6};
    if (choose(recording, 3) == 0) /* so that the sequence's intervals overlap */
        writer->now_us = choose(recording, (uint64_t)writer->now_us + 1);
    const enum timing timing = choose(recording, TIMING_COUNT);
    const unsigned track = choose(recording, TRACKS + 1);
    writer->interval = (struct interval){timing, track, .written_us = writer->now_us};
    writer->has_cleared = true;
    trace_add(recording->trace, "seq:%u %s:1 defaults{clock:%u %s}", writer->sequence,
              choose(recording, 2) ? "flags" : "cleared", clocks[timing],
              track < TRACKS ? format("event{track:%" PRIu64 "}", FIRST_UUID + track) : "");
    if (timing == TIMING_INCREMENTAL) {
        writer->interval.written_us = writer->anchor_us = MAX(writer->anchor_us, writer->now_us);
        trace_add(recording->trace,
                  "seq:%u snapshot{clock{id:6 ts:%" PRId64 "}"
                  " clock{id:64 ts:%zu incremental:1 unit:1000}}",
                  writer->sequence, (BOOT_US + writer->anchor_us) * NS_PER_US,
                  recording->trace->size * 1000);
    }
    if (timing == TIMING_LEGACY)
        trace_add(recording->trace, "seq:%u thread{pid:1 tid:%u time_us:%" PRId64 "}",
                  writer->sequence, 100 + writer->sequence, MONOTONIC_US + writer->now_us);
}

/* Begins the packet and its event. */
static void write_time(struct recording *recording, struct writer *writer)
{
    static const int64_t starts_us[] = {BOOT_US, MONOTONIC_US, CUSTOM_US};
    const enum timing timing = writer->interval.timing;
    const int64_t delta_us = writer->now_us - writer->interval.written_us;
    struct buffer *packet = recording->packet;
    if (delta_us < 0 || choose(recording, 20) == 0) {
        buffer_printf(packet, "clock:6 ts:%" PRId64 " event{", (BOOT_US + writer->now_us) * 1000);
        return;
    }
    writer->interval.written_us = writer->now_us;
    if (timing == TIMING_LEGACY)
        buffer_printf(packet, "event{delta_us:%" PRId64, delta_us);
    else if (timing == TIMING_INCREMENTAL)
        buffer_printf(packet, "ts:%" PRId64 " event{", delta_us);
    else
        buffer_printf(packet, "ts:%" PRId64 " event{", (starts_us[timing] + writer->now_us) * 1000);
}

/* Writes `field` as a random word, inline or interned, and returns the word. */
static const char *write_word(struct recording *recording, struct writer *writer, enum table table,
                              const char *field)
{
    static const char *const tables[TABLE_COUNT] = {"name", "cat", "arg", "string"};
    const unsigned index = choose(recording, WORDS);
    const char *word = format("%s%0*u", tables[table], (int)(index * index), index);
    unsigned *iid = &writer->interval.iids[table][index];
    if (choose(recording, 8) == 0) {
        buffer_printf(recording->packet, " %s:'%s'", field, word);
        return word;
    }
    if (*iid == 0) {
        *iid = ++writer->interval.iid_count[table];
        buffer_printf(recording->interned, "%s{iid:%u text:'%s'}", tables[table], *iid, word);
    }
    buffer_printf(recording->packet, " %s_iid:%u", field, *iid);
    return word;
}

/* These two return the columns after the time. */
static const char *write_counter(struct recording *recording, struct writer *writer)
{
    const int step = (int)choose(recording, 100) - 30;
    writer->interval.total += step;
    buffer_printf(recording->packet, " type:4 track:%" PRIu64 " value:%d name:'level'",
                  COUNTER_UUID(writer), step);
    return format("counter level - - - %" PRId64, writer->interval.total);
}

static const char *write_slice_event(struct recording *recording, struct writer *writer)
{
    static const char *const types[] = {"begin", "end", "instant"};
    const unsigned type = choose(recording, COUNT_OF(types));
    const unsigned track = choose(recording, TRACKS);
    buffer_printf(recording->packet, " type:%u", type + 1);
    if (track != writer->interval.default_track)
        buffer_printf(recording->packet, " track:%" PRIu64, FIRST_UUID + track);
    const char *name = write_word(recording, writer, TABLE_NAMES, "name");
    const char *category = write_word(recording, writer, TABLE_CATEGORIES, "cat");
    const char *arguments = "-";
    if (choose(recording, 3) == 0) {
        buffer_printf(recording->packet, " arg{");
        const char *key = write_word(recording, writer, TABLE_ARGUMENTS, "name");
        const char *value = write_word(recording, writer, TABLE_STRINGS, "string");
        buffer_printf(recording->packet, "}");
        arguments = format("{\"%s\":\"%s\"}", key, value);
    }
    return format("%s %s [\"%s\"] %s %u -", types[type], name, category, arguments, 10 + track);
}

static void write_event(struct recording *recording, struct writer *writer)
{
    writer->now_us += choose(recording, 3); /* small steps make many ties */
    if (choose(recording, 30) == 0)
        writer->now_us -= choose(recording, (uint64_t)writer->now_us / 8 + 1);
    recording->packet->size = recording->interned->size = 0;
    write_time(recording, writer);
    const char *line = choose(recording, 5) == 0 ? write_counter(recording, writer)
                                                 : write_slice_event(recording, writer);
    const char *interned = buffer_string(recording->interned);
    trace_add(recording->trace, "seq:%u flags:2 %s} %s", writer->sequence,
              buffer_string(recording->packet), *interned ? format("interned{%s}", interned) : "");
    const struct logical_event event = {writer->now_us, recording->events.count, line};
    ARRAY_PUSH(recording->events, event);
}

static void write_preamble(struct recording *recording)
{
    struct buffer *trace = recording->trace;
    trace_add(trace, "seq:1 snapshot{clock{id:6 ts:%" PRId64 "} clock{id:3 ts:%" PRId64 "}}",
              BOOT_US * NS_PER_US, MONOTONIC_US * NS_PER_US);
    trace_add(trace, "seq:1 snapshot{clock{id:3 ts:%" PRId64 "} clock{id:200 ts:%" PRId64 "}}",
              MONOTONIC_US * NS_PER_US, CUSTOM_US * NS_PER_US);
    for (unsigned track = 0; track < TRACKS; track++)
        trace_add(trace, "seq:1 track{uuid:%" PRIu64 " thread{pid:1 tid:%u}}", FIRST_UUID + track,
                  10 + track);
    for (unsigned i = 0; i < MAX_WRITERS; i++) {
        recording->writers[i].sequence = 2 + i;
        trace_add(trace, "seq:1 track{uuid:%" PRIu64 " name:'level' counter{incremental:1}}",
                  COUNTER_UUID(&recording->writers[i]));
    }
}

static int compare_events(const void *first, const void *second)
{
    const struct logical_event *a = first;
    const struct logical_event *b = second;
    return a->time_us != b->time_us ? COMPARE(a->time_us, b->time_us)
                                    : COMPARE(a->arrival, b->arrival);
}

/* Writers take turns at random and keep their own time, so most packets are late. Returns the
 * table that a download must give. */
static const char *record(struct recording *recording)
{
    const unsigned writers = 1 + choose(recording, MAX_WRITERS);
    const unsigned events_per_clear = 2U << choose(recording, 8);
    write_preamble(recording);
    for (unsigned turns = 5 + choose(recording, 40); turns > 0; turns--) {
        struct writer *writer = &recording->writers[choose(recording, writers)];
        for (unsigned events = 1 + choose(recording, 40); events > 0; events--) {
            if (!writer->has_cleared || choose(recording, events_per_clear) == 0)
                clear(recording, writer);
            write_event(recording, writer);
        }
    }
    ARRAY_SORT(recording->events, compare_events);
    struct buffer *table = scope_buffer();
    ARRAY_EACH (event, recording->events)
        buffer_printf(table, "%" PRId64 " %s\n", (BOOT_US + event->time_us) * 1000, event->line);
    ARRAY_FREE(recording->events);
    return buffer_string(table);
}

static const char *send_at_random(const struct server *server, struct recording *recording)
{
    const struct sender sender = sender_open(server, choose(recording, WAY_COUNT));
    const enum wrapping inner = choose(recording, WRAP_COUNT);
    struct bytes rest = bundled(buffer_bytes(recording->trace), inner, 1 + choose(recording, 50));
    rest = wrapped(rest, choose(recording, WRAP_COUNT));
    while (rest.size > 0)
        sender_write(&sender, bytes_take(&rest, 1 + choose(recording, 2000)));
    return sender_finish(&sender);
}

static void try_seed(uint64_t seed)
{
    static const char *const block_bytes[] = {"200", "3000", "1000000"};
    struct recording recording = {
        {seed}, scope_buffer(), .packet = scope_buffer(), .interned = scope_buffer()};
    const char *expected = record(&recording);
    struct server *server = server_start(LIST("--block-bytes", block_bytes[choose(&recording, 3)]));
    const char *id = send_at_random(server, &recording);
    if (choose(&recording, 2) == 0)
        server_restart(server, choose(&recording, 2) == 0 ? SIGKILL : SIGTERM);
    assert_events(server, id, "", COLUMNS, expected);
    assert_events(server, id, "intern=0", COLUMNS, expected);
    assert_in_range(download(server, id, "").size, 1, 3 * recording.trace->size);
}

DEFINE_TEST(events_come_back_in_order_however_they_were_encoded)
{
    for_each_seed(USUAL_SEEDS, try_seed);
}

/* Sending an interval's tables again at each switch between intervals would be quadratic. */
DEFINE_TEST(intervals_that_alternate_at_every_event_send_their_tables_once)
{
    const unsigned intervals = 20;
    const unsigned events = 100;
    struct buffer *trace = scope_buffer();
    for (unsigned interval = 0; interval < intervals; interval++) {
        trace_add(trace, "seq:1 flags:1 interned{name{iid:1 text:'%02000u'}}", interval);
        for (unsigned i = 0; i < events; i++)
            trace_add(trace, "seq:1 flags:2 ts:%u event{type:3 name_iid:1}",
                      i * intervals + interval);
    }
    const struct server *server = server_start(NULL);
    const struct bytes served = download(server, upload(server, "", buffer_bytes(trace)), "");
    assert_in_range(served.size, 1, 3 * trace->size);
    const json_t *decoded = decode_events(served);
    for (unsigned i = 0; i < intervals * events; i++)
        assert_string_equal(json_at(decoded, format("%u.name", i)),
                            format("%02000u", i % intervals));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(events_come_back_in_order_however_they_were_encoded),
        TEST(intervals_that_alternate_at_every_event_send_their_tables_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
