/* The files in page/, which embed.cmake builds into the program. */
#pragma once

#include "protocol/base/bytes.h"

struct web_file {
    const char *name; /* its path in page/ */
    const char *type;
    struct bytes content;
};

/* Ends with a zeroed one. */
extern const struct web_file web_files[];
