/* A store as one node among several that share a bucket. docs/scaling.md has the design.
 *
 * A node writes its journal and packs to its own disk as a lone server does. Its packs go on to its
 * folder in the bucket, in order, and so are its log; it applies the other nodes' logs to its
 * catalog. The catalog comes to the same result in whatever order the logs interleave, and what it
 * no longer needs it never needs again. That is why no node has to agree anything with another.
 *
 * These are the calls that the rest of the store makes, when it has a node. */
#pragma once

#include "storage/usage.h"
#include "storage/write/core.h"

/* node.c. Opening gives the store its `node`, and a disk that also reads from the bucket. */
bool node_open(struct store *store, struct error *error);
void node_free(struct node *node);
/* Brings the catalog up to date, in place of a lone server's recovery of its packs. */
bool node_recover(struct node *node, struct error *error);

/* rounds.c: the node's thread. */
void node_run(struct node *node);
/* Has all who wait for the node look again. */
void node_announce_progress(struct node *node);

/* ship.c. The first three need the upkeep lock. */
uint64_t node_next_pack(struct node *node);
void node_note_pack(struct node *node, uint64_t pack, uint64_t size);
/* The packs so far hold every change up to this ticket. */
void node_note_checkpoint(struct node *node, uint64_t ticket);
void node_add_usage(struct node *node, struct store_usage *usage);
/* Uploads what is left, once the node's thread has stopped. */
bool node_ship_all(struct node *node, struct error *error);

/* markers.c. Each returns once the change is durable, and in the bucket if that is working. */
bool node_edit(struct node *node, struct trace_id id, const struct trace_edit *edit,
               struct error *error);
bool node_delete(struct node *node, const struct id_list *traces, struct error *error);
/* Carries what a manifest says over to the traces that are in memory. */
void node_tell_live_traces(struct node *node, const Manifest *manifest);

/* branches.c */
/* As registry_acquire(), for the branch that readers see. */
struct trace *node_acquire(struct node *node, struct trace_id id, struct error *error);
/* As registry_begin(). It gives `fresh` its id and branch, and its epoch is the next for the key.
 */
struct trace *node_begin(struct node *node, StoredTrace *fresh, uint64_t least_offset, bool *is_new,
                         struct error *error);
/* The catalog has every fork from before the end of a branch as this pack, or an earlier, has it.
 */
uint64_t node_confirmed_pack(const struct node *node);

/* upkeep.c, for compaction. */
/* Lets our packs be confirmed, ends the uploads of departed nodes, and removes the packs that no
 * reader can need. */
bool node_sweep(struct node *node, struct error *error);
/* Appends the packs that this node may compact. */
bool node_pack_usage(struct node *node, struct pack_usages *usages, struct error *error);
