/* The running trace and the library's thread, behind the public header's functions. */
#pragma once

#include <stdbool.h>

/* Wakes the library's thread. It never blocks, and is safe in a signal handler. */
void session_ring_bell(void);
bool session_is_own_thread(void);
