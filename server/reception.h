/* One port serves everything: a connection's first bytes say which protocol it goes to. */
#pragma once

#include "server/api/api.h"

/* Its session is the `struct api`. */
extern const struct protocol reception;
