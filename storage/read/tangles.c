#include "storage/read/tangles.h"

#include <xxhash.h>

struct tangle {
    struct entry end; /* of the parent */
    size_t depth;     /* of the first child */
    struct map_key row;
};

/* The entries that only a replay needs sit beside the track's own, under a key that pairs nothing.
 */
static struct map_key replay_key(struct map_key key)
{
    return KEY(key.high | FAMILY_REPLAY, key.low);
}

static void keep_for_replay(struct ledger *ledger, const struct moment *moment,
                            const struct mark *mark, const uint64_t *arrival)
{
    const struct mark kept = {.role = MARK_BEGIN, .key = replay_key(mark->key)};
    struct entry *entry =
        ledger_add(ledger, ledger_account(ledger, kept.key, moment->time), moment, &kept);
    if (arrival)
        entry->arrival = *arrival;
}

static struct map_key row_of(struct tangles *tangles, struct pairing *pairing, struct map_key key,
                             const struct record *begin)
{
    const struct moment moment = moment_of(begin);
    const struct event *event = &tangles->event;
    event_read_briefly(&tangles->event, &moment,
                       pairing->intervals->get(pairing->intervals, begin->interval),
                       pairing->directory);
    const struct bytes name = track_names_first(tangles->names, key);
    uint64_t hash = XXH3_64bits(name.data, name.size);
    ARRAY_EACH (category, event->categories)
        hash = XXH3_64bits_withSeed(category->data, category->size, hash);
    return KEY(begin->machine, hash);
}

static void forget(struct tangles *tangles, struct pairing *pairing, struct map_key key)
{
    if (MAP_COUNT(tangles->unmatched) == 0)
        return;
    MAP_REMOVE(tangles->unmatched, key);
    ledger_close(&pairing->ledger, replay_key(key));
}

bool tangles_note_end(struct tangles *tangles, struct pairing *pairing, const struct moment *moment,
                      const struct mark *mark, const struct entry *begin, bool keeps)
{
    const struct account *account = pairing->ended;
    const size_t depth = account ? account->depth : 0;
    if (depth == 0)
        forget(tangles, pairing, mark->key);
    if (depth == 0 || (begin && pairing->closed_depth == depth))
        return false;
    const bool is_wanted = account->entries.items[depth - 1].is_wanted;
    const size_t unmatched = *MAP_AT(tangles->unmatched, mark->key) += !begin;
    if (begin) {
        struct tangle *tangle = MAP_AT(tangles->torn, mark->key);
        record_copy(&tangle->end.record, moment->record, &tangle->end.storage);
        tangle->depth = pairing->closed_depth;
        if (key_family(mark->key) == FAMILY_ASYNC && tangle->depth == 0 && unmatched >= depth) {
            tangle->row = row_of(tangles, pairing, mark->key, &begin->record);
            *MAP_AT(tangles->by_row, tangle->row) = mark->key;
        }
    }
    if (keeps && begin) {
        const struct moment began = moment_of(&begin->record);
        keep_for_replay(&pairing->ledger, &began, mark, &begin->arrival);
    }
    if (keeps)
        keep_for_replay(&pairing->ledger, moment, mark, NULL);
    return is_wanted;
}

static const struct map_key *key_to_cut(struct tangles *tangles, struct pairing *pairing,
                                        const struct moment *moment, const struct mark *mark)
{
    if (MAP_FIND(tangles->torn, mark->key))
        return &mark->key;
    const bool takes_row = mark->role == MARK_BEGIN && key_family(mark->key) == FAMILY_ASYNC &&
                           MAP_COUNT(tangles->by_row) > 0;
    return takes_row
               ? MAP_FIND(tangles->by_row, row_of(tangles, pairing, mark->key, moment->record))
               : NULL;
}

size_t tangles_cut(struct tangles *tangles, struct pairing *pairing, const struct moment *moment,
                   const struct mark *mark, struct output *output, struct record *stand_in)
{
    const struct map_key *found = key_to_cut(tangles, pairing, moment, mark);
    const struct map_key key = found ? *found : mark->key;
    struct tangle *tangle = found ? MAP_FIND(tangles->torn, key) : NULL;
    if (!tangle || moment->time <= tangle->end.record.time)
        return 0;
    size_t wanted = 0;
    struct account *account = MAP_FIND(pairing->ledger.accounts, key);
    for (; account && account->depth > tangle->depth; account_remove(account, account->depth - 1)) {
        const struct entry *child = &account->entries.items[account->depth - 1];
        wanted += child->is_wanted;
        if (child->is_wanted && output->write_pair)
            output->write_pair(output, &child->record, NULL, tangle->end.record.time);
    }
    forget(tangles, pairing, key);
    buffer_free(&tangles->last_end.storage);
    tangles->last_end = tangle->end;
    *stand_in = tangle->end.record;
    stand_in->time = stand_in->first = stand_in->last = moment->time;
    MAP_REMOVE(tangles->by_row, tangle->row);
    MAP_REMOVE(tangles->torn, key);
    return wanted;
}

void tangles_free(struct tangles *tangles)
{
    MAP_EACH (tangle, tangles->torn)
        buffer_free(&tangle->end.storage);
    MAP_FREE(tangles->torn);
    MAP_FREE(tangles->by_row);
    MAP_FREE(tangles->unmatched);
    event_free(&tangles->event);
    buffer_free(&tangles->last_end.storage);
}
