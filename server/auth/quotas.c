#include "server/auth/quotas.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"

#include <inttypes.h>
#include <uv.h>
#include <xxhash.h>

#define BURST_NS ((uint64_t)NS_PER_S) /* of unused rate that a sender may save up */

/* A source's quota is also its token's, so that no device can use up another's by taking its name.
 */
struct quota_keys quota_keys_for(const char *token_id, const char *source)
{
    const uint64_t token_key = XXH3_64bits(token_id, strlen(token_id));
    struct quota_keys keys = {0};
    if (token_id[0])
        keys.of[TOKEN_QUOTA] = KEY(token_key, 0);
    if (source)
        keys.of[SOURCE_QUOTA] = KEY(token_key, XXH3_64bits(source, strlen(source)) | 1);
    return keys;
}

static struct quota *quota_of(struct quotas *quotas, const struct quota_keys *keys,
                              enum quota_kind kind)
{
    return keys->of[kind].high != 0 ? MAP_AT(quotas->by_key, keys->of[kind]) : NULL;
}

/* A debt outlasts its connections, or reconnecting would clear it. Sweeping when the map has
 * doubled costs each connection a constant time. */
static void forget_idle(struct quotas *quotas)
{
    const uint64_t now_ns = uv_hrtime();
    for (size_t i = MAP_COUNT(quotas->by_key); i-- > 0;) {
        const struct quota *quota = &quotas->by_key.values[i];
        if (quota->connections == 0 && quota->paid_until_ns <= now_ns)
            MAP_REMOVE(quotas->by_key, MAP_KEY_OF(quotas->by_key, quota));
    }
    quotas->sweep_count = 2 * MAP_COUNT(quotas->by_key);
}

static bool has_room(const struct quota *quota, int64_t limit)
{
    return !quota || limit == 0 || quota->connections < limit;
}

static void count_connection(struct quotas *quotas, const struct quota_keys *keys, int64_t change)
{
    for (enum quota_kind kind = 0; kind < QUOTA_KINDS; kind++) {
        struct quota *quota = quota_of(quotas, keys, kind);
        if (quota)
            quota->connections += change;
    }
}

bool quotas_enter(struct quotas *quotas, const struct quota_keys *keys, bool is_crowd,
                  struct error *error)
{
    const struct settings *settings = quotas->settings;
    if (MAP_COUNT(quotas->by_key) >= quotas->sweep_count)
        forget_idle(quotas);
    if (!is_crowd && !has_room(quota_of(quotas, keys, SOURCE_QUOTA), settings->source_connections))
        return FAIL_AT(LIMIT_SOURCE_CONNECTIONS, error, ERROR_UNAVAILABLE,
                       "source_connections: this source has %" PRId64 " uploads open already",
                       settings->source_connections);
    if (!has_room(quota_of(quotas, keys, TOKEN_QUOTA), settings->token_connections))
        return FAIL_AT(LIMIT_TOKEN_CONNECTIONS, error, ERROR_UNAVAILABLE,
                       "token_connections: this token has %" PRId64
                       " uploads and requests open already",
                       settings->token_connections);
    count_connection(quotas, keys, 1);
    return true;
}

void quotas_leave(struct quotas *quotas, const struct quota_keys *keys)
{
    count_connection(quotas, keys, -1);
}

uint64_t quotas_spend(struct quotas *quotas, const struct quota_keys *keys, size_t bytes)
{
    static const enum limit limits[] = {LIMIT_SOURCE_RATE, LIMIT_TOKEN_RATE};
    const int64_t rates[] = {quotas->settings->source_rate, quotas->settings->token_rate};
    uint64_t until_ns = 0;
    for (enum quota_kind kind = 0; kind < QUOTA_KINDS; kind++) {
        struct quota *quota = rates[kind] > 0 ? quota_of(quotas, keys, kind) : NULL;
        if (!quota)
            continue;
        const uint64_t now_ns = uv_hrtime();
        quota->paid_until_ns =
            MAX(quota->paid_until_ns, now_ns) + bytes * NS_PER_S / (uint64_t)rates[kind];
        if (quota->paid_until_ns > now_ns + BURST_NS) {
            limit_hit(limits[kind]);
            until_ns = MAX(until_ns, quota->paid_until_ns - BURST_NS);
        }
    }
    return until_ns;
}

void quotas_free(struct quotas *quotas)
{
    MAP_FREE(quotas->by_key);
}
