#include "protocol/events/ledger.h"

struct account *ledger_open(struct ledger *ledger, struct map_key key, int64_t time)
{
    struct account *account = MAP_AT(ledger->accounts, key);
    account->entries = ledger->spare.entries;
    account->first = time;
    ledger->spare = (struct account){0};
    return account;
}

void account_move_to_spares(struct account *account, size_t index)
{
    struct entry *entries = account->entries.items;
    const struct entry removed = entries[index];
    memmove(&entries[index], &entries[index + 1], (account->depth - index) * sizeof *entries);
    entries[account->depth] = removed;
}

struct entry *ledger_add(struct ledger *ledger, struct account *account,
                         const struct moment *moment, const struct mark *mark)
{
    /* A compact switch names only the next task, so the one before it is needed too. */
    const size_t values_kept = key_family(mark->key) == FAMILY_SWITCH ? 2 : 1;
    const size_t firsts_kept = ledger->keeps_first_states && key_family(mark->key) == FAMILY_STATE;
    if (mark->role == MARK_VALUE && account->depth == firsts_kept + values_kept)
        account_remove(account, firsts_kept);
    if (account->depth == account->entries.count)
        ARRAY_PUSH(account->entries, (struct entry){0});
    struct entry *entry = &account->entries.items[account->depth++];
    if (mark->is_extra) /* nearly all are replaced before ledger_list() makes their records */
        entry->record.time = moment->time;
    else
        moment_isolate(moment, &entry->record, &entry->storage);
    entry->mark = *mark;
    entry->arrival = ledger->arrivals++;
    entry->is_wanted = false;
    return entry;
}

static void account_free(struct account *account)
{
    ARRAY_EACH (entry, account->entries)
        buffer_free(&entry->storage);
    ARRAY_FREE(account->entries);
}

void ledger_close(struct ledger *ledger, struct map_key key)
{
    struct account *account = MAP_FIND(ledger->accounts, key);
    if (account) {
        account_free(&ledger->spare);
        ledger->spare = *account;
        MAP_REMOVE(ledger->accounts, key);
    }
}

/* A begin can hold an older value of a counter at the same time, so values go after the rest. */
static int compare_entries(const void *a, const void *b)
{
    const struct entry *x = *(struct entry *const *)a;
    const struct entry *y = *(struct entry *const *)b;
    if (x->record.time != y->record.time)
        return COMPARE(x->record.time, y->record.time);
    const int by_role = COMPARE(x->mark.role == MARK_VALUE, y->mark.role == MARK_VALUE);
    return by_role != 0 ? by_role : COMPARE(x->arrival, y->arrival);
}

struct entry_list ledger_list(struct ledger *ledger)
{
    struct entry_list list = {0};
    MAP_EACH (account, ledger->accounts) {
        for (size_t i = 0; i < account->depth; i++) {
            struct entry *entry = &account->entries.items[i];
            if (entry->mark.is_extra)
                entry->record = mark_event(&entry->mark, entry->record.time, &entry->storage);
            ARRAY_PUSH(list.entries, entry);
        }
    }
    ARRAY_SORT(list.entries, compare_entries);
    return list;
}

void ledger_free(struct ledger *ledger)
{
    MAP_EACH (account, ledger->accounts)
        account_free(account);
    account_free(&ledger->spare);
    MAP_FREE(ledger->accounts);
}
