/* Socket addresses, and their spelling as HOST:PORT. */
#pragma once

#include "protocol/base/bytes.h"
#include "protocol/base/error.h"

#include <arpa/inet.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct address_text {
    char host[INET6_ADDRSTRLEN];
    char whole[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

/* May wait for a name server. An IPv6 host goes in brackets. */
bool address_resolve(const char *host_and_port, union address *address, struct error *error);
struct address_text address_format(const union address *address);
bool address_is_loopback(const union address *address);
/* Whether HOST or HOST:PORT means this machine whatever any name server says. */
bool authority_is_loopback(struct bytes authority);
