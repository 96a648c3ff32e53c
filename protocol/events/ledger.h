/* What is in force at some time: the slices that are open, and the last of each value. Block
 * summaries and windows are both made of it. A zeroed ledger is empty. */
#pragma once

#include "protocol/events/marks.h"

struct entry {
    struct record record; /* in `storage` */
    struct buffer storage;
    struct mark mark;
    uint64_t arrival;
    bool is_wanted; /* the owner's own */
};

/* One key's entries, oldest first. Those past `depth` only keep their storage for reuse. */
struct account {
    ARRAY(struct entry) entries;
    size_t depth;
    int64_t first; /* the times of its first and last marks */
    int64_t last;
    bool has_dropped; /* an entry was removed or replaced */
};

struct ledger {
    MAP(struct account) accounts;
    struct account spare; /* the memory of the last one closed, for the next one opened */
    uint64_t arrivals;
    bool keeps_first_states; /* which end the states that came before the ledger began */
};

struct entry_list {
    ARRAY(struct entry *) entries;
};

/* The slow halves of the two inline functions below. */
struct account *ledger_open(struct ledger *ledger, struct map_key key, int64_t time);
void account_move_to_spares(struct account *account, size_t index);

/* The account of a mark at `time`. It lasts until the next call, or a ledger_close(). */
ALWAYS_INLINE struct account *ledger_account(struct ledger *ledger, struct map_key key,
                                             int64_t time)
{
    struct account *account = MAP_FIND(ledger->accounts, key);
    if (!account)
        account = ledger_open(ledger, key, time);
    account->last = time;
    return account;
}

static inline void account_remove(struct account *account, size_t index)
{
    account->has_dropped = true;
    if (index < --account->depth)
        account_move_to_spares(account, index);
}

/* Adds an entry on top. A value replaces those that it makes unnecessary. */
struct entry *ledger_add(struct ledger *ledger, struct account *account,
                         const struct moment *moment, const struct mark *mark);
/* The same, quickly, for an extra counter whose last value was one too. Else returns false. */
static inline bool ledger_replace_extra(struct ledger *ledger, struct account *account,
                                        const struct moment *moment, const struct mark *mark)
{
    struct entry *last = account->entries.items;
    if (account->depth != 1 || !last->mark.is_extra)
        return false;
    last->record.time = moment->time;
    last->mark.value = mark->value;
    last->arrival = ledger->arrivals++;
    account->has_dropped = true;
    return true;
}
/* Forgets an account. */
void ledger_close(struct ledger *ledger, struct map_key key);
/* Every entry, in order of time. They last until the ledger changes. */
struct entry_list ledger_list(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

/* Whether the end surely matches the begin: what it gives of name and category is spelled alike. */
static inline bool mark_surely_ends(const struct mark *end, const struct mark *begin)
{
    return (end->name == 0 || end->name == begin->name) &&
           (end->category == 0 || end->category == begin->category);
}
