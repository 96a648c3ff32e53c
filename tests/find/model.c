/* Hits and groups against a naive model: over several traces, with late packets, in blocks of any
 * size, while one trace is still open and after a restart. */
#include "tests/support/random.h"
#include "tests/support/stream.h"
#include "tests/support/trace.h"
#include "tests/support/ways.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>

#define USUAL_SEEDS 6
#define QUESTIONS 15
#define TRACES 3
#define EVENTS 300
#define LANES 4 /* threads, whose tid is their index plus one; the last writes atrace markers */
#define MARKER_LANE (LANES - 1)
#define MAX_DEPTH 4
#define WRITERS 3
#define EPOCH INT64_C(1700000000000000000) /* so trace time is wall time */

static const char *const names[] = {"draw", "drag", "load", "idle"};

struct slice {
    unsigned trace;
    unsigned lane;
    int64_t time;
    int64_t duration;
    const char *name;
    unsigned size; /* an argument, which markers lack */
};

struct model {
    struct random random;
    struct slice slices[TRACES * EVENTS]; /* the finished ones */
    size_t count;
};

struct question {
    const char *glob;
    unsigned pid; /* or 0, as for the next */
    unsigned size;
    int64_t min_duration;
    int64_t from;
    int64_t to;
    int64_t over;
    size_t limit;
};

static unsigned pid_of(unsigned lane)
{
    return 100 + lane / 2;
}

static void write_edge(struct buffer *out, const struct slice *slice, unsigned writer, int64_t time,
                       bool is_end)
{
    if (slice->lane == MARKER_LANE)
        trace_add(out, "ftrace{cpu:%u event{ts:%" PRId64 " tid:%u print{text:'%c|%u|%s'}}}", writer,
                  time, slice->lane + 1, is_end ? 'E' : 'B', pid_of(slice->lane), slice->name);
    else if (is_end)
        trace_add(out, "ts:%" PRId64 " seq:%u event{type:2 track:%u arg{name:'size' int:%u}}", time,
                  writer + 1, slice->lane + 1, slice->size);
    else
        trace_add(out, "ts:%" PRId64 " seq:%u event{type:1 track:%u name:'%s'}", time, writer + 1,
                  slice->lane + 1, slice->name);
}

/* Any writer may begin or end a slice, and each sends its share in bursts, so most are late. */
static struct bytes make_trace(struct model *model, unsigned trace)
{
    struct random *random = &model->random;
    struct buffer *out = scope_buffer();
    struct buffer *unsent[WRITERS] = {scope_buffer(), scope_buffer(), scope_buffer()};
    struct slice open[LANES][MAX_DEPTH];
    size_t depths[LANES] = {0};
    for (unsigned lane = 0; lane < LANES; lane++)
        trace_add(out, "seq:9 track{uuid:%u thread{pid:%u tid:%u}}", lane + 1, pid_of(lane),
                  lane + 1);
    int64_t time = EPOCH;
    for (size_t i = 0; i < EVENTS; i++) {
        const unsigned lane = random_below(random, LANES);
        const unsigned writer = random_below(random, WRITERS);
        time += random_one_in(random, 2) ? 1000 : 1 + (int64_t)random_below(random, 20000);
        struct slice slice = {trace,
                              lane,
                              time,
                              0,
                              names[random_below(random, COUNT_OF(names))],
                              lane == MARKER_LANE ? 0 : 1 + random_below(random, 3)};
        if (lane != MARKER_LANE && random_one_in(random, 8)) {
            trace_add(unsent[writer],
                      "ts:%" PRId64
                      " seq:%u event{type:3 track:%u name:'%s' arg{name:'size' int:%u}}",
                      time, writer + 1, lane + 1, slice.name, slice.size);
            model->slices[model->count++] = slice;
        } else if (depths[lane] == MAX_DEPTH || (depths[lane] > 0 && random_one_in(random, 2))) {
            slice = open[lane][--depths[lane]];
            slice.duration = time - slice.time;
            write_edge(unsent[writer], &slice, writer, time, true);
            model->slices[model->count++] = slice;
        } else {
            open[lane][depths[lane]++] = slice;
            write_edge(unsent[writer], &slice, writer, time, false);
        }
        for (size_t each = 0; each < WRITERS; each++) {
            if (i + 1 == EVENTS || random_one_in(random, 40)) {
                buffer_append(out, buffer_bytes(unsent[each]));
                unsent[each]->size = 0;
            }
        }
    }
    return buffer_bytes(out);
}

static struct question make_question(struct model *model)
{
    static const char *const globs[] = {"*", "draw", "dra?", "*d*", "l*", "none"};
    struct random *random = &model->random;
    const struct slice *some = &model->slices[random_below(random, model->count)];
    const struct slice *other = &model->slices[random_below(random, model->count)];
    const bool has_window = random_one_in(random, 4);
    return (struct question){
        .glob = globs[random_below(random, COUNT_OF(globs))],
        .pid = random_one_in(random, 4) ? pid_of(some->lane) : 0,
        .size = random_one_in(random, 4) ? 2 : 0,
        .min_duration = random_one_in(random, 3) ? some->duration : 0,
        .from = has_window ? MIN(some->time, other->time) : 0,
        .to = has_window ? MAX(some->time, other->time) : INT64_MAX,
        .over = random_one_in(random, 2) ? other->duration : 16000,
        .limit = 1 + random_below(random, random_one_in(random, 2) ? 4 : 200),
    };
}

static const char *path_of(const struct question *question)
{
    return format("/v1/find?name=%s&min_dur=%" PRId64 "&from=%" PRId64 "&to=%" PRId64 "%s%s",
                  question->glob, question->min_duration, question->from, question->to,
                  question->pid ? format("&pid=%u", question->pid) : "",
                  question->size ? format("&arg=size=%u", question->size) : "");
}

