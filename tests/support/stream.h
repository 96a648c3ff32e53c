/* Blocking I/O on pipes and loopback sockets that fails the test rather than hang. */
#pragma once

#include "tests/support/scope.h"

/* The descriptor is the caller's to close. Small writes to it leave at once. */
int stream_connect(int port);
/* Returns false if the other side has gone. */
bool stream_try_write(int stream, struct bytes bytes);
void stream_write(int stream, struct bytes bytes);
/* Reads up to and including `ending`, and no further. */
const char *stream_read_until(int stream, const char *ending);
struct bytes stream_read_all(int stream);
/* Closes a socket's sending side, reads the reply to its end, and closes the socket. */
const char *stream_finish(int stream);
