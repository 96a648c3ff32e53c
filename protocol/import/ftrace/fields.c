#include "protocol/import/ftrace/fields.h"

#include "protocol/base/text.h"
#include "protocol/events/atrace.h"
#include "protocol/events/ftrace_text.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <ctype.h>
#include <xxhash.h>

/* These bound the cost of trying every place at which a name could end. */
#define MAX_PATTERN_TEXT_BYTES ((size_t)1024)
#define MAX_NAME_BYTES ((size_t)128)

/* Some vendors' kernels print five groups of three digits where the priority belongs. The last is
 * the priority, and the first two are the set of CPUs that the task may run on. */
#define PACKED_PRIORITY_DIGITS 15
#define PACKED_PRIORITY_UNIT 1000
#define PACKED_CPUSET_UNIT 1000000000

struct capture {
    char conversion;  /* 0 if the pattern does not have the field */
    struct bytes key; /* the literal text before it */
    struct bytes text;
    uint64_t value;
    struct bytes skipped; /* what follows it that the pattern does not know */
};

static bool is_key_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

static void encode_pair(struct buffer *out, struct bytes name, struct bytes text)
{
    const size_t mark = encode_begin(out, GENERIC_FIELDS);
    encode_bytes(out, GENERIC_FIELD_NAME, name);
    int64_t value = 0;
    /* Leading zeroes may mean octal, or hexadecimal, so they stay. */
    if (text_parse_signed(text, &value) && (text.size == 1 || text.data[value < 0] != '0'))
        encode_int(out, GENERIC_FIELD_INT, value);
    else
        encode_bytes(out, GENERIC_FIELD_STRING, text);
    encode_end(out, mark);
}

/* If `text` starts with "key=" or "key = ", removes that and returns the key. */
static struct bytes take_key(struct bytes *text)
{
    size_t size = 0;
    while (size < text->size && is_key_byte(text->data[size]))
        size++;
    struct bytes rest = *text;
    const struct bytes key = bytes_take(&rest, size);
    const size_t sign =
        bytes_start_with(rest, BYTES(" = ")) ? 3 : bytes_start_with(rest, BYTES("="));
    if (size == 0 || sign == 0)
        return (struct bytes){0};
    bytes_take(&rest, sign);
    *text = rest;
    return key;
}

/* Removes and returns what precedes the next key. */
static struct bytes take_value(struct bytes *text)
{
    struct bytes value = *text;
    for (struct bytes probe = {0}; text->size > 0 && !take_key(&probe).data; probe = *text)
        bytes_split(text, ' ');
    value = ftrace_trim((struct bytes){value.data, value.size - text->size});
    value.size -= text->size > 0 && value.size > 0 && value.data[value.size - 1] == ',';
    return value;
}

/* As ext4 prints its fields: "dev 8,13 ino 5898483". */
static bool is_names_and_numbers(struct bytes text)
{
    while (text.size > 0) {
        const struct bytes name = ftrace_take_word(&text);
        const struct bytes number = ftrace_take_word(&text);
        if (number.size == 0 || !(isdigit(number.data[0]) || number.data[0] == '-') ||
            !isalpha(name.data[0]) || !is_key_byte(name.data[name.size - 1]))
            return false;
    }
    return true;
}

static void encode_pairs(struct buffer *out, struct bytes text)
{
    const bool has_no_signs = is_names_and_numbers(text);
    while (text.size > 0) {
        const struct bytes key = has_no_signs ? ftrace_take_word(&text) : take_key(&text);
        const struct bytes value = has_no_signs ? ftrace_take_word(&text) : take_value(&text);
        encode_pair(out, key.data ? key : FTRACE_UNNAMED_FIELD, value);
    }
}

static struct bytes literal_of(const char *pattern)
{
    return (struct bytes){(const uint8_t *)pattern, (size_t)(strchrnul(pattern, '%') - pattern)};
}

/* Takes a value that has no spaces, and the unknown fields between it and the `next` literal. */
static bool take_token(struct bytes *text, struct bytes next, struct capture *capture)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != ' ' &&
           (next.size == 0 || text->data[size] != next.data[0]))
        size++;
    capture->text = bytes_take(text, size);
    capture->skipped = (struct bytes){0};
    if (next.size == 0) {
        capture->skipped = bytes_take(text, SIZE_MAX);
    } else if (next.data[0] == ' ' && !bytes_start_with(*text, next)) {
        const uint8_t *found = memmem(text->data, text->size, next.data, next.size);
        capture->skipped = bytes_take(text, found ? (size_t)(found - text->data) : 0);
    }
    return size > 0 && (capture->conversion == 'k' ||
                        ftrace_parse_value(capture->conversion, capture->text, &capture->value));
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each conversion of a pattern */
static bool match(const char *pattern, struct bytes text, struct capture *captures)
{
    const struct bytes literal = literal_of(pattern);
    if (!bytes_equal(bytes_take(&text, literal.size), literal))
        return false;
    pattern += literal.size;
    if (*pattern == 0)
        return text.size == 0;
    struct capture *capture = &captures[pattern[1] - '0'];
    capture->conversion = pattern[2];
    capture->key = literal;
    pattern += 3;
    if (capture->conversion != 's')
        return take_token(&text, literal_of(pattern), capture) && match(pattern, text, captures);
    for (size_t size = 0; size <= MIN(text.size, MAX_NAME_BYTES); size++) {
        const struct bytes rest = {text.data + size, text.size - size};
        capture->text = (struct bytes){text.data, size};
        if ((rest.size == 0 || rest.data[0] == (uint8_t)*pattern) && match(pattern, rest, captures))
            return true;
    }
    return false;
}

