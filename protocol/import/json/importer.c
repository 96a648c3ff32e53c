/* Finds the values in a file, whatever contains them, and recovers from bad ones.
 *
 * Each step looks at the front of what is unread, and either takes something or waits for more. A
 * value is read only when it is whole, so the only text that is carried over is one value. */
#include "protocol/import/json/importer.h"

#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/import/ftrace/importer.h"
#include "protocol/import/json/context.h"

#include <inttypes.h>

/* Reading a value again whenever a little more of it came would take quadratic time, so each byte
 * that comes pays for reading this many. */
#define REREADS_PER_BYTE 16
#define BRIDGE_BYTES (4 * KIB)
#define KEPT_SCRATCH_BYTES (4 * MIB)
#define BYTES_TO_FIRST_EVENT MIB /* that may be skipped, before the file counts as no trace */
#define KNOWN_MEMORY_BYTES 64

struct json_importer {
    JsonState *state;
    struct converter converter;
    struct tokens tokens;
    struct ftrace_importer *system; /* while inside systemTraceEvents */
    struct buffer carry;
    struct buffer text; /* a top-level key, or system text */
    uint64_t rereads;

    struct bytes rest;        /* these last for one run */
    const uint8_t *line_mark; /* the state's count of lines goes up to here */
    bool is_final;
};

static void count_lines(struct json_importer *importer)
{
    for (const uint8_t *at = importer->line_mark;
         at < importer->rest.data &&
         (at = memchr(at, '\n', (size_t)(importer->rest.data - at))) != NULL;
         at++)
        importer->state->lines++;
    importer->line_mark = importer->rest.data;
}

static void report(struct json_importer *importer, enum problem_kind kind, const char *cause)
{
    count_lines(importer);
    facts_add_problem(importer->converter.facts,
                      strncmp(cause, "max_", 4) == 0 ? PROBLEM_LIMIT : kind, 1,
                      "at line %" PRIu64 ": %s", importer->state->lines + 1, cause);
}

static void set_aside(struct json_importer *importer, size_t size)
{
    importer->state->skipped_bytes += size;
    if (size > 0)
        resolver_set_aside(importer->converter.resolver, bytes_take(&importer->rest, size));
}

/* The steps return false to wait for more input. */
static bool enter(struct json_importer *importer, JsonPlace place, struct bytes rest)
{
    importer->state->place = place;
    importer->rest = rest;
    return true;
}

static struct bytes after_first(struct bytes text)
{
    bytes_take(&text, 1);
    return text;
}

static struct bytes after_space(struct bytes text)
{
    while (text.size > 0 && is_json_space(text.data[0]))
        bytes_take(&text, 1);
    return text;
}

static bool start_recovering(struct json_importer *importer, enum problem_kind kind,
                             const char *cause)
{
    JsonState *state = importer->state;
    report(importer, kind, cause);
    state->is_recovering = true;
    state->skipped_depth = importer->rest.data[0] == '{';
    state->is_skipping_string = importer->rest.data[0] == '"';
    state->last_skipped = importer->rest.data[0];
    set_aside(importer, 1);
    return true;
}

/* A value that the file ends in may have swallowed whole events, so it is recovered from too. */
static bool fail_to_read(struct json_importer *importer, enum verdict verdict)
{
    if (verdict == READ_BAD) {
        limit_hit(importer->tokens.limit);
        return start_recovering(importer, PROBLEM_BAD_EVENT, importer->tokens.fault);
    }
    return importer->is_final &&
           start_recovering(importer, PROBLEM_CUT_OFF, "the file ends before this value does");
}

/* Takes the value that was converted, up to `rest`. */
static bool finish_value(struct json_importer *importer, struct bytes rest)
{
    if (importer->converter.fault) {
        report(importer, PROBLEM_BAD_EVENT, importer->converter.fault);
        set_aside(importer, importer->rest.size - rest.size);
        importer->converter.fault = NULL;
    }
    importer->rest = rest;
    return true;
}

