/* Socket addresses, and their spelling as HOST:PORT. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/base/memory.h"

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

/* An IPv4 network is held as its IPv4-mapped form. */
struct subnet {
    struct in6_addr base;
    unsigned prefix_bits;
};

struct subnets {
    ARRAY(struct subnet) list;
};

/* Whether it is HOST:PORT. */
bool address_is_spelled(struct bytes host_and_port);
/* Takes what is spelled so, and may wait for a name server. An IPv6 host goes in brackets. */
bool address_resolve(const char *host_and_port, union address *address, struct error *error);
struct address_text address_format(const union address *address);
bool address_is_loopback(const union address *address);
/* Whether HOST or HOST:PORT means this machine whatever any name server says. */
bool authority_is_loopback(struct bytes authority);

/* Appends those of a list such as "10.1.0.0/16, fd00::/8, 192.0.2.7". */
bool subnets_parse(struct bytes text, struct subnets *subnets);
bool subnets_contain(const struct subnets *subnets, const union address *address);
