/* Wires the store, the workers and the network together, and runs them until a signal. */
#pragma once

#include "server/settings.h"

/* Fails with ERROR_BAD_REQUEST if the settings are at fault. */
bool server_run(const struct settings *settings, struct error *error);
