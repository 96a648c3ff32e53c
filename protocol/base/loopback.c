#include "protocol/base/loopback.h"

#include <arpa/inet.h>
#include <strings.h>

bool ip_is_loopback(const struct in6_addr *address)
{
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool host_is_loopback(const char *host)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (inet_pton(AF_INET, host, &address.s6_addr[12]) == 1 ||
        inet_pton(AF_INET6, host, &address) == 1)
        return ip_is_loopback(&address);
    return strcasecmp(host, "localhost") == 0;
}
