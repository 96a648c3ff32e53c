#include "client/upload/trust.h"

#include "protocol/base/memory.h"

#include <openssl/x509v3.h>

static bool load_authorities(SSL_CTX *context, const char *ca_file, struct error *error)
{
    if (ca_file ? SSL_CTX_load_verify_file(context, ca_file)
                : SSL_CTX_set_default_verify_paths(context))
        return true;
    tls_fail(error, ERROR_FORBIDDEN);
    return FAIL_WITHIN(error, "cannot use the CA file %.200s", ca_file ? ca_file : "of the system");
}

/* A traced program sends its last events as it exits, when OpenSSL would have cleaned up already.
 */
void trust_prepare(const struct address *server)
{
    if (server->has_tls && !OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        abort();
}

struct tls *trust_connect(const struct address *server, struct error *error)
{
    SSL_CTX *context = tls_context_new(TLS_client_method());
    SSL *ssl = load_authorities(context, server->credentials.ca_file, error)
                   ? memory_require(SSL_new(context))
                   : NULL;
    SSL_CTX_free(context);
    if (!ssl)
        return NULL;
    SSL_set_connect_state(ssl);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* Only a name is announced, never an address. */
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), server->host) &&
        !(SSL_set1_host(ssl, server->host) && SSL_set_tlsext_host_name(ssl, server->host)))
        abort();
    return tls_new(ssl);
}
