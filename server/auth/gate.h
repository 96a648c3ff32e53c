/* Who may do what. Every upload and request holds a pass from the gate, which takes it back when
 * the token is revoked. Runs on the event loop. */
#pragma once

#include "server/auth/quotas.h"
#include "server/auth/token_watch.h"
#include "server/net/network.h"
#include "server/settings.h"

struct gate {
    /* The owner sets these, and the watch's `s3`, before gate_open(). */
    const struct settings *settings;
    struct network *network;

    struct token_watch watch;
    struct subnets bare_networks;
    struct list passes;
    struct quotas quotas;
};

/* Sits inside its owner. */
struct pass {
    /* The owner sets this. It must then stop serving, and may release the pass. */
    void (*revoked)(struct pass *pass, const struct error *cause);
    char token_id[sizeof((struct token *)NULL)->id]; /* empty if it came without one */
    enum scope scope;

    struct gate *gate; /* NULL unless it is held */
    struct list link;
    bool is_lasting; /* it needed no token, and never will */
    struct quota_keys quota_keys;
};

/* What is asked for, and by whom. */
struct claim {
    struct connection *connection;
    const struct token *token; /* or NULL */
    unsigned scopes;           /* any of which will do; admin always does */
    const char *source;        /* for an upload; NULL otherwise */
    bool is_bare;
};

/* Takes `disk`, and reads the tokens once. The gate must be closed even if this fails. */
bool gate_open(struct gate *gate, uv_loop_t *loop, struct disk *disk, struct error *error);
/* Stops watching, so that the loop can run dry. */
void gate_stop(struct gate *gate);
/* Once it has. It must then run again, to close the gate's handles. */
void gate_close(struct gate *gate);

/* Whether every way in needs a token: once there has been one, for good. */
bool gate_is_locked(const struct gate *gate);
/* gate_admit() does this too. HTTP asks first, since that also covers the paths that need no pass,
 * and keeps a reply without TLS from telling whether a token is good. */
bool gate_check_transport(const struct gate *gate, const struct peer *peer, struct error *error);
/* These give a token that is in force, until the loop's next turn; or NULL. */
const struct token *gate_find_id(const struct gate *gate, const char *id);
/* Also gives NULL, but does not fail, for an empty `secret` or a gate that is not locked. */
bool gate_identify(const struct gate *gate, struct bytes secret, const struct token **token,
                   struct error *error);
bool gate_admit(struct gate *gate, const struct claim *claim, struct pass *pass,
                struct error *error);

/* Does nothing to a pass that is not held. */
void pass_release(struct pass *pass);
/* Counts uploaded bytes, and returns the uv_hrtime() before which no more should be read. */
uint64_t pass_spend(const struct pass *pass, size_t bytes);
bool token_covers_source(const char *sources, const char *source);
