/* A trace sent with nothing around it. The reply is one line of JSON. */
#pragma once

#include "server/upload/upload.h"

/* Takes over a connection, whose input must then be offered again from its first byte. */
bool bare_start(struct connection *connection, struct uploads *uploads, struct error *error);
