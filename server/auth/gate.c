#include "server/auth/gate.h"

#include <fnmatch.h>
#include <openssl/crypto.h>

static const struct error no_token = {
    ERROR_UNAUTHORIZED, "this server needs a token; `tracewelld token create` makes one"};

bool gate_is_locked(const struct gate *gate)
{
    return gate->watch.files.has_any;
}

const struct token *gate_find_id(const struct gate *gate, const char *id)
{
    const struct token *token = token_files_find(&gate->watch.files, id);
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
    const struct token *known = token_files_find(&gate->watch.files, given.id);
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

/* Nameless uploads from this machine come through a tunnel or a proxy, from many devices. */
static bool is_crowd(const struct claim *claim)
{
    const struct peer *peer = &claim->connection->peer;
    return claim->source && address_is_loopback(&peer->address) &&
           strcmp(claim->source, peer->text.host) == 0;
}

bool gate_admit(struct gate *gate, const struct claim *claim, struct pass *pass,
                struct error *error)
{
    pass->is_lasting =
        claim->is_bare && subnets_contain(&gate->bare_networks, &claim->connection->peer.address);
    if (claim->token)
        memcpy(pass->token_id, claim->token->id, sizeof pass->token_id);
    pass->scope = claim->token ? claim->token->scope : SCOPE_ADMIN;
    pass->quota_keys = quota_keys_for(pass->token_id, claim->source);
    if ((!pass->is_lasting && !check_rights(gate, claim, error)) ||
        !quotas_enter(&gate->quotas, &pass->quota_keys, is_crowd(claim), error))
        return false;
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
    quotas_leave(&pass->gate->quotas, &pass->quota_keys);
    list_remove(&pass->link);
    pass->gate = NULL;
}

uint64_t pass_spend(const struct pass *pass, size_t bytes)
{
    return quotas_spend(&pass->gate->quotas, &pass->quota_keys, bytes);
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

static void on_tokens_changed(struct token_watch *watch)
{
    struct gate *gate = CONTAINER_OF(watch, struct gate, watch);
    if (gate_is_locked(gate))
        revoke_passes(gate);
}

bool gate_open(struct gate *gate, uv_loop_t *loop, struct disk *disk, struct error *error)
{
    gate->quotas.settings = gate->settings;
    gate->watch.changed = on_tokens_changed;
    list_init(&gate->passes);
    if (gate->settings->bare_networks)
        subnets_parse(bytes_of(gate->settings->bare_networks), &gate->bare_networks);
    gate->network->needs_tokens = &gate->watch.files.has_any;
    gate->network->bare_networks = &gate->bare_networks;
    return token_watch_open(&gate->watch, loop, disk, error);
}

void gate_stop(struct gate *gate)
{
    token_watch_stop(&gate->watch);
}

void gate_close(struct gate *gate)
{
    token_watch_close(&gate->watch);
    ARRAY_FREE(gate->bare_networks.list);
    quotas_free(&gate->quotas);
}
