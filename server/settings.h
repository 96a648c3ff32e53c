/* The server's settings. One table gives their names, spellings, defaults and help, for flags, the
 * configuration file and the environment alike. */
#pragma once

#include "storage/store.h"

#include <stdio.h>

#define SETTINGS_PREFIX "TRACEWELLD_"
#define MAX_SETTINGS 64

/* Text that is not set is NULL, and a number that is off is 0. */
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

    const char *store;
    const char *store_endpoint;
    const char *store_region;
    const char *store_credentials;
    int64_t is_keeper;
    int64_t follow_ns;
    int64_t grace_ns;
    int64_t cache_bytes;

    const char *tls_cert;
    const char *tls_key;
    int64_t allows_plaintext;
    const char *bare_networks;
    int64_t source_connections;
    int64_t token_connections;
    int64_t source_rate;
    int64_t token_rate;

    int64_t log_format; /* an enum log_format */
    int64_t log_level;  /* an enum log_severity */
    const char *perfetto_ui;

    const char *origins[MAX_SETTINGS]; /* of each in the table, or NULL for its default */
    ARRAY(char *) strings;             /* that the above point to */
};

struct settings settings_defaults(void);
void settings_free(struct settings *settings);
/* `origin` says where the value comes from, in errors and in settings_print(). */
bool settings_set(struct settings *settings, struct bytes name, struct bytes value,
                  const char *origin, struct error *error);
/* Whether its flag needs no value. */
bool setting_is_switch(struct bytes name);
void settings_print_help(FILE *out);
/* As a configuration file. */
void settings_print(const struct settings *settings, FILE *out);

/* settings_read.c: the file, then the environment, then the flags, which end with NULL. */
bool settings_read(struct settings *settings, char **flags, struct error *error);
/* Removes --NAME VALUE or --NAME=VALUE and returns the value, which is empty if it is missing. */
const char *flags_take_value(char **flags, const char *name);
/* Removes a flag that has no value, if it is there. */
bool flags_take(char **flags, const char *flag);

/* data.c. Opens the data directory, and gives the store its share of the settings. The caller adds
 * a host, and after store_close() calls settings_close_data(). */
bool settings_open_data(const struct settings *settings, struct store_options *options,
                        struct error *error);
void settings_close_data(struct store_options *options);
/* The disk that has TOKEN_FOLDER, which a server and the token commands may use at once. */
struct disk *settings_open_tokens(const struct settings *settings, struct error *error);
/* Exchanges that folder's files with the bucket of `s3`, which is NULL for a lone server. */
bool settings_share_tokens(struct disk *disk, struct s3 *s3, struct error *error);
/* Leaves `*s3` NULL if there is no store. The caller closes it. */
bool settings_open_store(const struct settings *settings, struct s3 **s3, struct error *error);
