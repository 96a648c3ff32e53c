/* Stands between the records of imported JSON and the Perfetto writer, to arrange them. It writes
 * on its own schedule, so that a merge stays in order of time. */
#pragma once

#include "protocol/arrange/arranger.h"
#include "storage/read/definitions.h"
#include "storage/read/output.h"

struct arranged_output {
    struct output output; /* takes records while the arranger wants more */
    struct arranger *arranger;
    struct arranged_port port;
    struct output *writer;
    struct definitions *definitions;
    bool is_past_context;
};

/* Takes `writer`, and borrows `definitions`. Closing its `output` frees it. */
struct arranged_output *arranged_output_new(struct output *writer, struct definitions *definitions);
