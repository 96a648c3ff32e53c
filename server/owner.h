/* Keeping the data directory its owner's alone. */
#pragma once

#include "protocol/base/error.h"

/* From now on whatever the process creates is private, and so is the directory if it is empty. Root
 * becomes the directory's owner, or it would leave files there that the service cannot read. */
bool become_owner(const char *directory, struct error *error);
