#include "client/upload/address.h"

#include "protocol/base/text.h"

#include <ctype.h>
#include <stdio.h>

#define DEFAULT_PORT 7740

static bool is_host(struct bytes host)
{
    for (size_t i = 0; i < host.size; i++)
        if (!isalnum(host.data[i]) && !strchr(".-_:", host.data[i]))
            return false;
    return host.size > 0;
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    struct bytes rest = bytes_of(text);
    if (bytes_start_with(rest, BYTES("http://")))
        bytes_take(&rest, strlen("http://"));
    else if (strstr(text, "://"))
        return FAIL(error, ERROR_BAD_REQUEST, "the server '%s' is not an http:// URL", text);
    if (rest.size > 0 && rest.data[rest.size - 1] == '/')
        rest.size--;

    const bool is_ipv6 = bytes_start_with(rest, BYTES("["));
    bytes_take(&rest, is_ipv6);
    const struct bytes host = bytes_split(&rest, is_ipv6 ? ']' : ':');
    bytes_take(&rest, is_ipv6 && bytes_start_with(rest, BYTES(":")));
    int64_t port = DEFAULT_PORT;
    if (!is_host(host) || host.size >= sizeof address->host ||
        (rest.size > 0 && !text_parse_signed(rest, &port)) || port < 1 || port > UINT16_MAX)
        return FAIL(error, ERROR_BAD_REQUEST, "the server '%s' is not http://HOST:PORT", text);

    *address = (struct address){0};
    memcpy(address->host, host.data, host.size);
    (void)snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    (void)snprintf(address->url, sizeof address->url, "http://%s%.*s%s:%u", is_ipv6 ? "[" : "",
                   (int)host.size, host.data, is_ipv6 ? "]" : "", (uint16_t)port);
    return true;
}
