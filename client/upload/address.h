/* Where a server is. */
#pragma once

#include "protocol/base/error.h"

#define DEFAULT_SERVER "http://127.0.0.1:7740"

struct address {
    char host[256]; /* without the brackets of an IPv6 address */
    char port[6];
    char url[280]; /* in one spelling, so that two can be compared */
};

/* Reads [http://]HOST[:PORT][/]. */
bool address_parse(const char *text, struct address *address, struct error *error);
