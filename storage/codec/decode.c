/* Decodes a columnar page. This knows nothing of rows or protobuf: it copies patterns and fills
 * their holes. Every size and number that it reads is checked before it is used. */
#include "protocol/base/compress.h"
#include "protocol/base/map.h"
#include "storage/codec/columnar.h"
#include "storage/codec/format.h"

/* The inflated page, the literals and the rows have this much room after them, so that a short
 * literal is one copy of a fixed size, and a number can be written before its size is known. */
#define SLACK_BYTES ((size_t)32)

struct column {
    struct bytes parts[PART_COUNT];
    uint64_t field;
    uint64_t phase;
    uint64_t tick;
    enum spelling spelling;
    enum mode mode;
};

/* A part of a pattern: literal bytes, and then an action. The literal before an open ends with room
 * for the length. */
struct step {
    const uint8_t *literal;
    uint32_t literal_size;
    enum action action;
    union {
        struct { /* ACTION_FILL */
            struct column *column;
            uint64_t last;
            uint32_t history;
        };
        uint8_t *measured; /* the opens: where the bytes begin that their length counts */
        size_t opener;     /* ACTION_CLOSE: so many steps back */
    };
};

struct lane {
    struct bytes choices;
    ARRAY(size_t) patterns; /* the first step of each */
    size_t introduced;      /* how many of them have been used */
};

struct decoder {
    struct buffer inflated;
    struct buffer literals; /* of the steps, which point into it, so it is reserved once */
    ARRAY(struct column) columns;
    ARRAY(struct step) steps;
    ARRAY(struct lane) lanes;
    MAP(struct history) histories; /* by lane and field */
    struct bytes order;            /* the lane of each piece */
    uint64_t now;
};

static inline bool take(struct bytes *input, uint64_t size, struct bytes *taken)
{
    if (size > input->size)
        return false;
    *taken = bytes_take(input, size);
    return true;
}

