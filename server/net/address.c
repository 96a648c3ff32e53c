#include "server/net/address.h"

#include "protocol/base/loopback.h"
#include "protocol/base/memory.h"
#include "protocol/base/text.h"

#include <netdb.h>
#include <stdio.h>

/* Returns the host, to be freed, or NULL if the spelling is wrong. `port` is -1 if there is none.
 */
static char *split_authority(struct bytes text, int64_t *port)
{
    const bool is_bracketed = bytes_start_with(text, BYTES("["));
    bytes_take(&text, is_bracketed);
    const struct bytes host = bytes_split(&text, is_bracketed ? ']' : ':');
    if (is_bracketed && text.size > 0 && bytes_take(&text, 1).data[0] != ':')
        return NULL;
    *port = -1;
    if (text.size > 0 && (!text_parse_signed(text, port) || *port < 0 || *port > UINT16_MAX))
        return NULL;
    return host.size > 0 ? string_copy(host) : NULL;
}

bool address_is_spelled(struct bytes host_and_port)
{
    int64_t port = 0;
    char *host = split_authority(host_and_port, &port);
    const bool ok = host && port >= 0;
    free(host);
    return ok;
}

bool address_resolve(const char *host_and_port, union address *address, struct error *error)
{
    int64_t port = 0;
    char *host = split_authority(bytes_of(host_and_port), &port);
    struct addrinfo *found = NULL;
    const int status =
        getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    free(host);
    if (status != 0)
        return FAIL(error, ERROR_BAD_REQUEST, "%s", gai_strerror(status));
    memcpy(address, found->ai_addr, MIN(sizeof *address, found->ai_addrlen));
    freeaddrinfo(found);
    if (address->any.sa_family == AF_INET6)
        address->v6.sin6_port = htons((uint16_t)port);
    else
        address->v4.sin_port = htons((uint16_t)port);
    return true;
}

static struct in6_addr as_v6(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return address->v6.sin6_addr;
    struct in6_addr mapped = {0};
    mapped.s6_addr32[2] = htonl(0xffff);
    mapped.s6_addr32[3] = address->v4.sin_addr.s_addr;
    return mapped;
}

struct address_text address_format(const union address *address)
{
    struct address_text text = {0};
    char host[sizeof text.host] = "";
    const struct in6_addr mapped = as_v6(address);
    if (!IN6_IS_ADDR_V4MAPPED(&mapped)) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        (void)snprintf(text.whole, sizeof text.whole, "[%s]:%u", host,
                       ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &mapped.s6_addr32[3], host, sizeof host);
        (void)snprintf(text.whole, sizeof text.whole, "%s:%u", host, ntohs(address->v4.sin_port));
    }
    memcpy(text.host, host, sizeof host);
    return text;
}

bool address_is_loopback(const union address *address)
{
    const struct in6_addr host = as_v6(address);
    return ip_is_loopback(&host);
}

static bool parse_numeric(const char *host, union address *address)
{
    *address = (union address){.any.sa_family = strchr(host, ':') ? AF_INET6 : AF_INET};
    return (address->any.sa_family == AF_INET6
                ? inet_pton(AF_INET6, host, &address->v6.sin6_addr)
                : inet_pton(AF_INET, host, &address->v4.sin_addr)) == 1;
}

bool authority_is_loopback(struct bytes authority)
{
    int64_t port = 0;
    char *host = split_authority(authority, &port);
    const bool is_loopback = host && host_is_loopback(host);
    free(host);
    return is_loopback;
}

static bool parse_subnet(struct bytes text, struct subnet *subnet)
{
    const bool has_prefix = memchr(text.data, '/', text.size);
    char *host = string_copy(bytes_split(&text, '/'));
    union address address;
    const bool is_numeric = parse_numeric(host, &address);
    free(host);
    const int64_t width = address.any.sa_family == AF_INET6 ? 128 : 32;
    int64_t bits = width;
    if (!is_numeric || (has_prefix && !text_parse_signed(text, &bits)) || bits < 0 || bits > width)
        return false;
    *subnet = (struct subnet){as_v6(&address), (unsigned)(bits + 128 - width)};
    return true;
}

bool subnets_parse(struct bytes text, struct subnets *subnets)
{
    while (text.size > 0)
        for (struct bytes part = bytes_split(&text, ','); part.size > 0;) {
            const struct bytes word = bytes_split(&part, ' ');
            struct subnet subnet;
            if (word.size == 0)
                continue;
            if (!parse_subnet(word, &subnet))
                return false;
            ARRAY_PUSH(subnets->list, subnet);
        }
    return true;
}

bool subnets_contain(const struct subnets *subnets, const union address *address)
{
    const struct in6_addr host = as_v6(address);
    ARRAY_EACH (subnet, subnets->list) {
        unsigned bit = 0;
        while (bit < subnet->prefix_bits &&
               !((host.s6_addr[bit / 8] ^ subnet->base.s6_addr[bit / 8]) & 0x80U >> bit % 8))
            bit++;
        if (bit == subnet->prefix_bits)
            return true;
    }
    return false;
}
