/* Short names for the Perfetto fields that tests write and read. The numbers are kept apart from
 * the product's, so that a wrong one there shows. */
#pragma once

#include "tests/support/scope.h"

struct schema_field {
    uint32_t number;
    struct bytes type; /* a message's name, "double", "fixed", or empty */
};

/* A decimal `name` stands for a field that has no name here. */
struct schema_field schema_find(struct bytes message, struct bytes name);
