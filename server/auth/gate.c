#include "server/auth/gate.h"

#include "protocol/base/limit_hits.h"
#include "server/log.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <openssl/crypto.h>
#include <xxhash.h>

#define WATCH_MS 400
#define BURST_NS ((uint64_t)NS_PER_S) /* of unused rate that a sender may save up */

enum {
    SOURCE_QUOTA,
    TOKEN_QUOTA,
    QUOTA_KINDS
};

static const struct error no_token = {
    ERROR_UNAUTHORIZED, "this server needs a token; `tracewelld token create` makes one"};

bool gate_is_locked(const struct gate *gate)
{
    return gate->files.has_any;
}

const struct token *gate_find_id(const struct gate *gate, const char *id)
{
    const struct token *token = token_files_find(&gate->files, id);
    return token && !token->is_revoked ? token : NULL;
}

bool gate_identify(const struct gate *gate, struct bytes secret, const struct token **token,
                   struct error *error)
{
    *token = NULL;
    if (secret.size == 0 || !gate_is_locked(gate))
        return true;
    struct token given;
    token_identify(&given, secret);
    const struct token *known = token_files_find(&gate->files, given.id);
    if (!known || CRYPTO_memcmp(known->hash, given.hash, sizeof given.hash) != 0)
        return FAIL(error, ERROR_UNAUTHORIZED, "this server does not know the token");
    if (known->is_revoked)
        return FAIL(error, ERROR_UNAUTHORIZED, "the token %s was revoked", known->id);
    *token = known;
    return true;
}

bool gate_check_transport(const struct gate *gate, const struct peer *peer, struct error *error)
{
    return peer->has_tls || address_is_loopback(&peer->address) ||
           gate->settings->allows_plaintext ||
           FAIL(error, ERROR_FORBIDDEN, "this server needs TLS: use https://");
}

bool token_covers_source(const char *sources, const char *source)
{
    return !sources || !sources[0] || fnmatch(sources, source, FNM_NOESCAPE) == 0;
}

static bool check_rights(const struct gate *gate, const struct claim *claim, struct error *error)
{
    const struct token *token = claim->token;
    if (!gate_check_transport(gate, &claim->connection->peer, error))
        return false;
    if (!gate_is_locked(gate))
        return true;
    if (claim->is_bare)
        return FAIL(error, ERROR_UNAUTHORIZED,
                    "this server needs a token, which a bare trace cannot carry: use tracewell "
                    "push or HTTP, or list this address in bare-networks");
    if (!token)
        return FAIL(error, no_token.code, "%s", no_token.message);
    if (!(token->scope & (claim->scopes | SCOPE_ADMIN)))
        return FAIL(error, ERROR_FORBIDDEN, "this needs a token with the scope %s, not %s",
                    scope_name(claim->scopes), scope_name(token->scope));
    return !claim->source || token_covers_source(token->sources, claim->source) ||
           FAIL(error, ERROR_FORBIDDEN, "the token is for the sources \"%.100s\", not \"%.100s\"",
                token->sources, claim->source);
}

/* A source's quota is also its token's, so that no device can use up another's by taking its name.
 * A zeroed key is no quota. */
static void choose_quotas(const struct claim *claim, struct pass *pass)
{
    const uint64_t token_key = XXH3_64bits(pass->token_id, strlen(pass->token_id));
    pass->quota_keys[TOKEN_QUOTA] = KEY(claim->token ? token_key : 0, 0);
    pass->quota_keys[SOURCE_QUOTA] = KEY(0, 0);
    if (claim->source)
        pass->quota_keys[SOURCE_QUOTA] =
            KEY(token_key, XXH3_64bits(claim->source, strlen(claim->source)) | 1);
}

static struct quota *quota_of(struct gate *gate, const struct pass *pass, size_t kind)
{
    return pass->quota_keys[kind].high != 0 ? MAP_AT(gate->quotas, pass->quota_keys[kind]) : NULL;
}

static bool has_room(const struct quota *quota, int64_t limit)
{
    return !quota || limit == 0 || quota->connections < limit;
}

