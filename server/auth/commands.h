/* tracewelld token create, list and revoke. They work whether or not the server is running. */
#pragma once

#include "server/settings.h"

/* What the command line says beside the settings. Whatever is not given is NULL. */
struct token_arguments {
    const char *scope;
    const char *sources;
    const char *name;
    const char *id; /* or the token itself */
};

typedef bool token_command(struct disk *disk, const struct token_arguments *arguments,
                           struct error *error);

token_command token_command_create, token_command_list, token_command_revoke;
