/* Whatever the shedder keeps must resolve as it did in the whole stream. */
#include "protocol/upload/shedder.h"

#include "protocol/base/map.h"
#include "protocol/base/message.h"
#include "protocol/input/parser.h"
#include "tests/support/random.h"
#include "tests/support/trace.h"

#include <inttypes.h>

#define SERIAL 1999 /* a field of each event that numbers it */
#define WRITERS 3
#define EVENTS 600
#define LAST_EVENTS 30 /* instants, after the pressure has ended and every sequence has cleared */

struct writer {
    const char *on; /* its machine and sequence */
    unsigned track;
    unsigned names;
    unsigned depth;
};

struct generator {
    struct random random;
    struct buffer *trace;
    struct writer writers[WRITERS];
    unsigned serial;
};

static void add_clear(struct generator *generator, struct writer *writer)
{
    const unsigned track = writer->track;
    const unsigned now = 1000 * generator->serial;
    writer->names = 0;
    trace_add(generator->trace, "%s flags:1 defaults{clock:64 event{track:%u extra_track:%u}}",
              writer->on, track, track + 1);
    trace_add(
        generator->trace,
        "%s snapshot{clock{id:6 ts:%u} clock{id:3 ts:%u} clock{id:64 ts:%u incremental:1 unit:2}}",
        writer->on, now, now, now);
    trace_add(generator->trace, "%s ts:1 track{uuid:%u thread{pid:1 tid:%u time_us:%u cpu_us:5}}",
              writer->on, track, track, generator->serial);
    trace_add(generator->trace, "%s track{uuid:%u counter{incremental:1 multiplier:3}}", writer->on,
              track + 1);
    trace_add(generator->trace, "%s track{uuid:%u counter{incremental:1}}", writer->on, track + 2);
    trace_add(generator->trace, "%s track{uuid:%u counter{}}", writer->on, track + 3);
}

static const char *choose_body(struct generator *generator, struct writer *writer, unsigned kind)
{
    const unsigned amount = 1 + random_below(&generator->random, 50);
    switch (kind) {
    case 0:
    case 1:
        writer->depth++;
        return format("type:1 extra:%u", amount);
    case 2:
    case 3:
        if (writer->depth == 0)
            return "type:3";
        writer->depth--;
        return format("type:2 extra:%u", amount);
    case 4:
        return format("type:4 track:%u value:%u", writer->track + 1 + amount % 3, amount);
    case 5:
        return format("type:4 track:%u real:%u", writer->track + 2, amount);
    case 6:
        return format("type:3 delta_us:%u cpu_delta_us:%u", amount, amount / 2);
    default:
        return format("type:3 extra_track:%u extra:%u extra_track:%u extra:7", writer->track + 3,
                      amount, writer->track + 2);
    }
}

static void add_event(struct generator *generator, struct writer *writer, unsigned kind)
{
    const char *interned = "";
    if (writer->names == 0 || random_one_in(&generator->random, 6))
        interned = format("interned{name{iid:%u text:'n%u'}}", ++writer->names, generator->serial);
    const unsigned delta = random_below(&generator->random, 9);
    const unsigned name = 1 + random_below(&generator->random, writer->names);
    trace_add(generator->trace, "%s flags:2 ts:%u %s event{%s name_iid:%u %d:%u}", writer->on,
              delta, interned, choose_body(generator, writer, kind), name, SERIAL,
              generator->serial);
    generator->serial++;
}

static struct bytes take_trace(struct generator *generator)
{
    const struct bytes trace = buffer_bytes(generator->trace);
    generator->trace = scope_buffer();
    return random_one_in(&generator->random, 3) ? bundled(trace, WRAP_ZSTD, 7) : trace;
}

