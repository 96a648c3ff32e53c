/* get --around: the window about the longest slice of a name. */
#pragma once

#include "client/command/api.h"

/* As `from` and `to` take them. */
struct around {
    char from[24];
    char to[24];
};

/* Searches the traces that the operands and selectors choose. Fails with ERROR_NOT_FOUND if none
 * has such a slice. */
bool around_find(struct around *around, struct api *api, const struct arguments *arguments,
                 bool is_merge, int64_t pad_ns, struct error *error);
