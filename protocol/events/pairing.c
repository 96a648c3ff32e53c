#include "protocol/events/pairing.h"

#define MAX_DEPTH 512

struct entry *pairing_begin(struct pairing *pairing, const struct moment *moment,
                            const struct mark *mark)
{
    struct account *account = ledger_account(&pairing->ledger, mark->key, moment->time);
    const size_t most = mark->is_unnestable ? 1 : MAX_DEPTH;
    return account->depth < most ? ledger_add(&pairing->ledger, account, moment, mark) : NULL;
}

static const struct event *read_names(struct pairing *pairing, size_t slot,
                                      const struct record *record)
{
    const struct moment moment = moment_of(record);
    event_read_briefly(&pairing->events[slot], &moment,
                       pairing->intervals->get(pairing->intervals, record->interval),
                       pairing->directory);
    return &pairing->events[slot];
}

static bool ends(struct pairing *pairing, const struct moment *moment, const struct mark *mark,
                 const struct entry *entry)
{
    if (mark_surely_ends(mark, &entry->mark))
        return true;
    const struct event *end = read_names(pairing, 0, moment->record);
    const struct event *begin = read_names(pairing, 1, &entry->record);
    if (end->name.data && begin->name.data && !bytes_equal(end->name, begin->name))
        return false;
    if (end->categories.count > 0 && end->categories.count != begin->categories.count)
        return false;
    for (size_t i = 0; i < end->categories.count; i++)
        if (!bytes_equal(end->categories.items[i], begin->categories.items[i]))
            return false;
    return true;
}

const struct entry *pairing_end(struct pairing *pairing, const struct moment *moment,
                                const struct mark *mark)
{
    struct account *account = MAP_FIND(pairing->ledger.accounts, mark->key);
    pairing->ended = account;
    for (size_t i = account ? account->depth : 0; i-- > 0;) {
        struct entry *begin = &account->entries.items[i];
        if (!ends(pairing, moment, mark, begin))
            continue;
        buffer_swap(&pairing->closed.storage, &begin->storage);
        pairing->closed.record = begin->record;
        pairing->closed.mark = begin->mark;
        pairing->closed.arrival = begin->arrival;
        pairing->closed.is_wanted = begin->is_wanted;
        account_remove(account, i);
        pairing->closed_depth = i;
        /* Threads use their stacks again at once, and asynchronous slices mostly never. */
        if (account->depth == 0 && account->entries.count == 1) {
            ledger_close(&pairing->ledger, mark->key);
            pairing->ended = NULL;
        }
        return &pairing->closed;
    }
    return NULL;
}

void pairing_free(struct pairing *pairing)
{
    ledger_free(&pairing->ledger);
    buffer_free(&pairing->closed.storage);
    event_free(&pairing->events[0]);
    event_free(&pairing->events[1]);
}
