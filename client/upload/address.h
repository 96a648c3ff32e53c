/* Where a server is, and how to get in. */
#pragma once

#include "protocol/base/error.h"

#define DEFAULT_SERVER "http://127.0.0.1:7740"

/* Either may be NULL. They are borrowed for as long as the address is used. */
struct credentials {
    const char *token;
    const char *ca_file; /* trusted instead of the system's authorities */
};

struct address {
    char host[256]; /* without the brackets of an IPv6 address */
    char port[6];
    char url[280]; /* in one spelling, so that two can be compared */
    bool has_tls;
    bool is_loopback;
    struct credentials credentials;
};

/* Reads http[s]://HOST[:PORT][/], or HOST[:PORT] for plain HTTP on Tracewell's own port. */
bool address_parse(const char *text, struct credentials credentials, struct address *address,
                   struct error *error);
