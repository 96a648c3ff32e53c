/* One TLS connection as bytes in and bytes out, for either end. One thread at a time may use it. */
#pragma once

#include "protocol/base/buffer.h"
#include "protocol/base/error.h"

#include <openssl/ssl.h>

struct tls;

/* With what both ends agree on: TLS 1.2 or later, and little memory while idle. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);
/* Fails with the reason that OpenSSL has queued on this thread. */
bool tls_fail(struct error *error, enum error_code code);

/* Takes `ssl`, which must know whether it is to connect or to accept. */
struct tls *tls_new(SSL *ssl);
void tls_free(struct tls *tls);

/* Each appends to `wire` what must be sent to the peer, even if it fails. */

/* Takes all of `received`, and appends what that completes to `plain`. A client begins the
 * handshake with an empty one. A certificate that is refused gives ERROR_FORBIDDEN. */
bool tls_receive(struct tls *tls, struct bytes received, struct buffer *plain, struct buffer *wire,
                 struct error *error);
/* Does nothing before the handshake is done, or after a failure. */
void tls_send(struct tls *tls, struct bytes plain, struct buffer *wire);
void tls_send_end(struct tls *tls, struct buffer *wire);

bool tls_is_established(const struct tls *tls);
/* Whether the peer has said that it sent everything. The end of its TCP stream could be forged. */
bool tls_has_ended(const struct tls *tls);
