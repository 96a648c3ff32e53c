/* A module that safety.c loads and unloads. */
#include "client/include/tracewell.h"

__attribute__((constructor)) static void on_load(void)
{
    TRACEWELL_INSTANT("plugin", "loaded", tracewell_static_string("text", "static"));
}

__attribute__((destructor)) static void on_unload(void)
{
    TRACEWELL_INSTANT("plugin", "unloaded");
}
