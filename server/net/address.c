#include "server/net/address.h"

#include "protocol/base/memory.h"
#include "protocol/base/text.h"

#include <netdb.h>
#include <stdio.h>
#include <strings.h>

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

bool address_resolve(const char *host_and_port, union address *address, struct error *error)
{
    int64_t port = 0;
    char *host = split_authority(bytes_of(host_and_port), &port);
    if (!host || port < 0) {
        free(host);
        return FAIL(error, ERROR_BAD_REQUEST, "expected HOST:PORT, such as 127.0.0.1:7740");
    }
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

struct address_text address_format(const union address *address)
{
    struct address_text text = {0};
    char host[sizeof text.host] = "";
    if (address->any.sa_family == AF_INET6) {
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host);
        (void)snprintf(text.whole, sizeof text.whole, "[%s]:%u", host,
                       ntohs(address->v6.sin6_port));
    } else {
        inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host);
        (void)snprintf(text.whole, sizeof text.whole, "%s:%u", host, ntohs(address->v4.sin_port));
    }
    memcpy(text.host, host, sizeof host);
    return text;
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool host_is_loopback(const char *host)
{
    union address address = {.any.sa_family = strchr(host, ':') ? AF_INET6 : AF_INET};
    const int parsed = address.any.sa_family == AF_INET6
                           ? inet_pton(AF_INET6, host, &address.v6.sin6_addr)
                           : inet_pton(AF_INET, host, &address.v4.sin_addr);
    return parsed == 1 ? address_is_loopback(&address) : strcasecmp(host, "localhost") == 0;
}

bool authority_is_loopback(struct bytes authority)
{
    int64_t port = 0;
    char *host = split_authority(authority, &port);
    const bool is_loopback = host && host_is_loopback(host);
    free(host);
    return is_loopback;
}
