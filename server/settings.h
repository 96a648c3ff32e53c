/* The server's settings. One table gives their names, spellings and help. */
#pragma once

#include "storage/store.h"

#include <stdio.h>

/* The strings are borrowed from whoever set them. */
struct settings {
    const char *data;
    const char *listen;
    int64_t memory_bytes;
    int64_t block_bytes;
    int64_t checkpoint_ns;
    int64_t compact_ns;
    int64_t reserve_bytes;
    int64_t retain_ns;
    int64_t retain_bytes;
    int64_t idle_ns;
};

struct settings settings_defaults(void);
/* Takes --NAME VALUE or --NAME=VALUE, up to a NULL. */
bool settings_read_flags(struct settings *settings, char **arguments, struct error *error);
void settings_print_help(FILE *out);

/* Opens the data directory, and gives the store its share of the settings. The caller adds a host,
 * and after store_close() calls settings_close_data(). */
bool settings_open_data(const struct settings *settings, struct store_options *options,
                        struct error *error);
void settings_close_data(struct store_options *options);
