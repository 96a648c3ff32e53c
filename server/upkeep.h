/* The commands that work on the data directory of a stopped server. */
#pragma once

#include "server/settings.h"

/* Both print each fault, and fail if any remains. */
bool upkeep_check(const struct settings *settings, struct error *error);
bool upkeep_repair(const struct settings *settings, struct error *error);
bool upkeep_compact(const struct settings *settings, struct error *error);