static uint32_t intern(struct symbols *symbols, struct bytes symbol)
{
    const XXH128_hash_t hash = XXH3_128bits(symbol.data, symbol.size);
    uint32_t *iid = MAP_AT(symbols->iids, KEY(hash.high64, hash.low64));
    if (*iid == 0) {
        *iid = (uint32_t)MAP_COUNT(symbols->iids);
        const size_t mark = encode_begin(&symbols->interned, INTERNED_KERNEL_SYMBOLS);
        encode_uint(&symbols->interned, INTERNED_IID, *iid);
        encode_bytes(&symbols->interned, INTERNED_STRING, symbol);
        encode_end(&symbols->interned, mark);
    }
    return *iid;
}

static bool is_packed(const struct capture *capture)
{
    return capture->conversion == 'p' && capture->text.size == PACKED_PRIORITY_DIGITS &&
           capture->text.data[0] != '-';
}

/* After "prev_prio=", the names are prev_cpuset and prev_prio_digits. */
static void encode_packed(struct buffer *out, const struct capture *capture)
{
    const struct bytes prefix = bytes_equal(capture->key, BYTES(" prev_prio="))   ? BYTES("prev_")
                                : bytes_equal(capture->key, BYTES(" next_prio=")) ? BYTES("next_")
                                                                                  : BYTES("");
    for (int is_digits = 0; is_digits < 2; is_digits++) {
        const size_t pair = encode_begin(out, GENERIC_FIELDS);
        const size_t name = encode_begin(out, GENERIC_FIELD_NAME);
        buffer_append(out, prefix);
        buffer_append(out, is_digits ? BYTES("prio_digits") : BYTES("cpuset"));
        encode_end(out, name);
        if (is_digits)
            encode_bytes(out, GENERIC_FIELD_STRING, capture->text);
        else
            encode_uint(out, GENERIC_FIELD_INT, capture->value / PACKED_CPUSET_UNIT);
        encode_end(out, pair);
    }
}

/* Perfetto reads every message in an FtraceEvent, so what the event's own has no field for goes
 * into a generic one beside it. */
static void encode_extras(struct buffer *out, struct bytes event, const struct capture *captures)
{
    size_t mark = 0;
    for (const struct capture *capture = captures; capture < captures + FTRACE_PATTERN_FIELDS;
         capture++) {
        if (mark == 0 && (capture->skipped.size > 0 || is_packed(capture))) {
            mark = encode_begin(out, FTRACE_GENERIC);
            const size_t name = encode_begin(out, GENERIC_EVENT_NAME);
            buffer_append(out, event);
            buffer_append(out, BYTES("_extra"));
            encode_end(out, name);
        }
        if (is_packed(capture))
            encode_packed(out, capture);
        encode_pairs(out, ftrace_trim(capture->skipped));
    }
    if (mark != 0)
        encode_end(out, mark);
}

static void encode_captures(struct buffer *out, uint32_t kind, const struct capture *captures,
                            struct symbols *symbols)
{
    const size_t mark = encode_begin(out, kind);
    for (uint32_t number = 1; number < FTRACE_PATTERN_FIELDS; number++) {
        const struct capture *capture = &captures[number];
        if (capture->conversion == 's')
            encode_bytes(out, number, capture->text);
        else if (capture->conversion == 'k')
            encode_uint(out, number, intern(symbols, capture->text));
        else if (is_packed(capture))
            encode_uint(out, number, capture->value % PACKED_PRIORITY_UNIT);
        else if (capture->conversion != 0)
            encode_uint(out, number, capture->value);
    }
    encode_end(out, mark);
}

bool ftrace_marker_text(const struct ftrace_line *line, struct bytes *text)
{
    *text = line->fields;
    if (!bytes_equal(line->event, BYTES("print")))
        return line->event.size == 0 || bytes_equal(line->event, BYTES("tracing_mark_write")) ||
               bytes_equal(line->event, BYTES("0"));
    /* trace-cmd says which function printed it, by name or by address. */
    struct bytes rest = *text;
    const struct bytes writer = bytes_split(&rest, ' ');
    struct atrace marker;
    if (bytes_equal(writer, BYTES("tracing_mark_write:")) ||
        (bytes_start_with(writer, BYTES("0x")) && atrace_parse(rest, &marker)))
        *text = rest;
    return true;
}

bool ftrace_encode_fields(const struct ftrace_line *line, struct symbols *symbols,
                          struct buffer *out)
{
    struct bytes text;
    if (ftrace_marker_text(line, &text)) {
        const size_t mark = encode_begin(out, FTRACE_PRINT);
        encode_tagged(out, PRINT_TEXT, WIRE_BYTES, text.size + 1);
        buffer_append(out, text);
        buffer_append_byte(out, '\n');
        encode_end(out, mark);
        return true;
    }
    bool has_pattern = false;
    for (const struct ftrace_pattern *pattern = ftrace_patterns; pattern->kind != 0; pattern++) {
        if (!bytes_equal(pattern->name, line->event))
            continue;
        has_pattern = true;
        struct capture captures[FTRACE_PATTERN_FIELDS] = {0};
        if (text.size <= MAX_PATTERN_TEXT_BYTES && match(pattern->text, text, captures)) {
            encode_captures(out, pattern->kind, captures, symbols);
            encode_extras(out, line->event, captures);
            return true;
        }
    }
    const size_t mark = encode_begin(out, FTRACE_GENERIC);
    encode_bytes(out, GENERIC_EVENT_NAME, line->event);
    encode_pairs(out, text);
    encode_end(out, mark);
    return !has_pattern;
}