/* Three parts, of which only the middle one meets pressure. */
static void generate(uint64_t seed, struct bytes parts[3])
{
    struct generator generator = {
        {seed},
        scope_buffer(),
        {{"seq:1", 10, 0, 0}, {"seq:2", 20, 0, 0}, {"machine:4 seq:1", 10, 0, 0}},
        0};
    trace_add(generator.trace, "snapshot{clock{id:6 ts:0}}");
    trace_add(generator.trace, "machine:4 ts:0 clock:6"); /* ties its clock to the host's */
    for (size_t i = 0; i < WRITERS; i++)
        add_clear(&generator, &generator.writers[i]);
    parts[0] = take_trace(&generator);
    while (generator.serial < EVENTS - LAST_EVENTS) {
        struct writer *writer = &generator.writers[random_below(&generator.random, WRITERS)];
        if (random_one_in(&generator.random, 60))
            add_clear(&generator, writer);
        if (random_one_in(&generator.random, 80))
            trace_add(generator.trace,
                      "%s flags:2 ts:2 track{uuid:%u thread{pid:1 tid:%u time_us:%u}}", writer->on,
                      writer->track, writer->track, generator.serial);
        add_event(&generator, writer, random_below(&generator.random, 8));
    }
    parts[1] = take_trace(&generator);
    for (size_t i = 0; i < WRITERS; i++)
        add_clear(&generator, &generator.writers[i]);
    while (generator.serial < EVENTS)
        add_event(&generator, &generator.writers[generator.serial % WRITERS],
                  6 + generator.serial % 2);
    parts[2] = take_trace(&generator);
}

struct open_begins {
    ARRAY(uint64_t) serials;
};

/* What each event means, by its serial number. */
struct meanings {
    struct record_sink sink;
    const char *of[EVENTS];
    uint64_t closes[EVENTS]; /* for an end, one more than the serial of its begin */
    size_t count;
    MAP(const char *) names;      /* by interval and iid */
    MAP(uint32_t) sequences;      /* by interval */
    MAP(struct open_begins) open; /* by machine and sequence */
};

static void add_meaning(struct meanings *meanings, const struct record *record)
{
    const struct bytes event = scan_find(record->body, PACKET_TRACK_EVENT).bytes;
    const uint64_t serial = scan_find(event, SERIAL).value;
    const char *const *name =
        MAP_FIND(meanings->names, KEY(record->interval, scan_find(event, EVENT_NAME_IID).value));
    const struct field real = scan_find(event, EVENT_DOUBLE_VALUE);
    struct buffer *text = scope_buffer();
    buffer_printf(text, "%" PRId64 " %s track %" PRIu64 " value %" PRIu64 " %f cpu %" PRIu64,
                  record->time, name ? *name : "(no name)",
                  scan_find(event, EVENT_TRACK_UUID).value,
                  scan_find(event, EVENT_COUNTER_VALUE).value, field_double(&real),
                  scan_find(event, EVENT_THREAD_TIME_US).value);
    struct bytes rest = event;
    for (struct field extra; scan_next(&rest, EVENT_EXTRA_VALUES, &extra);)
        buffer_printf(text, " extra %" PRIu64, extra.value);
    assert_null(meanings->of[serial]);
    meanings->of[serial] = buffer_string(text);
    meanings->count++;

    const uint64_t type = scan_find(event, EVENT_TYPE).value;
    const uint32_t sequence = *MAP_AT(meanings->sequences, KEY(0, record->interval));
    assert_int_not_equal(sequence, 0);
    struct open_begins *open = MAP_AT(meanings->open, KEY(record->machine, sequence));
    if (type == TYPE_BEGIN)
        ARRAY_PUSH(open->serials, serial + 1);
    if (type == TYPE_END && open->serials.count > 0)
        meanings->closes[serial] = open->serials.items[--open->serials.count];
}