/* Notes a byte that is being skipped, unless it ends the list that the bad value was in. */
static bool skip_byte(JsonState *state, uint8_t byte)
{
    const bool is_escaped = state->last_skipped == '\\';
    if (byte == '\n' || (byte == '"' && !is_escaped))
        state->is_skipping_string = byte == '"' && !state->is_skipping_string;
    if (!state->is_skipping_string) {
        if (byte == ']' && state->skipped_depth <= 0 && state->place != JSON_PLACE__IN_OBJECT)
            return false;
        state->skipped_depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    }
    if (!is_json_space(byte) || byte == '\n')
        state->last_skipped = is_escaped && byte == '\\' ? 0 : byte;
    return true;
}

/* READ_WHOLE if `text` starts with what is surely an event, or a sample among samples. */
static enum verdict probe(struct json_importer *importer, struct bytes text)
{
    const enum verdict verdict = tokens_read(&importer->tokens, &text);
    if (verdict != READ_WHOLE)
        return importer->is_final ? READ_BAD : verdict;
    const struct token *object = importer->tokens.list.items;
    const bool is_sample = importer->state->place == JSON_PLACE__IN_SAMPLES;
    return token_member(object, is_sample ? "sf" : "ph") &&
                   (token_member(object, "ts") || token_member(object, "pid"))
               ? READ_WHOLE
               : READ_BAD;
}

/* Quotes and brackets cannot be trusted after a fault, so this skips to whatever reads as an event.
 */
static bool recover(struct json_importer *importer)
{
    JsonState *state = importer->state;
    struct bytes text = importer->rest;
    enum verdict verdict = READ_BAD;
    for (; text.size > 0; bytes_take(&text, 1)) {
        if (text.data[0] == '{' && state->last_skipped != ':')
            verdict = probe(importer, text);
        if (verdict != READ_BAD || !skip_byte(state, text.data[0]))
            break;
    }
    set_aside(importer, importer->rest.size - text.size);
    if (verdict == READ_WHOLE && state->place == JSON_PLACE__IN_OBJECT)
        state->place = JSON_PLACE__IN_EVENTS;
    state->is_recovering = text.size == 0 || verdict == READ_SHORT;
    return !state->is_recovering;
}

static bool read_event(struct json_importer *importer)
{
    struct bytes rest = importer->rest;
    if (rest.data[0] != '{')
        return start_recovering(importer, PROBLEM_BAD_EVENT, "this is not an event");
    const enum verdict verdict = tokens_read(&importer->tokens, &rest);
    if (verdict != READ_WHOLE)
        return fail_to_read(importer, verdict);
    if (importer->state->place == JSON_PLACE__IN_SAMPLES)
        convert_sample(&importer->converter, importer->tokens.list.items);
    else if (importer->state->place == JSON_PLACE__AT_TOP &&
             is_firefox_profile(importer->tokens.list.items))
        convert_firefox_profile(&importer->converter, importer->tokens.list.items);
    else
        convert_event(&importer->converter, importer->tokens.list.items);
    return finish_value(importer, rest);
}

/* Puts a member's key in `text`, and leaves `rest` at its value. */
static enum verdict read_key(struct json_importer *importer, struct bytes *rest)
{
    const enum verdict verdict = tokens_read(&importer->tokens, rest);
    if (verdict != READ_WHOLE)
        return verdict;
    const struct token *key = importer->tokens.list.items;
    const struct bytes colon = after_space(*rest);
    if (key->type != TOKEN_STRING || (colon.size > 0 && colon.data[0] != ':')) {
        importer->tokens.fault = "a key in quotes and a colon are missing";
        return READ_BAD;
    }
    buffer_reserve(&importer->text, 1);
    buffer_assign(&importer->text, key->text);
    *rest = after_space(after_first(colon));
    return rest->size > 0 ? READ_WHOLE : READ_SHORT;
}

