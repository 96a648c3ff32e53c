/* What the catalog's files share: its tables, and readers for their rows. */
#pragma once

#include "storage/catalog/catalog.h"
#include "storage/catalog/database.h"

struct catalog {
    struct database database;
};

#define CATALOG_VERSION "3"

/* In `traces`, `saved` is the StoredTrace from `pack`, and `preview` a later one; the columns after
 * them are for listing, and follow the later. `mentions` says which packs hold anything of a trace,
 * dead or alive: its tombstone is needed for as long as any does. */
#define CATALOG_SCHEMA                                                                             \
    "CREATE TABLE packs(number INTEGER PRIMARY KEY, size, is_damaged, live_bytes);"                \
    "CREATE TABLE traces(row INTEGER PRIMARY KEY, id UNIQUE, pack, saved, preview, key,"           \
    "  is_listed, source TEXT, state, keep, received_ns, start_ns, end_ns, size, is_gathered);"    \
    "CREATE INDEX by_arrival ON traces(received_ns, id, state, start_ns, end_ns) WHERE is_listed;" \
    "CREATE INDEX by_source ON traces(source, received_ns, id);"                                   \
    "CREATE INDEX by_key ON traces(key) WHERE key NOT NULL;"                                       \
    "CREATE INDEX by_pack ON traces(pack);"                                                        \
    "CREATE INDEX previews ON traces(row) WHERE preview NOT NULL;"                                 \
    "CREATE INDEX open_traces ON traces(row) WHERE state = 0;"                                     \
    "CREATE INDEX ungathered ON traces(row) WHERE NOT is_gathered;"                                \
    "CREATE TABLE labels(row, key, value, PRIMARY KEY(row, key)) WITHOUT ROWID;"                   \
    "CREATE INDEX by_label ON labels(key, value);"                                                 \
    "CREATE TABLE progress(row INTEGER PRIMARY KEY, bytes);"                                       \
    "CREATE TABLE blocks(id, first_number, last_number, pack, offset, size, plain_size,"           \
    "  header_size, header_checksum, is_compact, PRIMARY KEY(id, first_number)) WITHOUT ROWID;"    \
    "CREATE INDEX blocks_by_pack ON blocks(pack, size);"                                           \
    "CREATE TABLE mentions(id, pack, PRIMARY KEY(id, pack)) WITHOUT ROWID;"                        \
    "CREATE INDEX mentions_by_pack ON mentions(pack);"                                             \
    "CREATE TABLE tombstones(id PRIMARY KEY, pack) WITHOUT ROWID;"                                 \
    "PRAGMA user_version = " CATALOG_VERSION ";"

#define BLOCK_COLUMNS                                                                              \
    "first_number, last_number, pack, offset, size, plain_size, header_size, header_checksum,"     \
    " is_compact"

/* What is needed of the pack `number`. A trace's entry counts as 100 bytes, which spares reading
 * it. */
#define LIVE_BYTES                                                                                 \
    "((SELECT total(size) FROM blocks WHERE pack = +number)"                                       \
    " + (SELECT 100 * count(*) FROM traces WHERE pack = +number))"

#define SQL_ID(id) SQL_BLOB(trace_id_bytes(&(id)))

/* From a row that begins with BLOCK_COLUMNS. */
struct block row_block(sqlite3_stmt *row);
struct trace_id row_id(sqlite3_stmt *row, int column);
/* Returns NULL if the column is NULL, or after failing the transaction if it does not decode. */
StoredTrace *row_trace(struct database *database, sqlite3_stmt *row, int column);
/* Appends the first column of every row. */
void rows_to_ids(struct database *database, sqlite3_stmt *rows, struct id_list *found);
