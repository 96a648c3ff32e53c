/* Checking and changing a trace's source and labels. */
#pragma once

#include "protocol/base/error.h"
#include "storage/selection.h"

bool source_check(const char *source, struct error *error);
/* Sets each label, or removes it if its value is NULL. After a failure some may have been set. */
bool labels_change(TraceSettings *settings, const struct label *labels, size_t count,
                   struct error *error);
