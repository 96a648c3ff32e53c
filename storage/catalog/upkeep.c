/* What is still needed of each pack, and which traces are due for gathering or removal. */
#include "storage/catalog/schema.h"

#define NEEDED_TOMBSTONES                                                                          \
    "(SELECT * FROM tombstones t WHERE EXISTS (SELECT 1 FROM mentions m WHERE m.id = t.id))"

bool catalog_pack_usage(struct catalog *catalog, struct pack_usages *usages, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *rows =
        SQL_QUERY(database,
                  "SELECT number, size, is_damaged, live_bytes,"
                  "  " LIVE_BYTES " + (number IN (SELECT pack FROM " NEEDED_TOMBSTONES ")),"
                  "  number IN (SELECT m.pack FROM tombstones CROSS JOIN mentions m USING (id))"
                  " FROM packs ORDER BY number",
                  SQL_NO_VALUES);
    while (database_next(database, rows)) {
        const struct pack_usage usage = {
            .number = database_unsigned(rows, 0),
            .size = database_unsigned(rows, 1),
            .is_damaged = database_unsigned(rows, 2),
            .written_live_bytes = database_unsigned(rows, 3),
            .live_bytes = database_unsigned(rows, 4),
            .holds_deleted = database_unsigned(rows, 5),
        };
        ARRAY_PUSH(usages->packs, usage);
    }
    return database_end(database, error);
}

bool catalog_pack_contents(struct catalog *catalog, uint64_t pack, Manifest *manifest,
                           struct owned_blocks *blocks, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *rows = SQL_QUERY(
        database, "SELECT saved, bytes FROM traces LEFT JOIN progress USING (row) WHERE pack = ?",
        SQL_INT(pack));
    while (database_next(database, rows)) {
        ManifestTrace *entry = MESSAGE_NEW(ManifestTrace, manifest_trace);
        entry->trace = row_trace(database, rows, 0);
        message_set_bytes(&entry->progress, database_bytes(rows, 1));
        MESSAGE_APPEND(manifest, traces, entry);
    }
    rows =
        SQL_QUERY(database, "SELECT id FROM " NEEDED_TOMBSTONES " WHERE pack = ?", SQL_INT(pack));
    while (database_next(database, rows)) {
        ProtobufCBinaryData id = {0};
        message_set_bytes(&id, database_bytes(rows, 0));
        MESSAGE_APPEND(manifest, deleted_ids, id);
    }
    rows = SQL_QUERY(database,
                     "SELECT " BLOCK_COLUMNS ", id FROM blocks WHERE pack = ? ORDER BY offset",
                     SQL_INT(pack));
    while (database_next(database, rows))
        ARRAY_PUSH(blocks->blocks, (struct owned_block){row_id(rows, 9), row_block(rows)});
    return database_end(database, error);
}

bool catalog_forget_pack(struct catalog *catalog, uint64_t pack, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    SQL_RUN(database, "DELETE FROM packs WHERE number = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM mentions WHERE pack = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM tombstones WHERE pack = ?", SQL_INT(pack));
    return database_end(database, error);
}

bool catalog_find_ungathered(struct catalog *catalog, struct id_list *found, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_ids(database,
                SQL_QUERY(database, "SELECT id FROM traces WHERE NOT is_gathered ORDER BY row DESC",
                          SQL_NO_VALUES),
                found);
    return database_end(database, error);
}

bool catalog_mark_gathered(struct catalog *catalog, const struct id_list *traces,
                           struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    ARRAY_EACH (id, traces->ids)
        SQL_RUN(database, "UPDATE traces SET is_gathered = 1 WHERE id = ?", SQL_ID(*id));
    return database_end(database, error);
}

bool catalog_find_expired(struct catalog *catalog, int64_t before_ns, uint64_t max_bytes,
                          struct id_list *found, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    uint64_t total =
        (uint64_t)SQL_RUN(database, "SELECT sum(size) FROM traces WHERE is_listed", SQL_NO_VALUES);
    sqlite3_stmt *rows = SQL_QUERY(database,
                                   "SELECT id, size * is_listed, received_ns FROM traces"
                                   " WHERE state != 0 AND NOT keep ORDER BY received_ns",
                                   SQL_NO_VALUES);
    while (database_next(database, rows) &&
           (total > max_bytes || sqlite3_column_int64(rows, 2) < before_ns)) {
        ARRAY_PUSH(found->ids, row_id(rows, 0));
        total -= database_unsigned(rows, 1);
    }
    return database_end(database, error);
}
