/* Runs the encoder's steps, lays out what they found, and compresses it. */
#include "protocol/base/compress.h"
#include "storage/codec/columnar.h"
#include "storage/codec/columns.h"

#define LEVEL 15

/* Each frame has its own entropy tables, so unlike bytes do better in separate frames, if there
 * are enough of them to pay for the tables. Like bytes need more before that holds. */
#define UNLIKE_FRAME_BYTES (2 * KIB)
#define LIKE_FRAME_BYTES (16 * KIB)

struct encoder {
    struct tokens tokens;
    struct patterns patterns;
    struct columns columns;
    ARRAY(struct column *) sorted;
    struct buffer plain; /* of the next frame. Frames are read as one run, so may end anywhere */
    struct buffer *out;
};

struct lane {
    struct buffer patterns;
    struct buffer choices;
    uint32_t pattern_count;
};

static void end_frame(struct encoder *encoder, size_t least_bytes)
{
    if (encoder->plain.size < least_bytes)
        return;
    struct buffer frame = {0};
    compress_frame(buffer_bytes(&encoder->plain), LEVEL, &frame);
    section_write(encoder->out, buffer_bytes(&frame));
    buffer_free(&frame);
    encoder->plain.size = 0;
}

/* By field and then by mean cost, so that columns with like values share a frame. */
static int compare_columns(const void *a, const void *b)
{
    const struct column *x = *(struct column *const *)a;
    const struct column *y = *(struct column *const *)b;
    if (x->field != y->field)
        return COMPARE(x->field, y->field);
    const int order =
        COMPARE(x->cost_bits[x->mode] * y->value_count, y->cost_bits[y->mode] * x->value_count);
    return order != 0 ? order : COMPARE(x, y);
}

static void describe_columns(struct encoder *encoder)
{
    MAP_EACH (column, encoder->columns.columns)
        ARRAY_PUSH(encoder->sorted, column);
    ARRAY_SORT(encoder->sorted, compare_columns);
    encode_varint(&encoder->plain, encoder->sorted.count);
    ARRAY_EACH (each, encoder->sorted) {
        struct column *column = *each;
        column->number = (uint32_t)(each - encoder->sorted.items) + 1;
        encode_varint(&encoder->plain, column->spelling * MODE_COUNT + column->mode);
        encode_varint(&encoder->plain, column->field);
        encode_varint(&encoder->plain, column->phase);
        encode_varint(&encoder->plain, column->tick);
        for (enum part part = 0; part < PART_COUNT; part++)
            encode_varint(&encoder->plain, column->parts[part].size);
    }
    end_frame(encoder, UNLIKE_FRAME_BYTES);
}

/* A field's tails stay in one frame, where values that come back can be matched. */
static void write_part(struct encoder *encoder, enum part part)
{
    uint32_t field = 0;
    ARRAY_EACH (each, encoder->sorted) {
        const struct bytes bytes = buffer_bytes(&(*each)->parts[part]);
        if (bytes.size == 0)
            continue;
        if ((*each)->field != field || (part != PART_TAILS && bytes.size >= LIKE_FRAME_BYTES))
            end_frame(encoder, UNLIKE_FRAME_BYTES);
        else if (part != PART_TAILS)
            end_frame(encoder, LIKE_FRAME_BYTES);
        buffer_append(&encoder->plain, bytes);
        field = (*each)->field;
    }
    end_frame(encoder, UNLIKE_FRAME_BYTES);
}

/* Each run of literal bytes is followed by the number of its hole's column, or by 0 at the end. */
static void write_pattern(const struct encoder *encoder, const struct pattern *pattern,
                          struct buffer *out)
{
    const struct tokens *tokens = &encoder->tokens;
    const struct token *first = piece_tokens(tokens, pattern->example);
    const uint8_t *literal = token_prefix(tokens, first).data;
    for (uint32_t i = pattern->first_hole; i < pattern->end_hole; i++) {
        const struct hole *hole = &encoder->patterns.holes.items[i];
        const struct bytes value = token_bytes(tokens, &first[hole->position]);
        section_write(out, bytes_between(literal, value.data));
        encode_varint(out, encoder->columns.columns.values[hole->column].number);
        literal = value.data + value.size;
    }
    const uint8_t *end = tokens->rows.data + first[pattern->example->token_count - 1].end;
    section_write(out, bytes_between(literal, end));
    encode_varint(out, 0);
}

static void move_section(struct encoder *encoder, struct buffer *section)
{
    section_write(&encoder->plain, buffer_bytes(section));
    buffer_free(section);
}

/* A lane numbers its patterns from 1 as it first uses them, and that first use is written as 0. */
static void write_lanes(struct encoder *encoder)
{
    const uint32_t lane_count = encoder->tokens.lane_count;
    struct lane *lanes = memory_zeroed(lane_count, sizeof *lanes);
    struct buffer order = {0};
    ARRAY_EACH (piece, encoder->tokens.pieces) {
        struct lane *lane = &lanes[piece->lane];
        struct pattern *pattern = &encoder->patterns.patterns.items[piece->pattern];
        encode_varint(&order, piece->lane);
        encode_varint(&lane->choices, pattern->number);
        if (pattern->number == 0) {
            pattern->number = ++lane->pattern_count;
            write_pattern(encoder, pattern, &lane->patterns);
        }
    }
    encode_varint(&encoder->plain, lane_count);
    for (uint32_t i = 0; i < lane_count; i++)
        move_section(encoder, &lanes[i].patterns);
    end_frame(encoder, UNLIKE_FRAME_BYTES);
    for (uint32_t i = 0; i < lane_count; i++)
        move_section(encoder, &lanes[i].choices);
    end_frame(encoder, UNLIKE_FRAME_BYTES);
    move_section(encoder, &order);
    free(lanes);
}

void columnar_encode(struct bytes rows, struct buffer *out)
{
    struct encoder encoder = {.tokens = tokens_find(rows), .out = out};
    encoder.patterns = patterns_find(&encoder.tokens);
    encoder.columns = columns_fill(&encoder.tokens, &encoder.patterns);
    describe_columns(&encoder);
    for (enum part part = 0; part < PART_COUNT; part++)
        write_part(&encoder, part);
    write_lanes(&encoder);
    end_frame(&encoder, 1);

    buffer_free(&encoder.plain);
    ARRAY_FREE(encoder.sorted);
    columns_free(&encoder.columns);
    patterns_free(&encoder.patterns);
    tokens_free(&encoder.tokens);
}
