/* Downloads a trace as consecutive windows, each of which opens alone. */
#pragma once

#include "client/command/api.h"

struct split {
    struct bytes target; /* of the whole download */
    const char *path;    /* the pieces are named after it */
    int64_t duration_ns; /* of each piece; or 0, and then they have at most `size_bytes` */
    int64_t size_bytes;
    const char *from; /* as the user wrote them, or NULL */
    const char *to;
};

/* Prints the name of each piece once it is whole. */
bool split_download(const struct split *split, struct api *api, const char *id,
                    struct error *error);