static inline uint8_t *copy_bytes(struct bytes bytes, uint8_t *at)
{
    if (bytes.size <= SLACK_BYTES)
        memcpy(at, bytes.data, SLACK_BYTES);
    else
        memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

static bool inflate_frames(struct bytes page, size_t limit, struct buffer *out)
{
    for (struct bytes frame; page.size > 0;)
        if (!scan_sized(&page, &frame) || !decompress_frame(frame, limit - out->size, out))
            return false;
    memset(buffer_reserve(out, SLACK_BYTES), 0, SLACK_BYTES);
    return true;
}

static bool read_column(struct bytes *input, struct column *column)
{
    uint64_t form = 0;
    if (!scan_varint(input, &form) || form / MODE_COUNT >= SPELLING_COUNT ||
        !scan_varint(input, &column->field) || !scan_varint(input, &column->phase) ||
        !scan_varint(input, &column->tick))
        return false;
    column->spelling = (enum spelling)(form / MODE_COUNT);
    column->mode = (enum mode)(form % MODE_COUNT);
    for (enum part part = 0; part < PART_COUNT; part++) {
        uint64_t size = 0;
        if (!scan_varint(input, &size) || size > input->size)
            return false;
        column->parts[part].size = size;
    }
    return true;
}

static bool read_columns(struct decoder *decoder, struct bytes *input)
{
    uint64_t count = 0;
    bool ok = scan_varint(input, &count);
    while (ok && decoder->columns.count < count) {
        struct column column = {0};
        ok = read_column(input, &column);
        ARRAY_PUSH(decoder->columns, column);
    }
    for (enum part part = 0; part < PART_COUNT; part++)
        ARRAY_EACH (column, decoder->columns)
            ok = ok && take(input, column->parts[part].size, &column->parts[part]);
    return ok;
}

static void connect_column(struct decoder *decoder, struct step *step, size_t index)
{
    step->column = &decoder->columns.items[index];
    const struct history *history =
        MAP_AT(decoder->histories, KEY(decoder->lanes.count, step->column->field));
    step->history = (uint32_t)(history - decoder->histories.values);
}

static inline uint32_t padded_varint(uint64_t value)
{
    return (uint32_t)(0x808080 | (value & 0x7f) | (value << 1 & 0x7f00) | (value << 2 & 0x7f0000) |
                      (value << 3 & 0x7f000000));
}

/* Returns the end of the measured bytes, which move if their length is long. */
static inline uint8_t *write_length(const struct step *opener, uint8_t *at)
{
    const size_t size = (size_t)(at - opener->measured);
    if (opener->action == ACTION_OPEN)
        return encode_length_before(opener->measured, size);
    const uint32_t length = htole32(padded_varint(size));
    memcpy(opener->measured - PADDED_BYTES, &length, sizeof length);
    return at;
}

/* A length with no hole within it is measured once, here, and joins the literals around it. */
static bool read_pattern(struct decoder *decoder, struct bytes *input)
{
    size_t openers[MAX_OPEN_LENGTHS];
    size_t depth = 0;
    uint8_t *at = decoder->literals.data + decoder->literals.size;
    const uint8_t *literal = at;
    for (uint64_t action = ACTION_FILL; action != ACTION_END;) {
        struct bytes bytes;
        if (!scan_sized(input, &bytes) || !scan_varint(input, &action) ||
            action >= ACTION_FILL + decoder->columns.count)
            return false;
        at = copy_bytes(bytes, at);
        if (action == ACTION_CLOSE && depth == 0)
            return false;
        if (action == ACTION_CLOSE && openers[--depth] + 1 == decoder->steps.count) {
            const struct step *opener = &decoder->steps.items[--decoder->steps.count];
            at = write_length(opener, at);
            literal = opener->literal;
            continue;
        }
        ARRAY_PUSH(decoder->steps, (struct step){0});
        struct step *step = &ARRAY_LAST(decoder->steps);
        if (action >= ACTION_FILL) {
            connect_column(decoder, step, action - ACTION_FILL);
        } else if (action == ACTION_CLOSE) {
            step->opener = decoder->steps.count - 1 - openers[depth];
        } else if (action != ACTION_END) {
            if (depth == MAX_OPEN_LENGTHS)
                return false;
            openers[depth++] = decoder->steps.count - 1;
            at = step->measured = at + (action == ACTION_OPEN ? 1 : PADDED_BYTES);
        }
        step->action = (enum action)MIN(action, ACTION_FILL);
        step->literal = literal;
        step->literal_size = (uint32_t)(at - literal);
        literal = at;
    }
    buffer_commit(&decoder->literals, at);
    return depth == 0;
}

static bool read_lanes(struct decoder *decoder, struct bytes *input)
{
    /* A step takes two bytes besides its literal, and adds at most four for a length. */
    buffer_reserve(&decoder->literals, 2 * input->size + SLACK_BYTES);
    uint64_t count = 0;
    bool ok = scan_varint(input, &count);
    while (ok && decoder->lanes.count < count) {
        struct lane lane = {0};
        struct bytes patterns = {0};
        ok = scan_sized(input, &patterns);
        while (ok && patterns.size > 0) {
            ARRAY_PUSH(lane.patterns, decoder->steps.count);
            ok = read_pattern(decoder, &patterns);
        }
        ARRAY_PUSH(decoder->lanes, lane);
    }
    ARRAY_EACH (lane, decoder->lanes)
        ok = ok && scan_sized(input, &lane->choices);
    return ok && scan_sized(input, &decoder->order);
}

static inline uint8_t *spell(uint8_t *at, enum spelling spelling, uint64_t value, uint64_t now)
{
    if (spelling == SPELL_TIME)
        return encode_varint_at(at, zigzag_encode((int64_t)(value - now)));
    if (spelling == SPELL_VARINT)
        return encode_varint_at(at, value);
    value = htole64(spelling == SPELL_PADDED ? padded_varint(value) : value);
    memcpy(at, &value, sizeof value);
    return at + (spelling == SPELL_FIXED64 ? 8 : 4);
}

static inline bool read_difference(struct column *column, uint64_t *difference)
{
    if (!number_read(&column->parts[PART_HEADS], &column->parts[PART_TAILS], difference))
        return false;
    if (column->mode != MODE_PLAIN)
        *difference = (uint64_t)zigzag_decode(*difference);
    if (column->tick == 0)
        return true;
    uint64_t slip = 0;
    if (!scan_varint(&column->parts[PART_SLIPS], &slip))
        return false;
    *difference = ticks_to_ns((int64_t)*difference, column->tick) + (uint64_t)zigzag_decode(slip);
    return true;
}

/* The next three return the end of what they wrote at `at`, or NULL. A number may run past the end
 * of the rows, into the slack, and the literal that always follows it then fails. */

static inline uint8_t *write_number(struct decoder *decoder, struct step *step, uint8_t *at)
{
    struct column *column = step->column;
    struct history *history = &decoder->histories.values[step->history];
    uint64_t difference = 0;
    if (!read_difference(column, &difference))
        return NULL;
    const uint64_t now = decoder->now;
    const uint64_t expected = predict(column->mode, step->last, history, now);
    const uint64_t value =
        column->phase != 0 ? (expected / PHASE_COUNT + difference) * PHASE_COUNT + column->phase - 1
                           : expected + difference;
    step->last = value;
    remember(column->spelling, value, history, &decoder->now);
    return spell(at, column->spelling, value, now);
}

static inline uint8_t *write_bytes(struct bytes bytes, uint8_t *at, const uint8_t *end)
{
    return (ptrdiff_t)bytes.size > end - at ? NULL : copy_bytes(bytes, at);
}

static inline uint8_t *write_piece(struct decoder *decoder, struct step *step, uint8_t *at,
                                   const uint8_t *end)
{
    for (struct bytes text; at; step++) {
        at = write_bytes((struct bytes){step->literal, step->literal_size}, at, end);
        if (!at || step->action == ACTION_END)
            break;
        if (step->action == ACTION_CLOSE)
            at = write_length(step - step->opener, at);
        else if (step->action != ACTION_FILL)
            step->measured = at;
        else if (step->column->spelling != SPELL_TEXT)
            at = write_number(decoder, step, at);
        else
            at = scan_sized(&step->column->parts[PART_TAILS], &text) ? write_bytes(text, at, end)
                                                                     : NULL;
    }
    return at;
}

/* A choice of 0 is the lane's next new pattern. */
static bool write_pieces(struct decoder *decoder, uint8_t *at, const uint8_t *end)
{
    for (struct bytes order = decoder->order; at && order.size > 0;) {
        uint64_t number = 0;
        if (!scan_varint(&order, &number) || number >= decoder->lanes.count)
            return false;
        struct lane *lane = &decoder->lanes.items[number];
        if (!scan_varint(&lane->choices, &number))
            return false;
        number = number == 0 ? ++lane->introduced : number;
        if (number > lane->patterns.count)
            return false;
        at = write_piece(decoder, &decoder->steps.items[lane->patterns.items[number - 1]], at, end);
    }
    return at == end;
}

bool columnar_decode(struct bytes page, size_t plain_size, struct buffer *rows)
{
    struct decoder decoder = {0};
    rows->size = 0;
    bool ok = plain_size <= COLUMNAR_MAX_BYTES &&
              inflate_frames(page, 2 * plain_size + KIB, &decoder.inflated);
    struct bytes input = buffer_bytes(&decoder.inflated);
    ok = ok && read_columns(&decoder, &input) && read_lanes(&decoder, &input) && input.size == 0;
    if (ok) {
        uint8_t *start = buffer_reserve(rows, plain_size + SLACK_BYTES);
        ok = write_pieces(&decoder, start, start + plain_size);
        rows->size = ok ? plain_size : 0;
    }
    buffer_free(&decoder.inflated);
    buffer_free(&decoder.literals);
    ARRAY_EACH (lane, decoder.lanes)
        ARRAY_FREE(lane->patterns);
    ARRAY_FREE(decoder.lanes);
    ARRAY_FREE(decoder.columns);
    ARRAY_FREE(decoder.steps);
    MAP_FREE(decoder.histories);
    return ok;
}
