#include "storage/codec/columns.h"

#include "protocol/base/limits.h"

#include <math.h>

/* The holes of a pattern with fewer uses share their fields' columns. */
#define OWN_COLUMN_USES 200
/* Roughly the most that zstd spends on a number that it has seen before. */
#define REPEAT_COST_BITS 7
#define SEEN_BITS 16
#define MAX_SLIP_NS 2
/* An alignment is worth a tick if it shortens so many values. */
#define LEAST_ALIGNED_VALUES 32

/* The counters of common phones, boards and virtual machines, slowest first. */
static const uint64_t counter_hz[] = {1000000,  10000000, 13000000, 19200000,
                                      24000000, 24576000, 25000000, 26000000};

struct filler {
    const struct tokens *tokens;
    struct patterns *patterns;
    struct columns filled;
    MAP(bool) fields;              /* by path */
    MAP(struct history) histories; /* by lane and field */
    uint64_t now;
    uint32_t seen[1 << SEEN_BITS]; /* hashes of recent differences */
};

static void assign_column(struct filler *filler, const struct pattern *pattern, struct hole *hole)
{
    const struct token *token = piece_tokens(filler->tokens, pattern->example) + hole->position;
    if (token->is_length)
        return;
    const bool *known = MAP_AT(filler->fields, KEY(0, token->path));
    const uint64_t field = (uint64_t)(known - filler->fields.values);

    const uintptr_t owner = pattern->uses >= OWN_COLUMN_USES ? (uintptr_t)hole : 0;
    const uint64_t kind = field << 32 | (uint64_t)token->phase << 8 | token->spelling;
    struct column *column = MAP_AT(filler->filled.columns, KEY(owner, kind));
    column->spelling = token->spelling;
    column->field = (uint32_t)field;
    column->phase = token->spelling == SPELL_TEXT ? 0 : phase_of(token->value);
    hole->column = (uint32_t)(column - filler->filled.columns.values);

    const struct history *history = MAP_AT(filler->histories, KEY(pattern->example->lane, field));
    hole->history = (uint32_t)(history - filler->histories.values);
}

static struct column *column_of(const struct filler *filler, const struct hole *hole)
{
    return &filler->filled.columns.values[hole->column];
}

static int64_t difference(const struct filler *filler, const struct hole *hole, enum mode mode,
                          uint64_t value)
{
    const uint64_t expected =
        predict(mode, hole->last, &filler->histories.values[hole->history], filler->now);
    return (int64_t)(column_of(filler, hole)->phase != 0
                         ? value / PHASE_COUNT - expected / PHASE_COUNT
                         : value - expected);
}

static uint64_t number_for(enum mode mode, int64_t signed_number)
{
    return mode == MODE_PLAIN ? (uint64_t)signed_number : zigzag_encode(signed_number);
}

typedef void value_visitor(struct filler *filler, const struct hole *hole,
                           const struct token *token);

/* Goes through the holes' values as the decoder will, keeping what it would know. */
static void visit_values(struct filler *filler, value_visitor *visit)
{
    filler->now = 0;
    ARRAY_EACH (hole, filler->patterns->holes)
        hole->last = 0;
    MAP_EACH (history, filler->histories)
        *history = (struct history){0};
    ARRAY_EACH (piece, filler->tokens->pieces) {
        const struct pattern *pattern = &filler->patterns->patterns.items[piece->pattern];
        for (uint32_t i = pattern->first_hole; i < pattern->end_hole; i++) {
            struct hole *hole = &filler->patterns->holes.items[i];
            const struct token *token = piece_tokens(filler->tokens, piece) + hole->position;
            if (token->is_length)
                continue;
            visit(filler, hole, token);
            hole->last = token->value;
            if (token->spelling != SPELL_TEXT)
                remember(token->spelling, token->value, &filler->histories.values[hole->history],
                         &filler->now);
        }
    }
}

static void check_phase(struct filler *filler, const struct hole *hole, const struct token *token)
{
    struct column *column = column_of(filler, hole);
    column->phase = column->phase == phase_of(token->value) ? column->phase : 0;
    column->value_count++;
}

static bool was_seen(struct filler *filler, uint64_t key)
{
    const uint64_t hash = key * 0x9e3779b97f4a7c15;
    uint32_t *slot = &filler->seen[hash >> (64 - SEEN_BITS)];
    const uint32_t before = *slot;
    *slot = (uint32_t)(hash >> SEEN_BITS);
    return *slot == before;
}

