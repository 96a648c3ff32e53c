/* Reading a stream gives the same result wherever it is split, saved or restored. */
#include "protocol/base/message.h"
#include "protocol/input/parser.h"
#include "protocol/input/sniff.h"
#include "protocol/input/unwrapper.h"
#include "tests/support/trace.h"

#include <inttypes.h>

/* Leans on every kind of state that a parser saves. */
static struct bytes stateful_trace(void)
{
    const struct bytes bundle = TRACE("seq:1 flags:2 ts:2 event{type:3 name_iid:1 extra:5}",
                                      "machine:3 seq:1 ts:4 event{type:3}");
    const struct bytes head = TRACE(
        "seq:1 flags:1 snapshot{clock{id:6 ts:500} clock{id:3 ts:0} clock{id:64 incremental:1}}"
        " defaults{clock:64 event{track:1 extra_track:2}} interned{name{iid:1 text:'tick'}}",
        "seq:1 ts:1 track{uuid:1 thread{pid:1 tid:2 time_us:7}}",
        "seq:1 track{uuid:2 counter{incremental:1 multiplier:10}}");
    const struct bytes tail =
        TRACE("seq:1 flags:2 ts:3 event{type:3 extra:6}", "seq:1 flags:2 event{type:3 delta_us:1}",
              "seq:1 dropped:1", "seq:1 flags:2 ts:1 event{type:3}");
    return joined(joined(head, bundled(bundle, WRAP_ZSTD, 2)), tail);
}

struct transcript {
    struct record_sink sink;
    struct buffer *out;
};

static void transcribe(struct record_sink *sink, const struct record *record)
{
    struct buffer *out = CONTAINER_OF(sink, struct transcript, sink)->out;
    buffer_printf(out, "%d %" PRId64 " %" PRIu32 ":", record->kind, record->time, record->interval);
    buffer_append(out, record->body);
}

/* The records and facts of a trace whose parser is saved and restored after `split` bytes. */
static struct bytes parse_in_two(struct bytes trace, size_t split)
{
    struct transcript transcript = {{.add = transcribe}, scope_buffer()};
    TraceFacts *facts = facts_new();
    struct buffer *saved = scope_buffer();
    struct error error;
    for (size_t half = 0; half < 2; half++) {
        struct parser *parser = parser_new(buffer_bytes(saved), facts, &transcript.sink);
        assert_true(parser_feed(parser, bytes_take(&trace, half == 0 ? split : SIZE_MAX), &error));
        assert_true(half == 0 || parser_finish(parser, &error));
        saved->size = 0;
        parser_save(parser, saved);
        parser_free(parser);
    }
    assert_int_equal(facts->packets, 9);
    message_pack(&facts->base, transcript.out);
    MESSAGE_FREE(facts);
    return buffer_bytes(transcript.out);
}

DEFINE_TEST(a_parser_can_be_saved_and_restored_between_any_two_bytes)
{
    const struct bytes trace = stateful_trace();
    const struct bytes whole = parse_in_two(trace, trace.size);
    for (size_t split = 0; split < trace.size; split++)
        assert_same_bytes(parse_in_two(trace, split), whole);
}

static void unwrap(struct unwrapper *unwrapper, struct bytes input, size_t room, struct buffer *out)
{
    struct error error;
    for (size_t added = room; input.size > 0 || added == room;) {
        const size_t before = out->size;
        assert_true(unwrapper_run(unwrapper, &input, room, out, &error));
        added = out->size - before;
        assert_in_range(added, 0, room);
    }
}

DEFINE_TEST(unwrapping_may_be_split_anywhere_and_knows_when_it_is_cut_off)
{
    const struct bytes trace = trace_of_instants(20);
    for (enum wrapping wrapping = 0; wrapping < WRAP_COUNT; wrapping++) {
        const struct bytes whole = wrapped(trace, wrapping);
        for (size_t split = 0; split < whole.size; split++) {
            struct unwrapper unwrapper = {0};
            struct buffer *out = scope_buffer();
            struct error error;
            struct bytes rest = whole;
            unwrap(&unwrapper, bytes_take(&rest, split), 1 + split % 50, out);
            if (wrapping != WRAP_NONE && split >= sizeof unwrapper.head)
                assert_false(unwrapper_finish(&unwrapper, out, &error));
            unwrap(&unwrapper, rest, 1 + split % 50, out);
            assert_true(unwrapper_finish(&unwrapper, out, &error));
            assert_same_bytes(buffer_bytes(out), trace);
            unwrapper_free(&unwrapper);
        }
    }
}

DEFINE_TEST(one_small_packet_is_known_at_once_and_a_text_with_its_first_byte_is_not_mistaken)
{
    enum trace_format format = FORMAT_UNDECIDED;
    struct error error;
    assert_true(sniff_format(TRACE("seq:1 flags:1"), false, &format, &error));
    assert_int_equal(format, FORMAT_PERFETTO);
    const struct bytes text = BYTES("\nna\xc3\xafve text");
    for (size_t size = 0; size <= text.size; size++) {
        assert_true(sniff_format((struct bytes){text.data, size}, false, &format, &error));
        assert_int_equal(format, FORMAT_UNDECIDED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_parser_can_be_saved_and_restored_between_any_two_bytes),
        TEST(unwrapping_may_be_split_anywhere_and_knows_when_it_is_cut_off),
        TEST(one_small_packet_is_known_at_once_and_a_text_with_its_first_byte_is_not_mistaken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