static void on_record(struct record_sink *sink, const struct record *record)
{
    struct meanings *meanings = CONTAINER_OF(sink, struct meanings, sink);
    if (record->kind == RECORD_TRACK_EVENT)
        add_meaning(meanings, record);
    if (record->kind == RECORD_INTERVAL)
        *MAP_AT(meanings->sequences, KEY(0, record->interval)) =
            interval_header_read(record->body).sequence_id;
    if (record->kind == RECORD_INTERNED) {
        const struct bytes entry = scan_find(record->body, INTERNED_EVENT_NAMES).bytes;
        *MAP_AT(meanings->names, KEY(record->interval, scan_find(entry, INTERNED_IID).value)) =
            text_of(scan_find(entry, INTERNED_STRING).bytes);
    }
}

static const struct meanings *resolve(struct bytes trace)
{
    struct meanings *meanings = scope_keep(NEW(struct meanings), free);
    meanings->sink.add = on_record;
    TraceFacts *facts = MESSAGE_NEW(TraceFacts, trace_facts);
    struct parser *parser = parser_new((struct bytes){0}, facts, &meanings->sink);
    struct error error;
    assert_true(parser_feed(parser, trace, &error) && parser_finish(parser, &error));
    parser_free(parser);
    assert_string_equal(facts->n_problems > 0 ? facts->problems[0]->example : "", "");
    assert_int_equal(facts->waiting_packets, 0);
    MESSAGE_FREE(facts);
    MAP_FREE(meanings->names);
    MAP_FREE(meanings->sequences);
    MAP_EACH (open, meanings->open)
        ARRAY_FREE(open->serials);
    MAP_FREE(meanings->open);
    return meanings;
}

/* Feeds `input` in random amounts, at levels up to `worst` that change now and then. */
static void shed(struct shedder *shedder, struct bytes input, enum shed_level worst,
                 struct random *random, struct buffer *out)
{
    enum shed_level level = SHED_NOTHING;
    while (input.size > 0) {
        if (worst != SHED_NOTHING && random_one_in(random, 4))
            level = random_one_in(random, 8)   ? worst
                    : random_one_in(random, 2) ? SHED_EVENTS
                                               : SHED_NOTHING;
        shedder_run(shedder, bytes_take(&input, 1 + random_below(random, 200)), level, out);
    }
}

static void check_shedding(uint64_t seed, enum shed_level worst)
{
    struct bytes parts[3];
    generate(seed, parts);
    struct random random = {seed};
    struct buffer *kept = scope_buffer();
    struct shedder *shedder = shedder_new();
    for (size_t i = 0; i < 3; i++)
        shed(shedder, parts[i], i == 1 ? worst : SHED_NOTHING, &random, kept);
    const struct shed_totals losses = shedder_totals(shedder);
    shedder_free(shedder);

    const struct bytes trace = joined(joined(parts[0], parts[1]), parts[2]);
    if (worst == SHED_NOTHING) {
        assert_same_bytes(buffer_bytes(kept), trace);
        return;
    }
    const struct meanings *whole = resolve(trace);
    const struct meanings *rest = resolve(buffer_bytes(kept));
    assert_int_equal(whole->count, EVENTS);
    assert_in_range(EVENTS - rest->count, worst == SHED_EVENTS ? losses.packets : 1,
                    losses.packets);
    for (size_t i = 0; i < EVENTS; i++) {
        if (rest->of[i] || i >= EVENTS - LAST_EVENTS)
            assert_string_equal(rest->of[i] ? rest->of[i] : "(dropped)", whole->of[i]);
        if (rest->of[i])
            assert_int_equal(rest->closes[i], whole->closes[i]);
        if (worst == SHED_EVENTS && whole->closes[i] != 0)
            assert_int_equal(rest->closes[i],
                             rest->of[whole->closes[i] - 1] ? whole->closes[i] : 0);
    }
}

static void check_every_level(uint64_t seed)
{
    check_shedding(seed, SHED_NOTHING);
    check_shedding(seed, SHED_EVENTS);
    check_shedding(seed, SHED_EVERYTHING);
}

