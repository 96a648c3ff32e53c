/* Pieces of one lane with the same structure begin as one group. Then, token by token, the pieces
 * that share a common value leave for a group of their own, where that value is literal. So a name
 * and all that follows from it, or a pid and its task's name and priority, cost one number. */
#include "storage/codec/patterns.h"

#include "protocol/base/map.h"

#include <xxhash.h>

/* A value that so many pieces of a group share is worth a pattern. */
#define COMMON_USES 12
/* A group is divided only if so many of its pieces, in percent, have a common value. */
#define COMMON_PERCENT 40

struct member {
    uint64_t key; /* what its group is being divided by */
    uint32_t piece;
    uint32_t lane;
};

/* A run of members that agree on their literals before `position`. */
struct group {
    struct member *members;
    uint32_t count;
    uint32_t position;
};

struct grouper {
    struct tokens *tokens;
    enum grouping grouping;
    struct patterns found;
    ARRAY(struct group) pending;
    MAP(uint32_t) uses; /* by value */
};

static const struct token *token_of(const struct tokens *tokens, const struct member *member,
                                    uint32_t position)
{
    return piece_tokens(tokens, &tokens->pieces.items[member->piece]) + position;
}

static uint64_t hash_structure(const struct tokens *tokens, const struct piece *piece)
{
    uint64_t hash = 0;
    const struct token *first = piece_tokens(tokens, piece);
    for (const struct token *token = first; token < first + piece->token_count; token++) {
        const struct bytes prefix = token_prefix(tokens, token);
        const uint64_t kind = (uint64_t)token->path << 32 | (uint64_t)token->phase << 16 |
                              (uint64_t)token->is_length << 8 | token->spelling;
        hash = XXH3_64bits_withSeed(prefix.data, prefix.size, (hash + kind) * 0x9e3779b97f4a7c15);
    }
    return hash;
}

static int compare_members(const void *a, const void *b)
{
    const struct member *x = a;
    const struct member *y = b;
    return x->lane != y->lane ? COMPARE(x->lane, y->lane) : COMPARE(x->key, y->key);
}

/* Queues each run of equal keys, so that the first is taken first. */
static void divide(struct grouper *grouper, struct group group)
{
    qsort(group.members, group.count, sizeof *group.members, compare_members);
    for (uint32_t end = group.count, start = end; start-- > 0;) {
        if (start == 0 || compare_members(&group.members[start - 1], &group.members[start]) != 0) {
            ARRAY_PUSH(grouper->pending,
                       (struct group){group.members + start, end - start, group.position});
            end = start;
        }
    }
}

static bool is_constant(const struct tokens *tokens, struct group group, uint32_t position)
{
    const uint64_t value = token_of(tokens, group.members, position)->value;
    for (uint32_t i = 1; i < group.count; i++)
        if (token_of(tokens, &group.members[i], position)->value != value)
            return false;
    return true;
}

/* Keys the members by their value at the group's position, or 0 if that is rare. Returns whether
 * enough are common. */
static bool key_by_value(struct grouper *grouper, struct group group)
{
    MAP_FREE(grouper->uses);
    for (struct member *member = group.members; member < group.members + group.count; member++) {
        const uint64_t value = token_of(grouper->tokens, member, group.position)->value;
        uint32_t *uses = MAP_AT(grouper->uses, KEY(0, value));
        ++*uses;
        member->key = (uint64_t)(uses - grouper->uses.values);
    }
    uint32_t common = 0;
    for (struct member *member = group.members; member < group.members + group.count; member++) {
        member->key = grouper->uses.values[member->key] >= COMMON_USES ? member->key + 1 : 0;
        common += member->key != 0;
    }
    return (uint64_t)common * 100 >= (uint64_t)group.count * COMMON_PERCENT;
}

/* Times are never literal, since they set the decoder's clock. */
static bool is_hole(const struct grouper *grouper, struct group group, uint32_t position)
{
    const struct token *token = token_of(grouper->tokens, group.members, position);
    return token->spelling == SPELL_TIME ||
           (token->is_length && grouper->grouping == BY_STRUCTURE) ||
           !is_constant(grouper->tokens, group, position);
}

static void add_pattern(struct grouper *grouper, struct group group)
{
    struct tokens *tokens = grouper->tokens;
    struct patterns *found = &grouper->found;
    struct pattern pattern = {.example = &tokens->pieces.items[group.members->piece],
                              .uses = group.count,
                              .first_hole = (uint32_t)found->holes.count};
    for (uint32_t position = 0; position < pattern.example->token_count; position++)
        if (is_hole(grouper, group, position))
            ARRAY_PUSH(found->holes, (struct hole){.position = position});
    pattern.end_hole = (uint32_t)found->holes.count;
    for (uint32_t i = 0; i < group.count; i++)
        tokens->pieces.items[group.members[i].piece].pattern = (uint32_t)found->patterns.count;
    ARRAY_PUSH(found->patterns, pattern);
}

/* Divides the group at the next token that has common values, or else makes it a pattern. */
static void refine(struct grouper *grouper, struct group group)
{
    const struct tokens *tokens = grouper->tokens;
    const uint32_t token_count = tokens->pieces.items[group.members->piece].token_count;
    for (; group.count > COMMON_USES && group.position < token_count; group.position++) {
        const struct token *token = token_of(tokens, group.members, group.position);
        if (token->spelling != SPELL_TIME && !token->is_length &&
            !is_constant(tokens, group, group.position) && key_by_value(grouper, group)) {
            group.position++;
            divide(grouper, group);
            return;
        }
    }
    add_pattern(grouper, group);
}

struct patterns patterns_find(struct tokens *tokens, enum grouping grouping)
{
    struct grouper grouper = {.tokens = tokens, .grouping = grouping};
    const uint32_t count = (uint32_t)tokens->pieces.count;
    struct member *members = memory_zeroed(count, sizeof *members);
    for (uint32_t i = 0; i < count; i++) {
        const struct piece *piece = &tokens->pieces.items[i];
        members[i] = (struct member){hash_structure(tokens, piece), i, piece->lane};
    }
    divide(&grouper, (struct group){members, count, 0});
    while (grouper.pending.count > 0) {
        const struct group group = grouper.pending.items[--grouper.pending.count];
        if (grouping == BY_VALUES)
            refine(&grouper, group);
        else
            add_pattern(&grouper, group);
    }
    free(members);
    ARRAY_FREE(grouper.pending);
    MAP_FREE(grouper.uses);
    return grouper.found;
}

void patterns_free(struct patterns *patterns)
{
    ARRAY_FREE(patterns->patterns);
    ARRAY_FREE(patterns->holes);
}
