/* Opening the catalog, and looking traces up in it. */
#include "storage/catalog/schema.h"

#define MAX_ANCESTORS 1000000 /* only so that a damaged catalog cannot make a loop */

struct block row_block(sqlite3_stmt *row)
{
    return (struct block){
        .first_number = database_unsigned(row, 0),
        .last_number = database_unsigned(row, 1),
        .pack = database_unsigned(row, 2),
        .offset = database_unsigned(row, 3),
        .size = database_unsigned(row, 4),
        .plain_size = database_unsigned(row, 5),
        .header_size = (uint32_t)database_unsigned(row, 6),
        .header_checksum = database_unsigned(row, 7),
        .is_compact = database_unsigned(row, 8),
    };
}

struct trace_id row_id(sqlite3_stmt *row, int column)
{
    return trace_id_of(message_borrow(database_bytes(row, column)));
}

struct branch_id row_branch(sqlite3_stmt *row, int column)
{
    return (struct branch_id){row_id(row, column), (uint32_t)database_unsigned(row, column + 1)};
}

static ProtobufCMessage *row_message(struct database *database, struct bytes bytes,
                                     const ProtobufCMessageDescriptor *descriptor)
{
    if (bytes.size == 0)
        return NULL;
    ProtobufCMessage *message = protobuf_c_message_unpack(descriptor, NULL, bytes.size, bytes.data);
    if (!message)
        error_set(&database->failure, ERROR_DAMAGED,
                  "the catalog is damaged: run tracewelld check --repair");
    return message;
}

StoredTrace *row_trace(struct database *database, sqlite3_stmt *row, int column)
{
    return (StoredTrace *)row_message(database, database_bytes(row, column),
                                      &stored_trace__descriptor);
}

TraceSettings *row_settings(struct database *database, sqlite3_stmt *row, int column)
{
    return (TraceSettings *)row_message(database, database_bytes(row, column),
                                        &trace_settings__descriptor);
}

void rows_to_ids(struct database *database, sqlite3_stmt *rows, struct id_list *found)
{
    while (database_next(database, rows))
        ARRAY_PUSH(found->ids, row_id(rows, 0));
}

void rows_to_branches(struct database *database, sqlite3_stmt *rows, struct branch_list *found)
{
    while (database_next(database, rows))
        ARRAY_PUSH(found->ids, row_branch(rows, 0));
}

/* A preview may be ahead of the journal, which is about to be replayed in any case. */
static void drop_previews(struct catalog *catalog)
{
    struct database *database = &catalog->database;
    remove_rows(
        database,
        SQL_QUERY(database,
                  "DELETE FROM traces WHERE preview NOT NULL AND saved IS NULL RETURNING row, id",
                  SQL_NO_VALUES));
    put_again(catalog,
              SQL_QUERY(database, "SELECT saved, pack, NULL FROM traces WHERE preview NOT NULL",
                        SQL_NO_VALUES));
    SQL_RUN(database, "DELETE FROM digests WHERE id NOT IN (SELECT id FROM traces)", SQL_NO_VALUES);
}

/* SQLite's own way to empty a database, which works on a damaged one too. */
static void reset_file(struct database *database)
{
    database->failure.code = ERROR_NONE;
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_RESET_DATABASE, 1, 0);
    database_script(database, "VACUUM");
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_RESET_DATABASE, 0, 0);
}

bool catalog_clear(struct catalog *catalog, struct error *error)
{
    reset_file(&catalog->database);
    if (!database_configure(&catalog->database, error))
        return false;
    database_begin(&catalog->database);
    database_script(&catalog->database, CATALOG_SCHEMA);
    return database_end(&catalog->database, error);
}

static bool reuse(struct catalog *catalog, struct error *error)
{
    struct database *database = &catalog->database;
    if (!database_configure(database, error))
        return false;
    database_begin(database);
    if (!SQL_RUN(database, "SELECT user_version = " CATALOG_VERSION " FROM pragma_user_version",
                 SQL_NO_VALUES) &&
        database->failure.code == ERROR_NONE)
        error_set(&database->failure, ERROR_DAMAGED, "the catalog is of another version");
    drop_previews(catalog);
    return database_end(database, error);
}

struct catalog *catalog_open(const char *path, uint32_t node, struct error *error)
{
    struct catalog *catalog = NEW(struct catalog);
    catalog->node = node;
    if (database_open(&catalog->database, path, error) &&
        (reuse(catalog, error) || (error->code == ERROR_DAMAGED && catalog_clear(catalog, error))))
        return catalog;
    catalog_close(catalog);
    return NULL;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog)
        database_close(&catalog->database);
    free(catalog);
}

bool catalog_verify(struct catalog *catalog, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    if (SQL_RUN(database,
                "SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'",
                SQL_NO_VALUES) > 0)
        error_set(&database->failure, ERROR_DAMAGED, "the catalog is damaged");
    return database_end(database, error);
}

