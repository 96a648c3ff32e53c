/* Windows and filters against a naive model, and the spellings of a window's edges.
 *
 * In the model every event has a time of its own, which identifies it in a download. */
#include "protocol/wire/perfetto.h"
#include "protocol/wire/scanner.h"
#include "tests/support/decoder.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"

#include <fnmatch.h>
#include <inttypes.h>

#define USUAL_SEEDS 12
#define WINDOWS_PER_SEED 16
#define EVENTS 400
#define MAX_DEPTH 5
#define SEQUENCES 3
#define CPUS 2 /* the second one's switches are compact */
#define NONE EVENTS

/* Something with a timeline of its own. Its track uuid and tid are its index plus one. */
static const struct lane {
    enum {
        SLICES,
        COUNTER,
        SWITCHES
    } kind;
    bool is_ftrace;
    unsigned pid_or_cpu;
} lanes[] = {
    {SLICES, false, 100},  {SLICES, false, 100}, {SLICES, false, 200},
    {COUNTER, false, 100}, {SLICES, true, 100},  {SLICES, true, 200},
    {COUNTER, true, 200},  {SWITCHES, true, 0},  {SWITCHES, true, 1},
};

struct event {
    int64_t time;
    unsigned lane;
    unsigned writer; /* a sequence, or SEQUENCES plus a CPU */
    const char *type;
    const char *name; /* an end has its begin's, though it is not written */
    const char *category;
    unsigned value;
    size_t begin; /* of its slice, or itself */
    size_t end;   /* of its slice, NONE if that stays open, or itself */
};

struct cut {
    int64_t from;
    int64_t to;
    const char *parameter; /* of the filter, or NULL */
    const char *pattern;
};

enum need {
    FORBIDDEN,
    OPTIONAL,
    REQUIRED
};

static bool is(const struct event *event, const char *type)
{
    return strcmp(event->type, type) == 0;
}

static void invent_events(struct random *random, struct event *events)
{
    size_t open[COUNT_OF(lanes)][MAX_DEPTH] = {0};
    unsigned depths[COUNT_OF(lanes)] = {0};
    int64_t time = 1000;
    for (size_t i = 0; i < EVENTS; i++) {
        const unsigned index = random_below(random, COUNT_OF(lanes));
        const struct lane *lane = &lanes[index];
        struct event *event = &events[i];
        time += 1 + random_below(random, 2);
        *event = (struct event){.time = time, .lane = index, .begin = i, .end = i};
        event->writer = lane->kind == SWITCHES ? SEQUENCES + lane->pid_or_cpu
                        : lane->is_ftrace      ? SEQUENCES + random_below(random, CPUS)
                                               : random_below(random, SEQUENCES);
        event->name = format("name%u", random_below(random, 4));
        event->category = lane->is_ftrace ? NULL : format("cat%u", random_below(random, 3));
        event->value = 1 + random_below(random, 50);
        unsigned *depth = &depths[index];
        if (lane->kind != SLICES) {
            event->type = lane->kind == COUNTER ? "counter" : "sched_switch";
        } else if (!lane->is_ftrace && random_one_in(random, 5)) {
            event->type = "instant";
        } else if (random_below(random, MAX_DEPTH) >= *depth) {
            event->type = "begin";
            event->end = NONE;
            open[index][(*depth)++] = i;
        } else {
            event->type = "end";
            event->begin = open[index][--*depth];
            events[event->begin].end = i;
        }
    }
}

static void write_track_event(struct buffer *trace, const struct event *event)
{
    const char *rest = is(event, "end") ? "type:2"
                       : is(event, "counter")
                           ? format("type:4 value:%u", event->value)
                           : format("type:%d name_iid:%d cat:'%s'", is(event, "begin") ? 1 : 3,
                                    event->name[4] - '0' + 1, event->category);
    trace_add(trace, "seq:%u flags:2 ts:%" PRId64 " event{track:%u %s}", 2 + event->writer,
              event->time, event->lane + 1, rest);
}

