/* Runs the encoder's steps, and lays out what they found. */
#include "storage/codec/columnar.h"
#include "storage/codec/columns.h"

/* A cut lets zstd change its entropy tables, which pays if enough bytes have come since the last.
 * That takes few between the parts of a page, more between fields, and most within a field. */
#define PART_CUT_BYTES 200
#define FIELD_CUT_BYTES 2000
#define COLUMN_CUT_BYTES (16 * KIB)

static const struct style {
    size_t list_bytes;
    enum grouping grouping;
    bool cuts_columns; /* not if they repeat so much that few of their bytes need the tables */
} styles[STYLE_COUNT] = {
    [STYLE_EVENTS] = {4 * KIB, BY_VALUES, true},
    [STYLE_TABLES] = {256, BY_STRUCTURE, false},
    [STYLE_SNAPSHOTS] = {SIZE_MAX, BY_STRUCTURE, false},
};

struct encoder {
    const struct style *style;
    struct tokens tokens;
    struct patterns patterns;
    struct columns columns;
    ARRAY(struct column *) sorted;
    struct draft *draft;
    struct buffer *out; /* its contents */
};

struct lane {
    struct buffer patterns;
    struct buffer choices;
    uint32_t pattern_count;
};

/* By field and then by mean cost, so that columns with like values share tables. */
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
    encode_varint(encoder->out, encoder->sorted.count);
    ARRAY_EACH (each, encoder->sorted) {
        struct column *column = *each;
        column->number = (uint32_t)(each - encoder->sorted.items);
        encode_varint(encoder->out, column->spelling * MODE_COUNT + column->mode);
        encode_varint(encoder->out, column->field);
        encode_varint(encoder->out, column->phase);
        encode_varint(encoder->out, column->tick);
        for (enum part part = 0; part < PART_COUNT; part++)
            encode_varint(encoder->out, column->parts[part].size);
    }
    draft_cut(encoder->draft, PART_CUT_BYTES);
}

/* A field's tails are too much alike to gain from a cut. */
static void write_part(struct encoder *encoder, enum part part)
{
    uint32_t field = 0;
    ARRAY_EACH (each, encoder->sorted) {
        const struct bytes bytes = buffer_bytes(&(*each)->parts[part]);
        if (bytes.size == 0)
            continue;
        const bool is_new_field = (*each)->field != field;
        const bool is_unlike = is_new_field || bytes.size >= COLUMN_CUT_BYTES;
        if (encoder->style->cuts_columns && (is_new_field || part != PART_TAILS))
            draft_cut(encoder->draft, is_unlike ? FIELD_CUT_BYTES : COLUMN_CUT_BYTES);
        buffer_append(encoder->out, bytes);
        field = (*each)->field;
    }
    draft_cut(encoder->draft, PART_CUT_BYTES);
}

/* A pattern that is being written from its example. */
struct outline {
    const uint8_t *literal;                /* the first byte that is not written yet */
    const uint8_t *ends[MAX_OPEN_LENGTHS]; /* of what the open lengths measure */
    size_t depth;
    struct buffer *out;
};

/* Writes the literal bytes up to `end`, closing the lengths that end there or before. */
static void write_step(struct outline *outline, const uint8_t *end, uint64_t action)
{
    while (outline->depth > 0 && outline->ends[outline->depth - 1] <= end) {
        const uint8_t *close = outline->ends[--outline->depth];
        section_write(outline->out, bytes_between(outline->literal, close));
        encode_varint(outline->out, ACTION_CLOSE);
        outline->literal = close;
    }
    section_write(outline->out, bytes_between(outline->literal, end));
    encode_varint(outline->out, action);
}

static void write_pattern(const struct encoder *encoder, const struct pattern *pattern,
                          struct buffer *out)
{
    const struct tokens *tokens = &encoder->tokens;
    const struct token *first = piece_tokens(tokens, pattern->example);
    struct outline outline = {.literal = token_prefix(tokens, first).data, .out = out};
    for (uint32_t i = pattern->first_hole; i < pattern->end_hole; i++) {
        const struct hole *hole = &encoder->patterns.holes.items[i];
        const struct token *token = &first[hole->position];
        write_step(&outline, tokens->rows.data + token->start,
                   !token->is_length
                       ? ACTION_FILL + encoder->columns.columns.values[hole->column].number
                   : token->spelling == SPELL_PADDED ? ACTION_OPEN_PADDED
                                                     : ACTION_OPEN);
        outline.literal = tokens->rows.data + token->end;
        if (token->is_length)
            outline.ends[outline.depth++] = outline.literal + token->value;
    }
    write_step(&outline, tokens->rows.data + first[pattern->example->token_count - 1].end,
               ACTION_END);
}

static void move_section(struct encoder *encoder, struct buffer *section)
{
    section_write(encoder->out, buffer_bytes(section));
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
    encode_varint(encoder->out, lane_count);
    for (uint32_t i = 0; i < lane_count; i++)
        move_section(encoder, &lanes[i].patterns);
    draft_cut(encoder->draft, PART_CUT_BYTES);
    for (uint32_t i = 0; i < lane_count; i++)
        move_section(encoder, &lanes[i].choices);
    draft_cut(encoder->draft, PART_CUT_BYTES);
    move_section(encoder, &order);
    free(lanes);
}

struct draft columnar_draft(struct bytes rows, enum columnar_style style)
{
    struct draft draft = {0};
    struct encoder encoder = {.style = &styles[style], .draft = &draft, .out = &draft.contents};
    encoder.tokens = tokens_find(rows, encoder.style->list_bytes);
    encoder.patterns = patterns_find(&encoder.tokens, encoder.style->grouping);
    encoder.columns = columns_fill(&encoder.tokens, &encoder.patterns);
    describe_columns(&encoder);
    for (enum part part = 0; part < PART_COUNT; part++)
        write_part(&encoder, part);
    write_lanes(&encoder);

    ARRAY_FREE(encoder.sorted);
    columns_free(&encoder.columns);
    patterns_free(&encoder.patterns);
    tokens_free(&encoder.tokens);
    return draft;
}

void columnar_write(const struct draft *draft, int level, struct buffer *out)
{
    struct buffer frame = {0};
    draft_compress(draft, level, &frame);
    section_write(out, buffer_bytes(&frame));
    buffer_free(&frame);
}