static void add_costs(struct filler *filler, const struct hole *hole, const struct token *token)
{
    struct column *column = column_of(filler, hole);
    for (enum mode mode = 0; column->spelling != SPELL_TEXT && mode < MODE_COUNT; mode++) {
        const uint64_t number = number_for(mode, difference(filler, hole, mode, token->value));
        const uint64_t bits = number == 0 ? 1 : (uint64_t)(65 - __builtin_clzll(number));
        const uint64_t context = (uint64_t)column->field * MODE_COUNT + mode;
        const bool repeats = bits > REPEAT_COST_BITS && was_seen(filler, number + (context << 40));
        column->cost_bits[mode] += repeats ? REPEAT_COST_BITS : bits;
    }
}

static void add_value(struct filler *filler, const struct hole *hole, const struct token *token)
{
    struct column *column = column_of(filler, hole);
    if (column->spelling == SPELL_TEXT)
        section_write(&column->parts[PART_TAILS], token_bytes(filler->tokens, token));
    else
        ARRAY_PUSH(column->differences, difference(filler, hole, column->mode, token->value));
}

/* Returns the nearest count of ticks. Any count would be correct, since the slip makes up for it.
 */
static int64_t count_ticks(int64_t ns, uint64_t tick, int64_t *slip)
{
    const int64_t count = llround(ldexp((double)ns, TICK_SHIFT) / (double)tick);
    *slip = wrapping_sub(ns, (int64_t)ticks_to_ns(count, tick));
    return count;
}

/* Sizes and addresses often come in whole pages or words. */
static uint64_t find_alignment(const struct column *column)
{
    uint64_t bits = 0;
    size_t gains = 0;
    ARRAY_EACH (difference, column->differences) {
        bits |= (uint64_t)*difference;
        gains += *difference < INT8_MIN || *difference > INT8_MAX;
    }
    const uint64_t alignment = bits & -bits;
    return alignment > 1 && gains >= LEAST_ALIGNED_VALUES ? alignment << TICK_SHIFT : 0;
}

/* Three fifths of the differences must be whole ticks. Most columns soon have too many misses. */
static bool counts_ticks(const struct column *column, uint64_t tick)
{
    const size_t count = column->differences.count;
    const size_t least_hits = 5 + count * 3 / 5;
    size_t misses = 0;
    for (size_t i = 0; i < count && misses + least_hits <= count; i++) {
        const int64_t ns = column->differences.items[i];
        int64_t slip = 0;
        misses += ns == 0 || count_ticks(ns, tick, &slip) == 0 || slip < -MAX_SLIP_NS ||
                  slip > MAX_SLIP_NS;
    }
    return misses + least_hits <= count;
}

static uint64_t find_tick(const struct column *column)
{
    for (size_t i = 0; column->phase == 0 && i < COUNT_OF(counter_hz); i++) {
        const uint64_t tick = ((uint64_t)NS_PER_S << TICK_SHIFT) / counter_hz[i];
        if (counts_ticks(column, tick))
            return tick;
    }
    return find_alignment(column);
}

static void write_differences(struct column *column)
{
    column->tick = find_tick(column);
    ARRAY_EACH (each, column->differences) {
        int64_t count = *each;
        if (column->tick != 0) {
            int64_t slip = 0;
            count = count_ticks(*each, column->tick, &slip);
            encode_varint(&column->parts[PART_SLIPS], zigzag_encode(slip));
        }
        number_write(&column->parts[PART_HEADS], &column->parts[PART_TAILS],
                     number_for(column->mode, count));
    }
    ARRAY_FREE(column->differences);
}

struct columns columns_fill(const struct tokens *tokens, struct patterns *patterns)
{
    struct filler *filler = NEW(struct filler);
    filler->tokens = tokens;
    filler->patterns = patterns;
    ARRAY_EACH (pattern, patterns->patterns)
        for (uint32_t i = pattern->first_hole; i < pattern->end_hole; i++)
            assign_column(filler, pattern, &patterns->holes.items[i]);
    visit_values(filler, check_phase);
    visit_values(filler, add_costs);
    MAP_EACH (column, filler->filled.columns)
        for (enum mode mode = 0; mode < MODE_COUNT; mode++)
            if (column->cost_bits[mode] < column->cost_bits[column->mode])
                column->mode = mode;
    visit_values(filler, add_value);
    MAP_EACH (column, filler->filled.columns)
        write_differences(column);

    const struct columns filled = filler->filled;
    MAP_FREE(filler->fields);
    MAP_FREE(filler->histories);
    free(filler);
    return filled;
}

void columns_free(struct columns *columns)
{
    MAP_EACH (column, columns->columns)
        for (enum part part = 0; part < PART_COUNT; part++)
            buffer_free(&column->parts[part]);
    MAP_FREE(columns->columns);
}
