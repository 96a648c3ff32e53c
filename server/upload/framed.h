/* The server's side of the upload protocol, which docs/upload-protocol.md describes. */
#pragma once

#include "server/upload/upload.h"

/* Takes over a connection whose magic has been read. */
void framed_start(struct connection *connection, struct uploads *uploads);
