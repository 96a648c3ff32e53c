/* What the catalog's files share: its tables, and readers for their rows. */
#pragma once

#include "storage/catalog/catalog.h"
#include "storage/catalog/database.h"

struct catalog {
    struct database database;
    uint32_t node; /* 0 on a lone server */
};

#define CATALOG_VERSION "5"

/* `traces` has a row for each branch. `saved` is the StoredTrace from `pack`, and `preview` a later
 * one. The other columns follow the later, but for the last two. `mentions` says which packs hold
 * anything of a trace, dead or alive: its tombstone is needed for as long as any does. */
#define CATALOG_SCHEMA                                                                             \
    "CREATE TABLE packs(number INTEGER PRIMARY KEY, size, is_damaged, live_bytes);"                \
    "CREATE TABLE traces(row INTEGER PRIMARY KEY, id, branch, pack, saved, preview, key,"          \
    "  is_listed, source TEXT, state, keep, received_ns, start_ns, end_ns, size, is_gathered,"     \
    "  node, parent, first_block, is_current, is_used, can_resume, has_packets, bytes, epoch,"     \
    "  revision, block_count, UNIQUE(id, branch));"                                                \
    "CREATE INDEX by_arrival ON traces(received_ns, id, state, start_ns, end_ns) WHERE is_listed;" \
    "CREATE INDEX by_source ON traces(source, received_ns, id);"                                   \
    "CREATE INDEX by_key ON traces(key) WHERE key NOT NULL;"                                       \
    "CREATE INDEX by_pack ON traces(pack);"                                                        \
    "CREATE INDEX previews ON traces(row) WHERE preview NOT NULL;"                                 \
    "CREATE INDEX open_traces ON traces(row) WHERE state = 0;"                                     \
    "CREATE INDEX ungathered ON traces(row) WHERE NOT is_gathered;"                                \
    "CREATE TABLE labels(row, key, value, PRIMARY KEY(row, key)) WITHOUT ROWID;"                   \
    "CREATE INDEX by_label ON labels(key, value);"                                                 \
    "CREATE TABLE progress(row INTEGER PRIMARY KEY, contents);"                                    \
    "CREATE TABLE blocks(id, branch, first_number, last_number, pack, offset, size, plain_size,"   \
    "  header_size, header_checksum, is_compact, PRIMARY KEY(id, branch, first_number))"           \
    " WITHOUT ROWID;"                                                                              \
    "CREATE INDEX blocks_by_pack ON blocks(pack, size);"                                           \
    "CREATE TABLE mentions(id, pack, PRIMARY KEY(id, pack)) WITHOUT ROWID;"                        \
    "CREATE INDEX mentions_by_pack ON mentions(pack);"                                             \
    "CREATE TABLE tombstones(id PRIMARY KEY, pack) WITHOUT ROWID;"                                 \
    "CREATE INDEX tombstones_by_pack ON tombstones(pack);"                                         \
    "CREATE TABLE edits(id PRIMARY KEY, version, pack, settings) WITHOUT ROWID;"                   \
    "CREATE INDEX edits_by_pack ON edits(pack);"                                                   \
    "CREATE TABLE digests(id UNIQUE, checksum, digest);"                                           \
    "PRAGMA user_version = " CATALOG_VERSION ";"

#define BLOCK_COLUMNS                                                                              \
    "first_number, last_number, pack, offset, size, plain_size, header_size, header_checksum,"     \
    " is_compact"

/* What is needed of the pack `number`. A trace's entry or an edit counts as 100 bytes, which spares
 * reading it. */
#define LIVE_BYTES                                                                                 \
    "((SELECT total(size) FROM blocks WHERE pack = +number)"                                       \
    " + (SELECT 100 * count(*) FROM traces WHERE pack = +number)"                                  \
    " + (SELECT 100 * count(*) FROM edits WHERE pack = +number))"

#define SQL_ID(id) SQL_BLOB(trace_id_bytes(&(id)))

/* From a row that begins with BLOCK_COLUMNS. */
struct block row_block(sqlite3_stmt *row);
struct trace_id row_id(sqlite3_stmt *row, int column);
/* Returns NULL if the column is NULL, or after failing the transaction if it does not decode. */
StoredTrace *row_trace(struct database *database, sqlite3_stmt *row, int column);
TraceSettings *row_settings(struct database *database, sqlite3_stmt *row, int column);
/* From a row's `id` and `branch`. */
struct branch_id row_branch(sqlite3_stmt *row, int column);
/* These append the first columns of every row. */
void rows_to_ids(struct database *database, sqlite3_stmt *rows, struct id_list *found);
void rows_to_branches(struct database *database, sqlite3_stmt *rows, struct branch_list *found);

/* apply.c. Writes a trace as `pack` saved it, or as a preview if that is 0. Returns its row. */
int64_t put_trace(struct catalog *catalog, const StoredTrace *trace, uint64_t pack);
/* The same for rows of `saved`, `pack` and `preview`. */
void put_again(struct catalog *catalog, sqlite3_stmt *rows);
/* Finishes a DELETE from `traces` that returns `row` and `id`. */
void remove_rows(struct database *database, sqlite3_stmt *deletion);
