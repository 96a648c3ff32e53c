/* The server's certificate and key. */
#pragma once

#include "protocol/tls/tls.h"

/* `key_path` is NULL if the first file has the key too. A connection keeps the context that it
 * began with, so the caller may free this one at any time. */
SSL_CTX *certificate_load(const char *chain_path, const char *key_path, struct error *error);
/* When it expires, in Unix seconds. */
int64_t certificate_expiry_s(const SSL_CTX *context);
