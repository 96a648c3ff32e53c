/* The keys by which a server knows an upload again. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/upload/frames.h"

struct key {
    uint8_t bytes[UPLOAD_KEY_BYTES];
};

static inline struct bytes key_bytes(const struct key *key)
{
    return (struct bytes){key->bytes, sizeof key->bytes};
}

struct key key_random(void);
/* Of a file's whole content. */
bool key_of_file(int file, struct key *key, struct error *error);
/* Another key, which depends on both. */
struct key key_mix(struct key key, struct bytes bytes);
/* Mixes in the source and the labels, whatever their order. */
struct key key_mix_hello(struct key key, const UploadHello *hello);
