/* How many connections and how many bytes a second one source or one token may have. Runs on the
 * event loop. */
#pragma once

#include "protocol/base/map.h"
#include "server/settings.h"

enum quota_kind {
    SOURCE_QUOTA,
    TOKEN_QUOTA,
    QUOTA_KINDS
};

/* What one source or one token is using. */
struct quota {
    int64_t connections;
    uint64_t paid_until_ns; /* when its rate will have covered the bytes so far */
};

/* Zeroed but for `settings`, it is ready. */
struct quotas {
    const struct settings *settings;
    MAP(struct quota) by_key;
    size_t sweep_count; /* when there are this many, the idle ones are forgotten */
};

/* The quotas that one upload or request draws on. */
struct quota_keys {
    struct map_key of[QUOTA_KINDS]; /* zeroed for no quota */
};

/* `token_id` may be empty, and `source` NULL. */
struct quota_keys quota_keys_for(const char *token_id, const char *source);

/* Counts a connection if there is room for it. A source that `is_crowd` stands for many devices,
 * and always has room. */
bool quotas_enter(struct quotas *quotas, const struct quota_keys *keys, bool is_crowd,
                  struct error *error);
void quotas_leave(struct quotas *quotas, const struct quota_keys *keys);
/* Counts uploaded bytes, and returns the uv_hrtime() before which no more should be read. */
uint64_t quotas_spend(struct quotas *quotas, const struct quota_keys *keys, size_t bytes);
void quotas_free(struct quotas *quotas);