/* Where the value of the key in `text` is read piece by piece, or IN_OBJECT if it is read whole. */
static JsonPlace place_of_value(const struct json_importer *importer, uint8_t first)
{
    const struct bytes key = buffer_bytes(&importer->text);
    if (first == '[' && bytes_equal(key, BYTES("traceEvents")))
        return JSON_PLACE__IN_EVENTS;
    if (first == '[' && bytes_equal(key, BYTES("samples")))
        return JSON_PLACE__IN_SAMPLES;
    return first == '"' && bytes_equal(key, BYTES("systemTraceEvents")) ? JSON_PLACE__IN_SYSTEM_TEXT
                                                                        : JSON_PLACE__IN_OBJECT;
}

static bool read_member(struct json_importer *importer)
{
    struct bytes rest = importer->rest;
    if (rest.data[0] == '}')
        return enter(importer, JSON_PLACE__AT_TOP, after_first(rest));
    enum verdict verdict = read_key(importer, &rest);
    if (verdict != READ_WHOLE)
        return fail_to_read(importer, verdict);
    const JsonPlace place = place_of_value(importer, rest.data[0]);
    if (place != JSON_PLACE__IN_OBJECT)
        return enter(importer, place, after_first(rest));
    verdict = tokens_read(&importer->tokens, &rest);
    if (verdict != READ_WHOLE)
        return fail_to_read(importer, verdict);
    convert_top_level(&importer->converter, buffer_bytes(&importer->text),
                      importer->tokens.list.items);
    return finish_value(importer, rest);
}

/* An object with no brackets around it is the whole trace, or one event of a file of lines. */
static bool read_outermost(struct json_importer *importer)
{
    struct bytes rest = after_first(importer->rest);
    enum verdict verdict = READ_WHOLE;
    while ((verdict = read_key(importer, &rest)) == READ_WHOLE &&
           !bytes_equal(buffer_bytes(&importer->text), BYTES("ph"))) {
        if (place_of_value(importer, rest.data[0]) != JSON_PLACE__IN_OBJECT) {
            converter_begin_trace(&importer->converter);
            return enter(importer, JSON_PLACE__IN_OBJECT, after_first(importer->rest));
        }
        verdict = tokens_read(&importer->tokens, &rest);
        if (verdict != READ_WHOLE)
            break;
        rest = after_space(rest);
        bytes_take(&rest, bytes_start_with(rest, BYTES(",")));
    }
    const bool may_tell = !importer->is_final && importer->rest.size < MAX_PACKET_BYTES;
    return !(verdict == READ_SHORT && may_tell) && read_event(importer);
}

static void end_system_text(struct json_importer *importer)
{
    struct error error;
    if (importer->system && !ftrace_importer_finish(importer->system, &error))
        report(importer, PROBLEM_BAD_EVENT, error.message);
    ftrace_importer_free(importer->system);
    importer->system = NULL;
}

static bool read_system_text(struct json_importer *importer)
{
    struct error error;
    importer->text.size = 0;
    const bool is_over = tokens_unescape(&importer->rest, &importer->text);
    if (!importer->system)
        importer->system = ftrace_importer_new((struct bytes){0}, importer->converter.resolver,
                                               importer->converter.facts);
    if (!ftrace_importer_feed(importer->system, buffer_bytes(&importer->text), &error))
        report(importer, PROBLEM_BAD_EVENT, error.message);
    if (is_over)
        end_system_text(importer);
    return is_over && enter(importer, JSON_PLACE__IN_OBJECT, importer->rest);
}