/* Appends a branch's blocks, and ahead of them those that it shares with its parent. */
static void read_blocks(struct database *database, struct branch_id id, struct block_list *list)
{
    struct part {
        uint32_t branch;
        int64_t until;
    };
    ARRAY(struct part) parts = {0};
    for (struct part part = {id.number, INT64_MAX}; part.until > 0;) {
        ARRAY_PUSH(parts, part);
        sqlite3_stmt *row = SQL_QUERY(
            database, "SELECT parent, first_block FROM traces WHERE id = ? AND branch = ?",
            SQL_ID(id.trace), SQL_INT(part.branch));
        const bool is_there = parts.count < MAX_ANCESTORS && database_next(database, row);
        part.branch = is_there ? (uint32_t)database_unsigned(row, 0) : 0;
        part.until = is_there ? sqlite3_column_int64(row, 1) : 0;
    }
    for (size_t i = parts.count; i-- > 0;) {
        sqlite3_stmt *rows = SQL_QUERY(
            database,
            "SELECT " BLOCK_COLUMNS " FROM blocks"
            " WHERE id = ? AND branch = ? AND last_number < ? ORDER BY first_number",
            SQL_ID(id.trace), SQL_INT(parts.items[i].branch), SQL_INT(parts.items[i].until));
        while (database_next(database, rows))
            ARRAY_PUSH(list->blocks, row_block(rows));
    }
    ARRAY_FREE(parts);
}

bool catalog_read(struct catalog *catalog, struct branch_id id, StoredTrace **trace,
                  struct buffer *progress, struct block_list *blocks, struct error *error)
{
    struct database *database = &catalog->database;
    StoredTrace *saved = NULL;
    database_begin(database);
    if (trace) {
        sqlite3_stmt *row =
            SQL_QUERY(database, "SELECT saved FROM traces WHERE id = ? AND branch = ?",
                      SQL_ID(id.trace), SQL_INT(id.number));
        saved = database_next(database, row) ? row_trace(database, row, 0) : NULL;
    }
    if (progress) {
        sqlite3_stmt *row = SQL_QUERY(
            database,
            "SELECT contents FROM traces JOIN progress USING (row) WHERE id = ? AND branch = ?",
            SQL_ID(id.trace), SQL_INT(id.number));
        if (database_next(database, row))
            buffer_append(progress, database_bytes(row, 0));
    }
    if (blocks)
        read_blocks(database, id, blocks);
    const bool ok = database_end(database, error);
    if (!ok)
        MESSAGE_FREE(saved);
    if (trace)
        *trace = ok ? saved : NULL;
    return ok;
}

bool catalog_list_branches(struct catalog *catalog, struct trace_id id, struct branch_infos *all,
                           struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *rows =
        SQL_QUERY(database,
                  "SELECT id, branch, node, parent, first_block, epoch, bytes, block_count, pack,"
                  " can_resume, is_used, is_current, NOT (has_packets OR can_resume)"
                  " FROM traces WHERE id = ?",
                  SQL_ID(id));
    while (database_next(database, rows)) {
        const struct branch_info branch = {
            .id = row_branch(rows, 0),
            .node = (uint32_t)database_unsigned(rows, 2),
            .parent = (uint32_t)database_unsigned(rows, 3),
            .first_block = database_unsigned(rows, 4),
            .epoch = database_unsigned(rows, 5),
            .bytes = database_unsigned(rows, 6),
            .block_count = database_unsigned(rows, 7),
            .pack = database_unsigned(rows, 8),
            .can_resume = database_unsigned(rows, 9),
            .is_used = database_unsigned(rows, 10),
            .is_current = database_unsigned(rows, 11),
            .is_void = database_unsigned(rows, 12),
        };
        ARRAY_PUSH(all->branches, branch);
    }
    return database_end(database, error);
}

bool catalog_find_key(struct catalog *catalog, struct bytes key, struct id_list *found,
                      struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_ids(database,
                SQL_QUERY(database, "SELECT DISTINCT id FROM traces WHERE key = ? ORDER BY id",
                          SQL_BLOB(key)),
                found);
    return database_end(database, error);
}

bool catalog_find_open(struct catalog *catalog, uint32_t node, struct branch_list *found,
                       struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_branches(database,
                     SQL_QUERY(database,
                               "SELECT id, branch FROM traces WHERE state = 0 AND node = ?",
                               SQL_INT(node)),
                     found);
    return database_end(database, error);
}

bool catalog_is_deleted(struct catalog *catalog, struct trace_id id, bool *is_deleted,
                        struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    *is_deleted = SQL_RUN(database, "SELECT 1 FROM tombstones WHERE id = ?", SQL_ID(id));
    return database_end(database, error);
}
