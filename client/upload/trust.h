/* The client's end of TLS: whom it believes. Any thread may call. */
#pragma once

#include "client/upload/address.h"
#include "protocol/tls/tls.h"

/* Before any thread that may connect. */
void trust_prepare(const struct address *server);
/* A connection that accepts only a valid chain for the server's host. */
struct tls *trust_connect(const struct address *server, struct error *error);