static bool matches(const struct question *question, const struct slice *slice)
{
    return fnmatch(question->glob, slice->name, 0) == 0 &&
           (!question->pid || question->pid == pid_of(slice->lane)) &&
           (!question->size || question->size == slice->size) &&
           slice->duration >= question->min_duration && slice->time >= question->from &&
           slice->time < question->to;
}

/* Longest first; then by trace, last received first; then by time. */
static int compare_slices(const void *a, const void *b)
{
    const struct slice *x = a;
    const struct slice *y = b;
    return x->duration != y->duration ? COMPARE(y->duration, x->duration)
           : x->trace != y->trace     ? COMPARE(y->trace, x->trace)
                                      : COMPARE(x->time, y->time);
}

static void check_hits(const struct server *server, const struct model *model,
                       const struct question *question)
{
    struct buffer *expected = scope_buffer();
    size_t count = 0;
    for (const struct slice *slice = model->slices; slice < model->slices + model->count; slice++)
        if (matches(question, slice) && count++ < question->limit)
            buffer_printf(expected, "%" PRId64 " device%u %" PRId64 " %s %u %s\n", slice->duration,
                          slice->trace, slice->time, slice->name, slice->lane + 1,
                          slice->size ? format("%u", slice->size) : "-");
    const json_t *reply =
        http_get_json(server, format("%s&limit=%zu", path_of(question), question->limit));
    assert_same_lines(
        json_table(json_object_get(reply, "hits"), "dur source ts name tid args.size"),
        buffer_string(expected));
}

static int64_t number_at(const json_t *json, const char *path)
{
    return strtoll(json_at(json, path), NULL, 10);
}

/* `durations` are longest first. */
static void check_group(const json_t *group, const int64_t *durations, size_t count, int64_t over)
{
    static const size_t percents[] = {50, 90, 99};
    static const char *const members[] = {"median", "p90", "p99"};
    int64_t total = 0;
    int64_t over_count = 0;
    for (size_t i = 0; i < count; i++) {
        total += durations[i];
        over_count += durations[i] > over;
    }
    assert_int_equal(number_at(group, "count"), count);
    assert_int_equal(number_at(group, "total"), total);
    assert_int_equal(number_at(group, "over_count"), over_count);
    assert_int_equal(number_at(group, "max"), durations[0]);
    assert_int_equal(number_at(group, "longest.dur"), durations[0]);
    for (size_t i = 0; i < COUNT_OF(percents); i++) {
        const int64_t exact = durations[count - (count * percents[i] + 99) / 100];
        assert_in_range(llabs(number_at(group, members[i]) - exact), 0, exact / 100);
    }
    const json_t *histogram = json_object_get(group, "histogram");
    for (size_t i = 0; i < json_array_size(histogram); i++) {
        const size_t before = count;
        while (count > 0 && durations[count - 1] <= number_at(json_array_get(histogram, i), "le"))
            count--;
        assert_int_equal(number_at(json_array_get(histogram, i), "count"), before - count);
    }
    assert_int_equal(count, 0);
}

static void check_groups(const struct server *server, const struct model *model,
                         const struct question *question)
{
    const json_t *groups = json_object_get(
        http_get_json(server, format("%s&group_by=name,label:odd&sort=count:asc&over=%" PRId64,
                                     path_of(question), question->over)),
        "groups");
    size_t ungrouped = 0;
    for (size_t i = 0; i < model->count; i++)
        ungrouped += matches(question, &model->slices[i]);
    for (size_t i = 0, previous = 1; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const char *name = json_at(group, "key.name");
        const bool is_odd = strcmp(json_at(group, "key.label:odd"), "yes") == 0;
        int64_t durations[COUNT_OF(model->slices)] = {0};
        size_t count = 0;
        for (const struct slice *slice = model->slices; slice < model->slices + model->count;
             slice++)
            if (matches(question, slice) && strcmp(slice->name, name) == 0 &&
                slice->trace % 2 == is_odd)
                durations[count++] = slice->duration;
        assert_in_range(count, previous, ungrouped);
        check_group(group, durations, count, question->over);
        previous = count;
        ungrouped -= count;
    }
    assert_int_equal(ungrouped, 0);
}

static void ask(const struct server *server, struct model *model)
{
    for (size_t i = 0; i < QUESTIONS; i++) {
        const struct question question = make_question(model);
        check_hits(server, model, &question);
        check_groups(server, model, &question);
    }
}

static void agrees_with_the_model(uint64_t seed)
{
    static const char *const block_sizes[] = {"400", "2000", "8MiB"};
    struct model *model = scope_keep(NEW(struct model), free);
    model->random.state = seed;
    struct server *server = server_start(LIST("--block-bytes", block_sizes[seed % 3]));
    const struct bytes first = make_trace(model, 0);
    const struct bytes second = make_trace(model, 1);
    const struct bytes last = make_trace(model, 2);
    qsort(model->slices, model->count, sizeof *model->slices, compare_slices);

    upload(server, "source=device0", first);
    upload(server, "source=device1&label=odd=yes", second);
    struct process *push = command_start(server, LIST("push", "--source", "device2", "-"));
    stream_write(push->input, last);
    await_trace(server, "bytes_received", format("%zu", last.size));
    ask(server, model);
    output_of(process_finish(push));
    ask(server, model);
    server_restart(server, SIGTERM);
    ask(server, model);
}

DEFINE_TEST(hits_and_groups_agree_with_the_model)
{
    for_each_seed(USUAL_SEEDS, agrees_with_the_model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(hits_and_groups_agree_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