static const char *kernel_event(const struct event *event)
{
    const unsigned pid = lanes[event->lane].pid_or_cpu;
    if (is(event, "sched_switch"))
        return format("switch{prev:1 next:%u next_name:'task'}", event->value);
    if (is(event, "counter"))
        return format("print{text:'C|%u|level|%u\n'}", pid, event->value);
    if (is(event, "begin"))
        return format("print{text:'B|%u|%s\n'}", pid, event->name);
    return format("print{text:'E|%u\n'}", pid);
}

/* Writes what one writer has among these events. */
static void write_chunk(struct buffer *trace, unsigned writer, const struct event *event,
                        const struct event *end)
{
    const char *full = "";
    const char *deltas = "";
    const char *tids = "";
    const char *zeroes = "";
    for (int64_t last = 0; event < end; event++) {
        if (event->writer != writer)
            continue;
        if (writer < SEQUENCES) {
            write_track_event(trace, event);
        } else if (is(event, "sched_switch") && writer > SEQUENCES) {
            deltas = format("%s %" PRId64, deltas, event->time - last);
            tids = format("%s %u", tids, event->value);
            zeroes = format("%s 0", zeroes);
            last = event->time;
        } else {
            full = format("%s event{ts:%" PRId64 " tid:%u %s}", full, event->time, event->lane + 1,
                          kernel_event(event));
        }
    }
    if (*deltas)
        full = format("%s compact{ts:[%s] next:[%s] prev_state:[%s] priority:[%s] name:'task'"
                      " name_index:[%s]}",
                      full, deltas, tids, zeroes, zeroes, zeroes);
    if (*full)
        trace_add(trace, "seq:10 ftrace{cpu:%u %s}", writer - SEQUENCES, full);
}

static void write_preamble(struct buffer *trace)
{
    for (unsigned pid = 100; pid <= 200; pid += 100) {
        trace_add(trace, "seq:1 track{uuid:%u process{pid:%u name:'app%u'}}", pid, pid, pid);
        trace_add(trace, "seq:1 tree{process{pid:%u name:'app%u'}}", pid, pid);
    }
    for (unsigned id = 1; id <= COUNT_OF(lanes); id++) {
        const struct lane *lane = &lanes[id - 1];
        if (lane->is_ftrace && lane->kind != SWITCHES)
            trace_add(trace, "seq:1 tree{thread{tid:%u pid:%u}}", id, lane->pid_or_cpu);
        else if (lane->kind == SLICES)
            trace_add(trace, "seq:1 track{uuid:%u thread{pid:%u tid:%u}}", id, lane->pid_or_cpu,
                      id);
        else if (lane->kind == COUNTER)
            trace_add(trace, "seq:1 track{uuid:%u parent:%u counter{}}", id, lane->pid_or_cpu);
    }
    for (unsigned writer = 0; writer < SEQUENCES; writer++)
        trace_add(trace,
                  "seq:%u flags:1 interned{name{iid:1 text:'name0'} name{iid:2 text:'name1'}"
                  " name{iid:3 text:'name2'} name{iid:4 text:'name3'}}",
                  2 + writer);
}

/* Each writer flushes at its own pace, and the first one falls far behind. */
static struct bytes write_trace(struct random *random, const struct event *events)
{
    struct buffer *trace = scope_buffer();
    write_preamble(trace);
    size_t written[SEQUENCES + CPUS] = {0};
    for (size_t left = EVENTS * COUNT_OF(written); left > 0;) {
        const unsigned writer = random_below(random, COUNT_OF(written));
        const size_t wanted = 1 + random_below(random, writer == 0 ? 10 : 80);
        const size_t count = MIN(wanted, EVENTS - written[writer]);
        write_chunk(trace, writer, events + written[writer], events + written[writer] + count);
        written[writer] += count;
        left -= count;
    }
    return buffer_bytes(trace);
}