DEFINE_TEST(what_is_kept_has_its_true_time_name_values_and_nesting)
{
    for_each_seed(60, check_every_level);
}

/* Gives each input its level, and returns what is kept. */
static struct bytes shed_parts(const struct bytes *inputs, const enum shed_level *levels,
                               size_t count)
{
    struct buffer *kept = scope_buffer();
    struct shedder *shedder = shedder_new();
    for (size_t i = 0; i < count; i++)
        shedder_run(shedder, inputs[i], levels[i], kept);
    shedder_finish(shedder, kept);
    shedder_free(shedder);
    return buffer_bytes(kept);
}

DEFINE_TEST(metadata_descriptors_and_unknown_payloads_are_not_events)
{
    const struct bytes kept = TRACE("tree{process{pid:1 name:'init'}}", "40{1{1:3}}", "777{1:1}",
                                    "ftrace{cpu:0 11{1:70000}}", "system{name:'board'}");
    const struct bytes events = TRACE("ftrace{cpu:0 event{ts:5 tid:1}}", "40{2{1:3}}",
                                      "log{entry{ts:5}}", "ts:5 sample{cpu:0}");
    assert_same_bytes(
        shed_parts((struct bytes[]){joined(events, kept)}, (enum shed_level[]){SHED_EVENTS}, 1),
        kept);
}

DEFINE_TEST(a_sequence_that_lost_state_is_dropped_until_it_clears_and_no_other_is)
{
    const struct bytes start = TRACE("seq:1 flags:1", "seq:2 flags:1");
    const struct bytes lost = TRACE("seq:1 interned{name{iid:1 text:'a'}}",
                                    "seq:2 ts:1 event{type:3}", "seq:3 tree{process{pid:1}}");
    const struct bytes orphan = TRACE("seq:1 ts:2 event{type:3 name_iid:1}");
    const struct bytes after = TRACE("seq:2 ts:3 event{type:3}", "seq:3 tree{process{pid:2}}",
                                     "seq:1 flags:1", "seq:1 ts:4 event{type:3}");
    assert_same_bytes(shed_parts((struct bytes[]){start, lost, joined(orphan, after)},
                                 (enum shed_level[]){SHED_NOTHING, SHED_EVERYTHING, SHED_NOTHING},
                                 3),
                      joined(start, after));
}

DEFINE_TEST(samples_of_a_streaming_profile_owe_their_time_to_the_next)
{
    const struct bytes start = TRACE("seq:1 flags:1 thread{pid:1 tid:1 time_us:100}");
    assert_same_bytes(
        shed_parts((struct bytes[]){start,
                                    TRACE("seq:1 54{1:1 2:10 1:1 2:20}", "seq:1 event{delta_us:3}"),
                                    TRACE("seq:1 54{1:1 2:5 1:1 2:6}")},
                   (enum shed_level[]){SHED_NOTHING, SHED_EVENTS, SHED_NOTHING}, 3),
        joined(start, TRACE("seq:1 54{1:1 2:38 1:1 2:6}")));
}

DEFINE_TEST(what_is_not_packets_passes_unchanged)
{
    const struct bytes good = TRACE("system{name:'board'}");
    const struct bytes inputs[] = {BYTES("{\"traceEvents\":[]}"), BYTES("hello\n"),
                                   joined(good, BYTES("\x07 broken framing")),
                                   joined(good, BYTES("\x0a\x7f cut off"))};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_same_bytes(shed_parts(&inputs[i], (enum shed_level[]){SHED_EVENTS}, 1), inputs[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_is_kept_has_its_true_time_name_values_and_nesting),
        TEST(metadata_descriptors_and_unknown_payloads_are_not_events),
        TEST(a_sequence_that_lost_state_is_dropped_until_it_clears_and_no_other_is),
        TEST(samples_of_a_streaming_profile_owe_their_time_to_the_next),
        TEST(what_is_not_packets_passes_unchanged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