static bool check_quotas(struct gate *gate, const struct claim *claim, const struct pass *pass,
                         struct error *error)
{
    const struct settings *settings = gate->settings;
    const struct peer *peer = &claim->connection->peer;
    /* Nameless uploads from this machine come through a tunnel or a proxy, from many devices. */
    const bool is_crowd = claim->source && address_is_loopback(&peer->address) &&
                          strcmp(claim->source, peer->text.host) == 0;
    if (!is_crowd && !has_room(quota_of(gate, pass, SOURCE_QUOTA), settings->source_connections))
        return FAIL_AT(LIMIT_SOURCE_CONNECTIONS, error, ERROR_UNAVAILABLE,
                       "source_connections: this source has %" PRId64 " uploads open already",
                       settings->source_connections);
    return has_room(quota_of(gate, pass, TOKEN_QUOTA), settings->token_connections) ||
           FAIL_AT(LIMIT_TOKEN_CONNECTIONS, error, ERROR_UNAVAILABLE,
                   "token_connections: this token has %" PRId64
                   " uploads and requests open already",
                   settings->token_connections);
}

static void count_connection(struct gate *gate, const struct pass *pass, int64_t change)
{
    for (size_t kind = 0; kind < QUOTA_KINDS; kind++) {
        struct quota *quota = quota_of(gate, pass, kind);
        if (quota)
            quota->connections += change;
    }
}

bool gate_admit(struct gate *gate, const struct claim *claim, struct pass *pass,
                struct error *error)
{
    pass->is_lasting =
        claim->is_bare && subnets_contain(&gate->bare_networks, &claim->connection->peer.address);
    if (claim->token)
        memcpy(pass->token_id, claim->token->id, sizeof pass->token_id);
    pass->scope = claim->token ? claim->token->scope : SCOPE_ADMIN;
    choose_quotas(claim, pass);
    if ((!pass->is_lasting && !check_rights(gate, claim, error)) ||
        !check_quotas(gate, claim, pass, error))
        return false;
    count_connection(gate, pass, 1);
    pass->gate = gate;
    list_init(&pass->link);
    list_append(&gate->passes, &pass->link);
    connection_trust(claim->connection);
    return true;
}

void pass_release(struct pass *pass)
{
    if (!pass->gate)
        return;
    count_connection(pass->gate, pass, -1);
    list_remove(&pass->link);
    pass->gate = NULL;
}

