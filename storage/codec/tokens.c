/* This needs no schema: bytes that parse as a message are taken for one. A wrong guess costs
 * space and nothing else, since every token spells exactly the bytes that it came from. */
#include "storage/codec/tokens.h"

#include "protocol/base/map.h"
#include "protocol/wire/perfetto.h"
#include "storage/block/rows.h"

#include <xxhash.h>

/* A phase is common in a lane if it has so many uses, and one more for so many of the lane's. */
#define PHASE_USES 8
#define PHASE_SHARE 128

/* The first step of a path is a part of the row. */
enum {
    STEP_TIME,
    STEP_INTERVAL,
    STEP_SPAN,
    STEP_MACHINE = STEP_SPAN + 2,
    STEP_NOTES,
    STEP_BODY /* plus the record's kind */
};

struct path {
    uint32_t number;
    bool is_opaque; /* it has held something that is no message */
};

struct finder {
    struct tokens found;
    MAP(struct path) paths; /* by parent and step */
    MAP(uint32_t) lanes;    /* by interval */
    size_t list_bytes;
    uint32_t lane;
    uint64_t now;
    bool starts_piece; /* the next token does */
};

static uint32_t path_to(struct finder *finder, uint32_t parent, uint64_t step)
{
    struct path *path = MAP_AT(finder->paths, KEY(parent, step));
    path->number = (uint32_t)(path - finder->paths.values) + 1;
    return path->number;
}

static void add_token(struct finder *finder, uint32_t path, enum spelling spelling,
                      struct bytes bytes, uint64_t value)
{
    struct tokens *found = &finder->found;
    if (finder->starts_piece)
        ARRAY_PUSH(found->pieces, (struct piece){.first_token = (uint32_t)found->tokens.count,
                                                 .lane = finder->lane});
    finder->starts_piece = false;
    ARRAY_LAST(found->pieces).token_count++;
    const uint32_t start = (uint32_t)(bytes.data - found->rows.data);
    ARRAY_PUSH(found->tokens, (struct token){value, start, start + (uint32_t)bytes.size, path,
                                             .spelling = (uint8_t)spelling});
}

static void add_text(struct finder *finder, uint32_t path, struct bytes text)
{
    if (text.size > 0)
        add_token(finder, path, SPELL_TEXT, text, XXH3_64bits(text.data, text.size));
}

/* Takes a varint that is known to be whole from the front of `input`. */
static uint64_t add_varint(struct finder *finder, uint32_t path, struct bytes *input, bool is_time)
{
    const uint8_t *start = input->data;
    uint64_t value = 0;
    scan_varint(input, &value);
    const struct bytes bytes = bytes_between(start, input->data);
    uint8_t shortest[VARINT_MAX_BYTES];
    if (!bytes_equal(bytes, bytes_between(shortest, encode_varint_at(shortest, value)))) {
        if (bytes.size == PADDED_BYTES)
            add_token(finder, path, SPELL_PADDED, bytes, value);
        else
            add_text(finder, path, bytes);
    } else if (is_time) {
        finder->now += (uint64_t)zigzag_decode(value);
        add_token(finder, path, SPELL_TIME, bytes, finder->now);
    } else {
        add_token(finder, path, SPELL_VARINT, bytes, value);
    }
    return value;
}

static bool is_printable(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((bytes.data[i] < ' ' || bytes.data[i] > '~') && bytes.data[i] != '\n')
            return false;
    return true;
}

static void add_sized(struct finder *finder, uint32_t path, struct bytes *input, size_t depth,
                      bool is_list);

/* In a list, each nested message is a piece of its own. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_OPEN_LENGTHS deep */
static void add_fields(struct finder *finder, uint32_t parent, struct bytes message, size_t depth,
                       bool is_list)
{
    for (struct field field; scan_field(&message, &field);) {
        uint64_t tag = 0;
        struct bytes value = field.whole;
        scan_varint(&value, &tag);
        const uint32_t path = path_to(finder, parent, tag);
        if (field.type == WIRE_VARINT) {
            add_varint(finder, path, &value, false);
        } else if (field.type == WIRE_BYTES) {
            finder->starts_piece |= is_list;
            const bool is_bundle = depth == 0 && (field.number == PACKET_FTRACE_EVENTS ||
                                                  field.number == PACKET_ANDROID_LOG);
            add_sized(finder, path, &value, depth + 1, is_bundle);
        } else {
            add_token(finder, path, field.type == WIRE_FIXED64 ? SPELL_FIXED64 : SPELL_FIXED32,
                      value, field.value);
        }
    }
    finder->starts_piece |= is_list;
}