static bool passes(const struct event *event, const struct cut *cut)
{
    const unsigned pid = lanes[event->lane].pid_or_cpu;
    const char *text = strcmp(cut->parameter, "name") == 0       ? event->name
                       : strcmp(cut->parameter, "category") == 0 ? event->category
                       : strcmp(cut->parameter, "pid") == 0      ? format("%u", pid)
                                                                 : format("app%u", pid);
    const bool excludes = cut->pattern[0] == '!';
    return excludes != (text && fnmatch(cut->pattern + excludes, text, 0) == 0);
}

/* How many events of its lane come after this one, and before `time`. */
static size_t count_until(const struct event *events, size_t index, int64_t time)
{
    size_t count = 0;
    for (size_t i = index + 1; i < EVENTS && events[i].time < time; i++)
        count += events[i].lane == events[index].lane;
    return count;
}

static enum need need_of(const struct event *events, size_t index, const struct cut *cut)
{
    const struct event *event = &events[index];
    const struct lane *lane = &lanes[event->lane];
    if (lane->kind == SLICES) {
        const struct event *begin = &events[event->begin];
        const int64_t end = begin->end == NONE ? INT64_MAX : events[begin->end].time;
        if (begin->time >= cut->to || end < cut->from || (cut->parameter && !passes(begin, cut)))
            return FORBIDDEN;
        return end == cut->from && begin->time < end ? OPTIONAL : REQUIRED;
    }
    if (event->time >= cut->to)
        return lane->kind == SWITCHES ? OPTIONAL : FORBIDDEN;
    /* Perfetto makes no slice of a CPU's first compact switch. */
    const size_t lead_in = lane->kind == SWITCHES && lane->pid_or_cpu > 0 ? 2 : 1;
    if (count_until(events, index, cut->from) >= lead_in)
        return lane->kind == SWITCHES ? OPTIONAL : FORBIDDEN;
    return cut->parameter ? OPTIONAL : REQUIRED;
}

static void assert_same_event(const json_t *found, const struct event *event)
{
    assert_string_equal(json_at(found, "type"), event->type);
    if (is(event, "begin") || is(event, "instant"))
        assert_string_equal(json_at(found, "name"), event->name);
    if (is(event, "counter"))
        assert_string_equal(json_at(found, "value"), format("%u", event->value));
}

/* A `stands_alone` download must also carry what its window needs from outside. */
static void assert_cut(const json_t *found, const struct event *events, const struct cut *cut,
                       bool stands_alone, const char *query)
{
    bool is_present[EVENTS];
    size_t next = 0;
    for (size_t i = 0; i < EVENTS; i++) {
        const struct event *event = &events[i];
        const json_t *candidate = json_array_get(found, next);
        is_present[i] = strtoll(json_at(candidate, "ts"), NULL, 10) == event->time;
        const bool is_inside = cut->from <= event->time && event->time < cut->to;
        const enum need need = need_of(events, i, cut);
        if (is_present[i] ? need == FORBIDDEN : need == REQUIRED && (stands_alone || is_inside))
            STOP("%s: the %s at %" PRId64 " on lane %u is %s", query, event->type, event->time,
                 event->lane, is_present[i] ? "not wanted" : "missing");
        if (stands_alone)
            assert_int_equal(is_present[i], is_present[event->begin]);
        if (is_present[i])
            assert_same_event(candidate, event);
        next += is_present[i];
    }
    assert_int_equal(next, json_array_size(found));
}

static struct cut choose_cut(struct random *random, const struct event *events)
{
    static const char *const filters[][2] = {
        {"name", "name1"},     {"name", "!name2"}, {"name", "*0"},      {"category", "cat1"},
        {"category", "!cat0"}, {"pid", "200"},     {"process", "app1*"}};
    const int64_t from = 990 + random_below(random, (uint64_t)events[EVENTS - 1].time - 980);
    const uint64_t longest = 2U << random_below(random, 10);
    struct cut cut = {.from = from, .to = from + 1 + random_below(random, longest)};
    if (random_one_in(random, 2)) {
        const char *const *filter = filters[random_below(random, COUNT_OF(filters))];
        cut.parameter = filter[0];
        cut.pattern = filter[1];
    }
    return cut;
}

