#include "server/auth/share.h"

#include "protocol/base/text.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#define PARAMETER "share="
#define SIGNATURE_BYTES ((size_t)16)

struct signature {
    uint8_t bytes[EVP_MAX_MD_SIZE];
};

static struct signature sign(const struct token *token, struct bytes text)
{
    struct signature signature;
    if (!HMAC(EVP_sha256(), token->hash, sizeof token->hash, text.data, text.size, signature.bytes,
              NULL))
        abort();
    return signature;
}

void share_sign(struct buffer *target, const struct token *token, int64_t expires_ms)
{
    const char joiner = strchr(buffer_string(target), '?') ? '&' : '?';
    buffer_printf(target, "%c" PARAMETER "%s.%" PRId64 ".", joiner, token->id, expires_ms);
    const struct signature signature = sign(token, buffer_bytes(target));
    text_append_hex(target, (struct bytes){signature.bytes, SIGNATURE_BYTES});
}

static struct bytes last_parameter(struct bytes target)
{
    struct bytes last = {0};
    for (bytes_split(&target, '?'); target.size > 0;)
        last = bytes_split(&target, '&');
    return last;
}

bool share_is_in(struct bytes target)
{
    return bytes_start_with(last_parameter(target), BYTES(PARAMETER));
}

const struct token *share_verify(const struct gate *gate, struct bytes *target, int64_t now_ms,
                                 struct error *error)
{
    const struct bytes parameter = last_parameter(*target);
    struct bytes rest = parameter;
    bytes_take(&rest, strlen(PARAMETER));
    char *id = string_copy(bytes_split(&rest, '.'));
    const struct token *token = gate_find_id(gate, id);
    free(id);
    int64_t expires_ms = 0;
    uint8_t given[SIGNATURE_BYTES];
    if (!token || !text_parse_signed(bytes_split(&rest, '.'), &expires_ms) ||
        !text_parse_hex(rest, given, sizeof given) ||
        CRYPTO_memcmp(given, sign(token, bytes_between(target->data, rest.data)).bytes,
                      sizeof given) != 0) {
        error_set(error, ERROR_UNAUTHORIZED,
                  "the link was altered, or the token that made it was revoked");
        return NULL;
    }
    if (now_ms >= expires_ms) {
        error_set(error, ERROR_UNAUTHORIZED, "the link has expired");
        return NULL;
    }
    *target = bytes_between(target->data, parameter.data - 1);
    return token;
}
