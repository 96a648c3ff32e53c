/* One download's or search's part of the memory that all reads share. */
#pragma once

#include "protocol/base/limit_hits.h"
#include "storage/write/core.h"

/* What a read is taken to need before it shows otherwise. */
#define STARTING_MEMORY_BYTES (2 * MIB)

struct allowance {
    struct store *store;
    size_t memory; /* as last added to the store's total */
};

/* What one read may take only to be quicker. It is well below what makes a read a large one. */
#define SPEED_SHARE(store) (READ_SHARE(store) / 32)

static inline void allowance_set(struct allowance *allowance, size_t memory)
{
    allowance->store->read_bytes += memory - allowance->memory;
    allowance->memory = memory;
}

static inline bool allowance_open(struct allowance *allowance, struct store *store,
                                  struct error *error)
{
    if (store->read_bytes > 0 && store->read_bytes + STARTING_MEMORY_BYTES > READ_SHARE(store))
        return FAIL_AT(LIMIT_MEMORY_BUDGET, error, ERROR_UNAVAILABLE,
                       "memory_budget: other downloads are using all the memory for reads");
    *allowance = (struct allowance){.store = store};
    allowance_set(allowance, STARTING_MEMORY_BYTES);
    return true;
}

/* Call after each turn. Only a large read is made to fail; `what` is "download" or "search". */
static inline bool allowance_use(struct allowance *allowance, size_t memory, const char *what,
                                 struct error *error)
{
    const struct store *store = allowance->store;
    allowance_set(allowance, MAX(memory, STARTING_MEMORY_BYTES));
    return store->read_bytes <= store->options.memory_bytes || memory <= READ_SHARE(store) / 8 ||
           FAIL_AT(LIMIT_MEMORY_BUDGET, error, ERROR_UNAVAILABLE,
                   "memory_budget: this %s needs more memory than the server has free", what);
}

static inline void allowance_close(struct allowance *allowance)
{
    allowance_set(allowance, 0);
}