/* Commas are optional. Several writers may each have opened the list, and none need close it. */
static bool step(struct json_importer *importer)
{
    const JsonPlace place = importer->state->place;
    const uint8_t first = importer->rest.data[0];
    const bool is_outside = place == JSON_PLACE__AT_TOP || place == JSON_PLACE__IN_ARRAY;
    if (importer->state->is_recovering)
        return recover(importer);
    if (place == JSON_PLACE__IN_SYSTEM_TEXT)
        return read_system_text(importer);
    if (first == ',' || is_json_space(first) ||
        (is_outside && (first == 0 || first == 0xef || first == 0xbb || first == 0xbf)))
        return enter(importer, place, after_space(after_first(importer->rest)));
    if (place == JSON_PLACE__IN_OBJECT)
        return read_member(importer);
    if (first == '[')
        return enter(importer, is_outside ? JSON_PLACE__IN_ARRAY : place,
                     after_first(importer->rest));
    if (first == ']')
        return enter(importer, is_outside ? JSON_PLACE__AT_TOP : JSON_PLACE__IN_OBJECT,
                     after_first(importer->rest));
    return first == '{' && place == JSON_PLACE__AT_TOP ? read_outermost(importer)
                                                       : read_event(importer);
}

/* Returns what is left. */
static struct bytes run(struct json_importer *importer, struct bytes text)
{
    importer->rest = text;
    importer->line_mark = text.data;
    while (importer->rest.size > 0 && step(importer))
        continue;
    count_lines(importer);
    if (tokens_memory(&importer->tokens) + importer->converter.event.capacity +
            importer->converter.other.capacity >
        KEPT_SCRATCH_BYTES) {
        json_tokens_free(&importer->tokens);
        buffer_free(&importer->converter.event);
        buffer_free(&importer->converter.other);
    }
    return importer->rest;
}

static void run_carry(struct json_importer *importer)
{
    struct buffer left = {0};
    const struct bytes rest = run(importer, buffer_bytes(&importer->carry));
    if (rest.size < importer->carry.size) {
        buffer_append(&left, rest);
        buffer_swap(&importer->carry, &left);
        buffer_free(&left);
    }
}

static void extend_carry(struct json_importer *importer, struct bytes input)
{
    buffer_append(&importer->carry, input);
    if (importer->rereads >= importer->carry.size) {
        importer->rereads -= importer->carry.size;
        run_carry(importer);
    }
}

static bool refuse(const struct json_importer *importer, struct error *error)
{
    const TraceFacts *facts = importer->converter.facts;
    return FAIL(error, ERROR_NOT_A_TRACE,
                "this is not a trace: it looks like JSON with no Chrome trace events (%s)",
                facts->n_problems > 0 ? facts->problems[0]->example : "it has no traceEvents");
}

bool json_importer_feed(struct json_importer *importer, struct bytes input, struct error *error)
{
    importer->rereads =
        MIN(importer->rereads + REREADS_PER_BYTE * input.size, 2 * MAX_PACKET_BYTES);
    /* A little of the input mostly completes the carried value, and the rest need not be copied. */
    if (importer->carry.size > 0 && input.size > BRIDGE_BYTES) {
        extend_carry(importer, bytes_take(&input, BRIDGE_BYTES));
        if (importer->carry.size <= BRIDGE_BYTES) {
            input = (struct bytes){input.data - importer->carry.size,
                                   input.size + importer->carry.size};
            importer->carry.size = 0;
        }
    }
    if (importer->carry.size == 0)
        buffer_append(&importer->carry, run(importer, input));
    else
        extend_carry(importer, input);
    return importer->converter.facts->is_json ||
           importer->state->skipped_bytes < BYTES_TO_FIRST_EVENT || refuse(importer, error);
}

bool json_importer_finish(struct json_importer *importer, struct error *error)
{
    const TraceFacts *facts = importer->converter.facts;
    importer->is_final = true;
    run_carry(importer);
    importer->rest = (struct bytes){0};
    importer->line_mark = NULL;
    end_system_text(importer);
    const JsonPlace place = importer->state->place;
    if (place != JSON_PLACE__AT_TOP && place != JSON_PLACE__IN_ARRAY &&
        !importer->state->is_recovering)
        report(importer, PROBLEM_CUT_OFF, "the file ends before its outermost object does");
    if (!facts->is_json && facts->n_problems > 0)
        return refuse(importer, error);
    converter_begin_trace(&importer->converter);
    return true;
}