uint64_t pass_spend(const struct pass *pass, size_t bytes)
{
    static const enum limit limits[] = {LIMIT_SOURCE_RATE, LIMIT_TOKEN_RATE};
    const int64_t rates[] = {pass->gate->settings->source_rate, pass->gate->settings->token_rate};
    uint64_t until_ns = 0;
    for (size_t kind = 0; kind < QUOTA_KINDS; kind++) {
        struct quota *quota = rates[kind] > 0 ? quota_of(pass->gate, pass, kind) : NULL;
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

/* A debt outlasts its connections, or reconnecting would clear it. */
static void forget_idle_quotas(struct gate *gate)
{
    const uint64_t now_ns = uv_hrtime();
    for (size_t i = MAP_COUNT(gate->quotas); i-- > 0;) {
        const struct quota *quota = &gate->quotas.values[i];
        if (quota->connections == 0 && quota->paid_until_ns <= now_ns)
            MAP_REMOVE(gate->quotas, MAP_KEY_OF(gate->quotas, quota));
    }
}

static void revoke_passes(struct gate *gate)
{
    static const struct error revoked = {ERROR_UNAUTHORIZED, "the token was revoked"};
    struct list losers; /* apart, since one's end may release another */
    list_init(&losers);
    LIST_EACH (link, &gate->passes) {
        const struct pass *pass = CONTAINER_OF(link, struct pass, link);
        if (!pass->is_lasting && !gate_find_id(gate, pass->token_id))
            list_append(&losers, link);
    }
    while (!list_is_empty(&losers)) {
        struct pass *pass = CONTAINER_OF(losers.next, struct pass, link);
        list_remove(&pass->link);
        pass->revoked(pass, pass->token_id[0] ? &revoked : &no_token);
    }
}

static void read_tokens(struct job *job)
{
    struct gate *gate = CONTAINER_OF(job, struct gate, reading.job);
    gate->fault = (struct error){0};
    token_files_read(gate->disk, &gate->read, &gate->fault);
}

static void share_tokens(struct job *job)
{
    struct gate *gate = CONTAINER_OF(job, struct gate, sharing.job);
    const bool was_shared = gate->unshared.code == ERROR_NONE;
    if (settings_share_tokens(gate->disk, gate->s3, &gate->unshared))
        gate->unshared.code = ERROR_NONE;
    else if (was_shared)
        log_line(LOG_ERROR, "going on with the tokens known so far: %s", gate->unshared.message);
}

static void adopt_tokens(struct gate *gate)
{
    gate->files.tokens.count = 0;
    ARRAY_EACH (token, gate->read.tokens)
        ARRAY_PUSH(gate->files.tokens, *token);
    gate->network->needs_tokens = gate->files.has_any = gate->read.has_any;
    if (gate->fault.code && strcmp(gate->fault.message, gate->logged_fault.message) != 0)
        log_line(LOG_ERROR, "cannot read the tokens: %s", gate->fault.message);
    gate->logged_fault = gate->fault;
}

static void start_chore(struct gate *gate, struct chore *chore)
{
    if (!chore->is_running)
        pool_submit(&gate->workers, &chore->job);
    chore->is_running = true;
}

static void on_timer(uv_timer_t *timer)
{
    struct gate *gate = CONTAINER_OF(timer, struct gate, timer);
    start_chore(gate, &gate->reading);
    if (gate->s3)
        start_chore(gate, &gate->sharing);
}

static void on_tokens_read(struct job *job)
{
    struct gate *gate = CONTAINER_OF(job, struct gate, reading.job);
    gate->reading.is_running = false;
    adopt_tokens(gate);
    if (gate_is_locked(gate))
        revoke_passes(gate);
    forget_idle_quotas(gate);
}

static void on_tokens_shared(struct job *job)
{
    struct gate *gate = CONTAINER_OF(job, struct gate, sharing.job);
    gate->sharing.is_running = false;
    start_chore(gate, &gate->reading);
}

bool gate_open(struct gate *gate, uv_loop_t *loop, struct disk *disk, struct error *error)
{
    gate->disk = disk;
    gate->reading.job = (struct job){.run = read_tokens, .done = on_tokens_read};
    gate->sharing.job = (struct job){.run = share_tokens, .done = on_tokens_shared};
    list_init(&gate->passes);
    if (gate->settings->bare_networks)
        subnets_parse(bytes_of(gate->settings->bare_networks), &gate->bare_networks);
    gate->network->bare_networks = &gate->bare_networks;
    pool_init(&gate->workers, loop, gate->s3 ? 2 : 1);
    uv_timer_init(loop, &gate->timer);
    uv_timer_start(&gate->timer, on_timer, WATCH_MS, WATCH_MS);
    share_tokens(&gate->sharing.job);
    read_tokens(&gate->reading.job);
    if (gate->fault.code && !gate->read.has_any) /* then nobody knows whether there are any */
        return FAIL(error, gate->fault.code, "cannot read the tokens: %s", gate->fault.message);
    adopt_tokens(gate);
    return true;
}

void gate_stop(struct gate *gate)
{
    if (!uv_is_closing((uv_handle_t *)&gate->timer))
        uv_close((uv_handle_t *)&gate->timer, NULL);
}

void gate_close(struct gate *gate)
{
    gate_stop(gate);
    pool_close(&gate->workers);
    gate->disk->destroy(gate->disk);
    ARRAY_FREE(gate->bare_networks.list);
    ARRAY_FREE(gate->files.tokens);
    ARRAY_FREE(gate->read.tokens);
    MAP_FREE(gate->quotas);
}
