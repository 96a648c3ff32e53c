/* Importing gives the same records wherever the file is split, saved or restored. */
#include "protocol/base/message.h"
#include "protocol/input/parser.h"
#include "tests/import_json/files.h"

#include <inttypes.h>

struct transcript {
    struct record_sink sink;
    struct buffer *records;
    struct buffer *rejected; /* which come in pieces that follow the input's */
};

static void transcribe(struct record_sink *sink, const struct record *record)
{
    const struct transcript *transcript = CONTAINER_OF(sink, struct transcript, sink);
    if (record->kind != RECORD_REJECTED)
        buffer_printf(transcript->records, "%d %" PRId64 " %" PRId64 " %" PRIu32 ":", record->kind,
                      record->first, record->last, record->interval);
    buffer_append(record->kind == RECORD_REJECTED ? transcript->rejected : transcript->records,
                  record->body);
}

/* The first piece has `first` bytes, and the others `later`. */
static struct bytes import_in_pieces(struct bytes file, size_t first, size_t later)
{
    struct transcript transcript = {{.add = transcribe}, scope_buffer(), scope_buffer()};
    TraceFacts *facts = facts_new();
    struct buffer *saved = scope_buffer();
    struct error error;
    for (size_t size = first; file.size > 0; size = later) {
        struct parser *parser = parser_new(buffer_bytes(saved), facts, &transcript.sink);
        assert_true(parser_feed(parser, bytes_take(&file, size), &error));
        assert_true(file.size > 0 || parser_finish(parser, &error));
        saved->size = 0;
        parser_save(parser, saved);
        parser_free(parser);
    }
    assert_int_equal(facts->n_problems, 1);
    assert_int_equal(facts->problems[0]->count, 2);
    assert_contains(facts->problems[0]->example, "at line 5:");
    assert_int_equal(facts->shift_ns, 1500);
    message_pack(&facts->base, transcript.records);
    MESSAGE_FREE(facts);
    buffer_append(transcript.records, buffer_bytes(transcript.rejected));
    return buffer_bytes(transcript.records);
}

DEFINE_TEST(an_import_can_be_saved_and_restored_between_any_two_bytes)
{
    const struct bytes file = json_file(VARIED_JSON);
    const struct bytes whole = import_in_pieces(file, SIZE_MAX, SIZE_MAX);
    assert_same_bytes(import_in_pieces(file, 1, 1), whole);
    for (size_t split = 0; split < file.size; split++)
        assert_same_bytes(import_in_pieces(file, split, SIZE_MAX), whole);
}

/* A long piece finishes the value before it in another way than a short one. */
DEFINE_TEST(a_long_piece_continues_a_value_of_any_length)
{
    const struct bytes varied = json_file(VARIED_JSON);
    const char *text = text_of(varied);
    const size_t head = (size_t)(strstr(text, "\"ph\":\"B\"") - text);
    for (int padding = 4000; padding <= 4200; padding += 100) {
        struct buffer *file = scope_buffer();
        buffer_append(file, (struct bytes){varied.data, head});
        buffer_printf(file, "\"long\":\"%*s\",", padding, "");
        buffer_append(file, bytes_between(varied.data + head, varied.data + varied.size));
        buffer_printf(file, "%5000s", "");
        const struct bytes whole = import_in_pieces(buffer_bytes(file), SIZE_MAX, SIZE_MAX);
        for (size_t split = 0; split < file->size; split += split < 2 * head ? 1 : 23)
            assert_same_bytes(import_in_pieces(buffer_bytes(file), split, SIZE_MAX), whole);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_import_can_be_saved_and_restored_between_any_two_bytes),
        TEST(a_long_piece_continues_a_value_of_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
