/* Verifying and repairing a data directory that no store has open. */
#pragma once

#include "storage/store.h"

struct check_totals {
    uint64_t packs;
    uint64_t traces;
    uint64_t pages;
};

/* Verifies every manifest, every block header and page that a trace uses, and the catalog. Each
 * fault goes to the host's report(). It fails only if it could not look. */
bool store_check(const struct store_options *options, struct check_totals *totals,
                 struct error *error);
/* Replaces each pack whose manifest is damaged, if the catalog remembers what was in it, and then
 * makes the catalog again from the packs. */
bool store_repair(const struct store_options *options, struct error *error);
