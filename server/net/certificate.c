#include "server/net/certificate.h"

#include <time.h>

static bool check(int result, const char *what, const char *path, struct error *error)
{
    if (result == 1)
        return true;
    tls_fail(error, ERROR_BAD_REQUEST);
    return FAIL_WITHIN(error, "cannot use the TLS %s in %.200s", what, path);
}

SSL_CTX *certificate_load(const char *chain_path, const char *key_path, struct error *error)
{
    SSL_CTX *context = tls_context_new(TLS_server_method());
    key_path = key_path ? key_path : chain_path;
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask on the terminal */
    if (check(SSL_CTX_use_certificate_chain_file(context, chain_path), "certificate", chain_path,
              error) &&
        check(SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM), "key", key_path,
              error) &&
        check(SSL_CTX_check_private_key(context), "key", key_path, error))
        return context;
    SSL_CTX_free(context);
    return NULL;
}

int64_t certificate_expiry_s(const SSL_CTX *context)
{
    struct tm calendar = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(SSL_CTX_get0_certificate(context)), &calendar);
    return timegm(&calendar);
}