static bool is_message(struct finder *finder, uint32_t path, struct bytes bytes, size_t depth)
{
    bool *is_opaque = &finder->paths.values[path - 1].is_opaque;
    if (*is_opaque || is_printable(bytes))
        return false;
    if (depth + 1 < MAX_OPEN_LENGTHS && scan_is_well_formed(bytes))
        return true;
    *is_opaque = depth > 0;
    return false;
}

/* Takes a length and as many bytes from the front of `input`. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_OPEN_LENGTHS deep */
static void add_sized(struct finder *finder, uint32_t path, struct bytes *input, size_t depth,
                      bool is_list)
{
    struct tokens *found = &finder->found;
    const size_t index = found->tokens.count;
    const uint64_t size = add_varint(finder, path_to(finder, path, 0), input, false);
    const struct bytes bytes = bytes_take(input, size);
    if (is_message(finder, path, bytes, depth))
        add_fields(finder, path, bytes, depth, is_list || size > finder->list_bytes);
    else
        add_text(finder, path, bytes);
    struct token *length = &found->tokens.items[index];
    length->is_length =
        length->spelling != SPELL_TEXT && ARRAY_LAST(found->pieces).first_token <= index;
}

static void add_row(struct finder *finder, struct bytes row, uint32_t interval)
{
    const uint32_t *lane = MAP_AT(finder->lanes, KEY(0, interval));
    finder->lane = (uint32_t)(lane - finder->lanes.values);
    finder->starts_piece = true;
    const uint8_t flags = *bytes_take(&row, 1).data;
    add_varint(finder, path_to(finder, 0, STEP_TIME), &row, true);
    add_varint(finder, path_to(finder, 0, STEP_INTERVAL), &row, false);
    for (uint32_t i = 0; flags & ROW_HAS_SPAN && i < 2; i++)
        add_varint(finder, path_to(finder, 0, STEP_SPAN + i), &row, false);
    if (flags & ROW_HAS_MACHINE)
        add_varint(finder, path_to(finder, 0, STEP_MACHINE), &row, false);
    if (flags & ROW_HAS_NOTES)
        add_sized(finder, path_to(finder, 0, STEP_NOTES), &row, 1, false);
    const uint32_t kind = flags & ROW_KIND_MASK;
    add_sized(finder, path_to(finder, 0, STEP_BODY + kind), &row, 0, kind == RECORD_INTERNED);
}

/* Each thread's clock has a phase of its own, and times that its events state may have another. */
static void find_phases(struct tokens *found)
{
    MAP(uint32_t) counts = {0}; /* by lane and phase, and the lane's total under phase 0 */
    ARRAY_EACH (piece, found->pieces) {
        struct token *token = &found->tokens.items[piece->first_token];
        if (token->spelling == SPELL_TIME) {
            token->phase = phase_of(token->value);
            ++*MAP_AT(counts, KEY(piece->lane, token->phase));
            ++*MAP_AT(counts, KEY(piece->lane, 0));
        }
    }
    ARRAY_EACH (piece, found->pieces) {
        struct token *token = &found->tokens.items[piece->first_token];
        const uint32_t count = *MAP_AT(counts, KEY(piece->lane, token->phase));
        if (count < PHASE_USES + *MAP_AT(counts, KEY(piece->lane, 0)) / PHASE_SHARE)
            token->phase = 0;
    }
    MAP_FREE(counts);
}

struct tokens tokens_find(struct bytes rows, size_t list_bytes)
{
    struct finder finder = {.found.rows = rows, .list_bytes = list_bytes, .starts_piece = true};
    struct bytes after = rows;
    for (struct record record = {0}; row_read(&after, &record); rows = after)
        add_row(&finder, bytes_between(rows.data, after.data), record.interval);
    add_text(&finder, 0, rows);
    find_phases(&finder.found);
    finder.found.lane_count = (uint32_t)MAX(MAP_COUNT(finder.lanes), 1);
    MAP_FREE(finder.paths);
    MAP_FREE(finder.lanes);
    return finder.found;
}

void tokens_free(struct tokens *tokens)
{
    ARRAY_FREE(tokens->tokens);
    ARRAY_FREE(tokens->pieces);
}
