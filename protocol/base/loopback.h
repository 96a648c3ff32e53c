/* Which hosts mean this machine, whatever any name server says. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

/* An IPv4 address is given in its IPv4-mapped form. */
bool ip_is_loopback(const struct in6_addr *address);
/* Takes a name or a numeric address, without brackets or a port. */
bool host_is_loopback(const char *host);
