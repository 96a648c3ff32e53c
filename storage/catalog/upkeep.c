/* What is still needed of each pack, and which traces are due for gathering or removal. */
#include "storage/catalog/schema.h"

/* If ?1 says that this is a node's catalog, every tombstone is needed: another node may return with
 * the trace at any time. */
#define NEEDED_TOMBSTONES                                                                          \
    "FROM tombstones t WHERE (?1 OR EXISTS (SELECT 1 FROM mentions m WHERE m.id = t.id))"

bool catalog_list_packs(struct catalog *catalog, struct pack_numbers *packs, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *rows =
        SQL_QUERY(database, "SELECT number FROM packs ORDER BY number", SQL_NO_VALUES);
    while (database_next(database, rows))
        ARRAY_PUSH(packs->numbers, database_unsigned(rows, 0));
    return database_end(database, error);
}

bool catalog_has_pack(struct catalog *catalog, uint64_t pack, bool *is_known, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    *is_known = SQL_RUN(database, "SELECT 1 FROM packs WHERE number = ?", SQL_INT(pack));
    return database_end(database, error);
}

/* A lone server has few tombstones, and a node all that there ever were, so each looks for the
 * packs with deleted bytes from the other end. */
bool catalog_pack_usage(struct catalog *catalog, uint32_t node, struct pack_usages *usages,
                        struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *rows =
        SQL_QUERY(database,
                  "SELECT number, size, is_damaged, live_bytes,"
                  "  " LIVE_BYTES " + EXISTS (SELECT 1 " NEEDED_TOMBSTONES " AND t.pack = +number),"
                  "  iif(?1, EXISTS (SELECT 1 FROM mentions m CROSS JOIN tombstones USING (id)"
                  "    WHERE m.pack = +number),"
                  "   number IN (SELECT m.pack FROM tombstones CROSS JOIN mentions m USING (id)))"
                  " FROM packs WHERE NOT ?1 OR number & ?2 = ?1 ORDER BY number",
                  SQL_INT(node), SQL_INT(pack_node(UINT64_MAX)));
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
        database,
        "SELECT saved, contents FROM traces LEFT JOIN progress USING (row) WHERE pack = ?",
        SQL_INT(pack));
    while (database_next(database, rows))
        manifest_add_trace(manifest, row_trace(database, rows, 0), database_bytes(rows, 1));
    rows = SQL_QUERY(database, "SELECT id " NEEDED_TOMBSTONES " AND pack = ?2",
                     SQL_INT(catalog->node), SQL_INT(pack));
    while (database_next(database, rows))
        manifest_add_tombstone(manifest, database_bytes(rows, 0));
    rows = SQL_QUERY(database, "SELECT id, settings FROM edits WHERE pack = ?", SQL_INT(pack));
    while (database_next(database, rows)) {
        EditMarker *edit = MESSAGE_NEW(EditMarker, edit_marker);
        message_set_bytes(&edit->trace_id, database_bytes(rows, 0));
        edit->settings = row_settings(database, rows, 1);
        MESSAGE_APPEND(manifest, edits, edit);
    }
    rows = SQL_QUERY(
        database, "SELECT " BLOCK_COLUMNS ", id, branch FROM blocks WHERE pack = ? ORDER BY offset",
        SQL_INT(pack));
    while (database_next(database, rows))
        ARRAY_PUSH(blocks->blocks, (struct owned_block){row_branch(rows, 9), row_block(rows)});
    return database_end(database, error);
}

bool catalog_forget_pack(struct catalog *catalog, uint64_t pack, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    remove_rows(database, SQL_QUERY(database, "DELETE FROM traces WHERE pack = ? RETURNING row, id",
                                    SQL_INT(pack)));
    SQL_RUN(database, "DELETE FROM blocks WHERE pack = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM edits WHERE pack = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM tombstones WHERE pack = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM mentions WHERE pack = ?", SQL_INT(pack));
    SQL_RUN(database, "DELETE FROM packs WHERE number = ?", SQL_INT(pack));
    return database_end(database, error);
}

bool catalog_find_ungathered(struct catalog *catalog, struct branch_list *found,
                             struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_branches(
        database,
        SQL_QUERY(database, "SELECT id, branch FROM traces WHERE NOT is_gathered ORDER BY row DESC",
                  SQL_NO_VALUES),
        found);
    return database_end(database, error);
}

bool catalog_mark_gathered(struct catalog *catalog, const struct branch_list *traces,
                           struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    ARRAY_EACH (id, traces->ids)
        SQL_RUN(database, "UPDATE traces SET is_gathered = 1 WHERE id = ? AND branch = ?",
                SQL_ID(id->trace), SQL_INT(id->number));
    return database_end(database, error);
}

bool catalog_find_expired(struct catalog *catalog, int64_t before_ns, uint64_t max_bytes,
                          struct id_list *found, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    uint64_t total =
        (uint64_t)SQL_RUN(database, "SELECT sum(size) FROM traces WHERE is_listed", SQL_NO_VALUES);
    sqlite3_stmt *rows =
        SQL_QUERY(database,
                  "SELECT id, size * is_listed, received_ns FROM traces"
                  " WHERE is_current AND state != 0 AND NOT keep ORDER BY received_ns",
                  SQL_NO_VALUES);
    while (database_next(database, rows) &&
           (total > max_bytes || sqlite3_column_int64(rows, 2) < before_ns)) {
        ARRAY_PUSH(found->ids, row_id(rows, 0));
        total -= database_unsigned(rows, 1);
    }
    return database_end(database, error);
}
