/* The inside of a node, shared by the files that implement it. */
#pragma once

#include "protocol/upload/frames.h"
#include "storage/bucket/cache.h"
#include "storage/node/node.h"

/* Another node. */
struct peer {
    uint32_t id;
    uint64_t newest_pack; /* of those applied */
    int64_t heard_ns;     /* monotonic */
    int64_t view_ns;      /* as in its last manifest */
};

/* A pack on its way to the bucket. */
struct shipment {
    uint64_t pack;
    uint64_t size;
    uint64_t ticket; /* what is in the bucket once this is; may be 0 */
};

/* A pack of which nothing is needed. */
struct dead_pack {
    uint64_t newest_pack; /* ours, when that was first seen */
    int64_t since_ns;     /* when that one was first seen in the bucket, or 0 */
};

struct upload_key {
    uint8_t bytes[UPLOAD_KEY_BYTES];
};

struct upload_keys {
    ARRAY(struct upload_key) keys;
};

struct node {
    struct store *store;
    const struct node_options *options;
    struct disk *local;
    struct cache *cache;
    uint32_t id;

    pthread_mutex_t beginning; /* held while an upload finds or makes its branch */

    pthread_mutex_t lock; /* taken last; guards this group */
    pthread_cond_t progressed;
    ARRAY(struct shipment) queue; /* oldest first */
    struct upload_keys wanted;    /* whose uploads wait for the next round */
    MAP(struct peer) peers;
    uint64_t rounds_begun;
    bool is_round_wanted;
    uint64_t highest_pack; /* of any node */
    uint64_t newest_pack;  /* our own */
    int64_t published_ns;  /* monotonic, as is the next */
    int64_t followed_ns;   /* when the last whole following began */

    atomic_uint_fast64_t rounds_done;
    atomic_uint_fast64_t shipped_pack;
    atomic_uint_fast64_t shipped_ticket;
    atomic_uint_fast64_t confirmed_pack;
    atomic_bool is_failing;

    /* The node's thread's. */
    struct shipment kept; /* the last one shipped, which stays in packs/ */
    int64_t reconciled_ns;
    int64_t listings; /* that a round makes */
    int64_t paid_ns;  /* the listings so far would have been due by this time */

    MAP(struct dead_pack) dead; /* the compactor's */
};

/* rounds.c. Waits until `counter` reaches `value`, or for as long as a reply may be held up. */
void node_await(struct node *node, const atomic_uint_fast64_t *counter, uint64_t value);

/* ship.c. Uploads the packs up to `last`, or those that it can before the monotonic deadline. */
bool node_ship(struct node *node, uint64_t last, int64_t deadline_ns, struct error *error);
uint64_t node_newest_pack(struct node *node);

/* follow.c. Applies every pack that was in the bucket when it began. */
bool node_follow(struct node *node, struct error *error);
/* Needs the node's lock. */
bool peer_has_departed(const struct node *node, const struct peer *peer);

/* markers.c. Publishes a pack with this manifest, which it takes, and no blocks. */
bool node_publish(struct node *node, Manifest *manifest, struct error *error);

/* branches.c. Publishes a branch of ours for each key whose upload is further on elsewhere. */
bool node_take_over(struct node *node, const struct upload_keys *wanted, bool *did_publish,
                    struct error *error);