static void try_seed(uint64_t seed)
{
    static const char *const block_bytes[] = {"60", "300", "1500", "1000000"};
    struct random random = {seed};
    struct event events[EVENTS];
    invent_events(&random, events);
    const struct server *server =
        server_start(LIST("--block-bytes", block_bytes[seed % COUNT_OF(block_bytes)]));
    const char *id = upload(server, "", write_trace(&random, events));
    for (unsigned i = 0; i < WINDOWS_PER_SEED; i++) {
        const struct cut cut = choose_cut(&random, events);
        const char *query = format("from=%" PRId64 "&to=%" PRId64, cut.from, cut.to);
        if (cut.parameter)
            query = format("%s&%s=%s", query, cut.parameter, cut.pattern);
        assert_cut(decode_events(download(server, id, query)), events, &cut, true, query);
        query = format("%s&format=ndjson", query);
        assert_cut(ndjson_of(download(server, id, query)), events, &cut, false, query);
    }
}

DEFINE_TEST(windows_and_filters_agree_with_a_naive_model)
{
    for_each_seed(USUAL_SEEDS, try_seed);
}

DEFINE_TEST(every_spelling_of_an_edge_gives_the_same_window)
{
    struct buffer *trace = scope_buffer();
    trace_add(trace,
              "seq:1 snapshot{clock{id:6 ts:100000000000} clock{id:1 ts:1600000000000000000}}");
    for (unsigned second = 0; second <= 9; second++)
        trace_add(trace, "seq:2 ts:10%u000000000 event{type:3 name:'%u'}", second, second);
    const struct server *server = server_start(NULL);
    const char *id = upload(server, "", buffer_bytes(trace));
    static const char *const spellings[] = {
        "from=103000000000&to=105000000000",
        "from=2.5s&to=5s",
        "from=-6s&to=-4.5s",
        "from=2020-09-13T12:26:43Z&to=2020-09-13T12:26:44.000000001Z",
        "from=2020-09-13T14:26:43%2B02:00&to=2020-09-13T14:26:45+02:00",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_events(server, id, spellings[i], "name", "3\n4\n");
    assert_events(server, id, "from=8s", "name", "8\n9\n");
    assert_events(server, id, "to=2s", "name", "0\n1\n");
}

DEFINE_TEST(logs_are_cut_by_their_own_times_and_by_level)
{
    const struct server *server = server_start(NULL);
    const char *id = upload(
        server, "",
        TRACE("seq:1 snapshot{clock{id:6 ts:0} clock{id:1 ts:5000}}",
              "seq:2 ts:900 log{entry{pid:1 ts:5010 priority:6} entry{pid:2 ts:5020 priority:3}"
              " entry{pid:3 ts:5030 priority:5} entry{pid:4 ts:5040 priority:6}}"));
    const char *const cases[][2] = {{"from=20&to=40", "2\n3\n"}, {"min_level=warn", "1\n3\n4\n"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        /* What a download holds shows in the NDJSON of it, uploaded in its turn. */
        const char *again = upload(server, "", download(server, id, cases[i][0]));
        assert_same_lines(ndjson_table(download(server, again, "format=ndjson"), "pid"),
                          cases[i][1]);
        const char *query = format("format=ndjson&%s", cases[i][0]);
        assert_same_lines(ndjson_table(download(server, id, query), "pid"), cases[i][1]);
    }
}

/* Has the window's track events in order, as their times, types or phases, and names. */
static void assert_window(struct bytes trace, const char *query, const char *expected)
{
    static const char *const block_bytes[] = {"40", "1000000"};
    for (size_t i = 0; i < COUNT_OF(block_bytes); i++) {
        const struct server *server = server_start(LIST("--block-bytes", block_bytes[i]));
        struct bytes window = download(server, upload(server, "", trace), query);
        const char *found = "";
        for (struct field packet; scan_field(&window, &packet);) {
            const struct bytes track = scan_find(packet.bytes, PACKET_TRACK_DESCRIPTOR).bytes;
            const struct bytes event = scan_find(packet.bytes, PACKET_TRACK_EVENT).bytes;
            const struct bytes legacy = scan_find(event, EVENT_LEGACY).bytes;
            const struct bytes name = track.data ? scan_find(track, TRACK_NAME).bytes
                                                 : scan_find(event, EVENT_NAME).bytes;
            const uint64_t kind = legacy.data ? scan_find(legacy, LEGACY_PHASE).value
                                              : '0' + scan_find(event, EVENT_TYPE).value;
            const uint64_t direction = scan_find(legacy, LEGACY_FLOW_DIRECTION).value;
            if (event.data || name.data)
                found = format("%s%" PRIu64 " %c %.*s%s\n", found,
                               scan_find(packet.bytes, PACKET_TIMESTAMP).value,
                               track.data ? 'D' : (char)kind, (int)name.size,
                               name.data ? (const char *)name.data : "",
                               direction != 0 ? format(">%" PRIu64, direction) : "");
        }
        assert_same_lines(found, expected);
    }
}

DEFINE_TEST(a_state_keeps_its_start_and_end)
{
    assert_window(TRACE("seq:2 ts:1 event{type:5 track:7 name:'a'}",
                        "seq:2 ts:2 event{type:5 track:7 name:'b'}",
                        "seq:2 ts:20 event{type:5 track:7 name:'c'}",
                        "seq:2 ts:21 event{type:5 track:7 name:'d'}",
                        "seq:2 ts:22 event{type:5 track:7 name:'e'}"),
                  "from=5&to=10", "2 5 b\n20 5 \n");
}

DEFINE_TEST(an_unnamed_track_keeps_the_name_of_its_first_event)
{
    assert_window(TRACE("seq:2 ts:1 event{type:3 track:7 name:'first'}",
                        "seq:2 ts:2 event{type:3 track:8}",
                        "seq:2 ts:6 event{type:3 track:7 name:'x'}",
                        "seq:2 ts:7 event{type:3 track:8 name:'y'}"),
                  "from=5", "1 D first\n6 3 x\n2 2 \n7 3 y\n");
}

DEFINE_TEST(only_a_legacy_flow_that_did_start_is_started_again)
{
#define BOUND(time, id, direction)                                                                 \
    "seq:2 ts:" #time " event{track:7 legacy{phase:105 bind:" #id " direction:" #direction "}}"
    assert_window(TRACE(BOUND(1, 1, 2), BOUND(2, 3, 2), BOUND(6, 1, 3), BOUND(7, 1, 3),
                        BOUND(8, 2, 3), BOUND(9, 3, 2)),
                  "from=5", "6 i >2\n7 i >3\n8 i >3\n9 i \n");
}

/* The end with an empty name closes nothing, so the child is cut when the next id takes the row. */
DEFINE_TEST(a_child_that_outlives_its_parent_is_still_cut)
{
#define ASYNC(time, phase, id, name)                                                               \
    "seq:2 ts:" #time " event{cat:'c' name:'" name "' legacy{phase:" #phase " id:" #id "}}"
    const struct bytes trace =
        TRACE(ASYNC(1, 98, 1, "parent"), ASYNC(2, 98, 1, "child"), ASYNC(3, 101, 1, ""),
              ASYNC(20, 101, 1, "parent"), ASYNC(30, 98, 2, "parent"));
    assert_window(trace, "from=5&to=10", "1 b parent\n2 b child\n3 e \n20 e parent\n30 e parent\n");
    assert_window(trace, "from=35", "30 b parent\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(windows_and_filters_agree_with_a_naive_model),
        TEST(every_spelling_of_an_edge_gives_the_same_window),
        TEST(a_state_keeps_its_start_and_end),
        TEST(an_unnamed_track_keeps_the_name_of_its_first_event),
        TEST(only_a_legacy_flow_that_did_start_is_started_again),
        TEST(a_child_that_outlives_its_parent_is_still_cut),
        TEST(logs_are_cut_by_their_own_times_and_by_level),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
