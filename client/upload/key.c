#include "client/upload/key.h"

#include "client/upload/system.h"
#include "protocol/base/memory.h"

#include <xxhash.h>

#define READ_BYTES (256 * KIB)

static struct key key_of_hash(XXH128_hash_t hash)
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, hash);
    struct key key;
    memcpy(key.bytes, canonical.digest, sizeof key.bytes);
    return key;
}

struct key key_random(void)
{
    struct key key = {0};
    random_fill(key.bytes, sizeof key.bytes);
    return key;
}

bool key_of_file(int file, struct key *key, struct error *error)
{
    XXH3_state_t *state = memory_require(XXH3_createState());
    XXH3_128bits_reset(state);
    struct buffer block = {0};
    bool ok = true;
    for (uint64_t offset = 0; ok; offset += READ_BYTES) {
        block.size = 0;
        ok = file_read(file, offset, READ_BYTES, &block) || FAIL_ERRNO(error, "cannot read it");
        XXH3_128bits_update(state, block.data, block.size);
        if (block.size < READ_BYTES)
            break;
    }
    *key = key_of_hash(XXH3_128bits_digest(state));
    buffer_free(&block);
    XXH3_freeState(state);
    return ok;
}

struct key key_mix(struct key key, struct bytes bytes)
{
    const struct key both[] = {key, key_of_hash(XXH3_128bits(bytes.data, bytes.size))};
    return key_of_hash(XXH3_128bits(both, sizeof both));
}

struct key key_mix_hello(struct key key, const UploadHello *hello)
{
    struct key sum = {0};
    for (size_t i = 0; i < hello->n_labels; i++) {
        const struct key label = key_mix(key_mix(key, bytes_of(hello->labels[i]->key)),
                                         bytes_of(hello->labels[i]->value));
        for (size_t at = 0; at < sizeof sum.bytes; at++)
            sum.bytes[at] = (uint8_t)(sum.bytes[at] + label.bytes[at]);
    }
    return key_mix(key_mix(key, bytes_of(hello->source)), key_bytes(&sum));
}
