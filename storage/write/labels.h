/* Checking and changing a trace's source and labels. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/resolve/record.h"
#include "storage/selection.h"

bool source_check(const char *source, struct error *error);
/* Sets each label, or removes it if its value is NULL. After a failure some may have been set. */
bool labels_change(TraceSettings *settings, const struct label *labels, size_t count,
                   struct error *error);
/* NULL if there is no such label. */
const char *label_value(const TraceSettings *settings, const char *key);

/* Adds the labels that a record gives, such as the kernel's release, unless their keys are taken.
 * Returns whether it added any. */
bool labels_learn(TraceSettings *settings, const struct record *record);
