#include "client/upload/address.h"

#include "protocol/base/loopback.h"
#include "protocol/base/text.h"

#include <ctype.h>
#include <stdio.h>

#define OWN_PORT 7740
#define HTTP_PORT 80
#define HTTPS_PORT 443

static bool is_host(struct bytes host)
{
    for (size_t i = 0; i < host.size; i++)
        if (!isalnum(host.data[i]) && !strchr(".-_:", host.data[i]))
            return false;
    return host.size > 0;
}

/* It goes into a header, and is never repeated in a message. */
static bool check_token(const char *token, struct error *error)
{
    for (; token && *token; token++)
        if (!isgraph((uint8_t)*token))
            return FAIL(error, ERROR_BAD_REQUEST,
                        "the token has a space or a stray character in it");
    return true;
}

bool address_parse(const char *text, struct credentials credentials, struct address *address,
                   struct error *error)
{
    if (strchr(text, '@'))
        return FAIL(error, ERROR_BAD_REQUEST, "a token does not go in the server's URL");
    struct bytes rest = bytes_of(text);
    const bool has_tls = bytes_start_with(rest, BYTES("https://"));
    const bool has_scheme = has_tls || bytes_start_with(rest, BYTES("http://"));
    const char *scheme = has_tls ? "https://" : "http://";
    if (!has_scheme && strstr(text, "://"))
        return FAIL(error, ERROR_BAD_REQUEST, "the server '%s' is not an http:// or https:// URL",
                    text);
    bytes_take(&rest, has_scheme ? strlen(scheme) : 0);
    if (rest.size > 0 && rest.data[rest.size - 1] == '/')
        rest.size--;

    const bool is_ipv6 = bytes_start_with(rest, BYTES("["));
    bytes_take(&rest, is_ipv6);
    const struct bytes host = bytes_split(&rest, is_ipv6 ? ']' : ':');
    bytes_take(&rest, is_ipv6 && bytes_start_with(rest, BYTES(":")));
    int64_t port = has_tls ? HTTPS_PORT : has_scheme ? HTTP_PORT : OWN_PORT;
    if (!is_host(host) || host.size >= sizeof address->host ||
        (rest.size > 0 && !text_parse_signed(rest, &port)) || port < 1 || port > UINT16_MAX)
        return FAIL(error, ERROR_BAD_REQUEST, "the server '%s' is not %sHOST:PORT", text, scheme);

    *address = (struct address){.has_tls = has_tls, .credentials = credentials};
    memcpy(address->host, host.data, host.size);
    (void)snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    (void)snprintf(address->url, sizeof address->url, "%s%s%.*s%s:%u", scheme, is_ipv6 ? "[" : "",
                   (int)host.size, host.data, is_ipv6 ? "]" : "", (uint16_t)port);
    address->is_loopback = host_is_loopback(address->host);
    if (credentials.token && !has_scheme && !address->is_loopback)
        return FAIL(
            error, ERROR_BAD_REQUEST,
            "write https:// before the server '%s', or http:// to send the token unprotected",
            text);
    return check_token(credentials.token, error);
}
