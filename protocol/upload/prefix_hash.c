#include "protocol/upload/prefix_hash.h"

#include <xxhash.h>

void prefix_hash_add(struct prefix_hash *hash, struct bytes bytes)
{
    while (bytes.size > 0) {
        const size_t held = hash->size % PREFIX_HASH_STRIDE;
        const struct bytes part = bytes_take(&bytes, PREFIX_HASH_STRIDE - held);
        const bool is_whole = part.size == PREFIX_HASH_STRIDE;
        if (!is_whole)
            memcpy(hash->tail + held, part.data, part.size);
        if (held + part.size == PREFIX_HASH_STRIDE)
            hash->chain = XXH64(is_whole ? part.data : hash->tail, PREFIX_HASH_STRIDE, hash->chain);
        hash->size += part.size;
    }
}

uint64_t prefix_hash_value(const struct prefix_hash *hash)
{
    return XXH64(hash->tail, hash->size % PREFIX_HASH_STRIDE, hash->chain);
}