static void save_map(const struct numbers_by_key *map, struct buffer *out)
{
    MAP_EACH (value, map->values) {
        encode_varint(out, MAP_KEY_OF(map->values, value).high);
        encode_varint(out, MAP_KEY_OF(map->values, value).low);
        encode_varint(out, *value);
    }
}

static void restore_map(struct numbers_by_key *map, struct bytes saved)
{
    struct map_key key;
    for (uint64_t value = 0; scan_varint(&saved, &key.high) && scan_varint(&saved, &key.low) &&
                             scan_varint(&saved, &value);)
        *MAP_AT(map->values, key) = value;
}

struct json_importer *json_importer_new(struct bytes saved, struct resolver *resolver,
                                        TraceFacts *facts)
{
    SavedJson *parts = saved_json__unpack(NULL, saved.size, saved.data);
    if (!parts)
        return NULL;
    struct json_importer *importer = NEW(struct json_importer);
    importer->state =
        parts->state ? MESSAGE_COPY(JsonState, parts->state) : MESSAGE_NEW(JsonState, json_state);
    importer->converter =
        (struct converter){.resolver = resolver, .facts = facts, .state = importer->state};
    restore_map(&importer->converter.known, message_bytes(parts->known));
    restore_map(&importer->converter.interned, message_bytes(parts->interned));
    buffer_append(&importer->carry, message_bytes(parts->carry));
    importer->rereads = importer->carry.size + MIB;
    if (parts->system.len > 0)
        importer->system = ftrace_importer_new(message_bytes(parts->system), resolver, facts);
    const bool is_whole = parts->system.len == 0 || importer->system;
    MESSAGE_FREE(parts);
    if (is_whole)
        return importer;
    json_importer_free(importer);
    return NULL;
}

void json_importer_save(const struct json_importer *importer, struct buffer *out)
{
    struct buffer known = {0};
    struct buffer interned = {0};
    struct buffer system = {0};
    save_map(&importer->converter.known, &known);
    save_map(&importer->converter.interned, &interned);
    if (importer->system)
        ftrace_importer_save(importer->system, &system);
    SavedJson parts = SAVED_JSON__INIT;
    parts.state = importer->state;
    parts.carry = message_borrow(buffer_bytes(&importer->carry));
    parts.known = message_borrow(buffer_bytes(&known));
    parts.interned = message_borrow(buffer_bytes(&interned));
    parts.system = message_borrow(buffer_bytes(&system));
    message_pack(&parts.base, out);
    buffer_free(&known);
    buffer_free(&interned);
    buffer_free(&system);
}

size_t json_importer_memory(const struct json_importer *importer)
{
    const struct converter *converter = &importer->converter;
    return importer->carry.capacity + importer->text.capacity + tokens_memory(&importer->tokens) +
           converter->event.capacity + converter->other.capacity + converter->definitions.capacity +
           (MAP_COUNT(converter->known.values) + MAP_COUNT(converter->interned.values) +
            MAP_COUNT(converter->recent_threads)) *
               KNOWN_MEMORY_BYTES +
           (importer->system ? ftrace_importer_memory(importer->system) : 0);
}

void json_importer_free(struct json_importer *importer)
{
    if (!importer)
        return;
    ftrace_importer_free(importer->system);
    MAP_FREE(importer->converter.known.values);
    MAP_FREE(importer->converter.interned.values);
    MAP_FREE(importer->converter.recent_threads);
    buffer_free(&importer->converter.definitions);
    buffer_free(&importer->converter.event);
    buffer_free(&importer->converter.other);
    json_tokens_free(&importer->tokens);
    buffer_free(&importer->carry);
    buffer_free(&importer->text);
    MESSAGE_FREE(importer->state);
    free(importer);
}
