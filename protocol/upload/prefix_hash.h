/* The hash of a stream so far, however it was split. It is XXH64 chained over strides of 256 bytes,
 * each seeding the next, so that its whole state is small and can be stored. Zeroed is empty. */
#pragma once

#include "protocol/base/bytes.h"

#define PREFIX_HASH_STRIDE ((size_t)256)

struct prefix_hash {
    uint64_t size;  /* of the stream */
    uint64_t chain; /* over the whole strides */
    uint8_t tail[PREFIX_HASH_STRIDE];
};

void prefix_hash_add(struct prefix_hash *hash, struct bytes bytes);
uint64_t prefix_hash_value(const struct prefix_hash *hash);
