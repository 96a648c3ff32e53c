/* Opening the catalog, and keeping it in step with packs and live traces. */
#include "storage/catalog/schema.h"
#include "storage/read/wall_time.h"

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

StoredTrace *row_trace(struct database *database, sqlite3_stmt *row, int column)
{
    const struct bytes bytes = database_bytes(row, column);
    if (bytes.size == 0)
        return NULL;
    StoredTrace *trace = stored_trace__unpack(NULL, bytes.size, bytes.data);
    if (!trace)
        error_set(&database->failure, ERROR_DAMAGED,
                  "the catalog is damaged: run tracewelld check --repair");
    return trace;
}

void rows_to_ids(struct database *database, sqlite3_stmt *rows, struct id_list *found)
{
    while (database_next(database, rows))
        ARRAY_PUSH(found->ids, row_id(rows, 0));
}

/* Writes a trace as `pack` saved it, or as a preview if that is 0. Returns its row. */
static int64_t put_trace(struct database *database, const StoredTrace *trace, uint64_t pack)
{
    const struct sql_value id = SQL_BLOB(message_bytes(trace->id));
    const TraceFacts *facts = trace->facts;
    const int64_t offset = wall_offset_at(trace, INT64_MAX).offset_ns;
    struct buffer packed = {0};
    message_pack(&trace->base, &packed);
    SQL_RUN(
        database,
        "INSERT INTO traces VALUES (NULL, ?1, ?2, iif(?2, ?3, NULL), iif(?2, NULL, ?3), ?4, ?5, ?6,"
        "  ?7, ?8, ?9, iif(?10, ?11, NULL), iif(?10, ?12, NULL), ?13, ?14)"
        " ON CONFLICT(id) DO UPDATE SET pack = iif(?2, ?2, pack), saved = iif(?2, ?3, saved),"
        "  preview = excluded.preview, is_listed = ?5, state = ?7, keep = ?8, received_ns = ?9,"
        "  start_ns = excluded.start_ns, end_ns = excluded.end_ns, size = ?13,"
        "  is_gathered = iif(?2, ?14, is_gathered)",
        id, SQL_INT(pack), SQL_BLOB(buffer_bytes(&packed)), SQL_BLOB(message_bytes(trace->key)),
        SQL_INT(facts->packets > 0), SQL_TEXT(trace->source), SQL_INT(trace->state),
        SQL_INT(trace->settings->keep), SQL_INT(trace->received_ns), SQL_INT(facts->has_events),
        SQL_INT(saturating_add(facts->start_ns, offset)),
        SQL_INT(saturating_add(facts->end_ns, offset)), SQL_INT(trace->bytes_stored),
        SQL_INT(trace->block_count == 0));
    buffer_free(&packed);
    const int64_t row = SQL_RUN(database, "SELECT row FROM traces WHERE id = ?", id);
    SQL_RUN(database, "DELETE FROM labels WHERE row = ?", SQL_INT(row));
    for (size_t i = 0; i < trace->settings->n_labels; i++) {
        const StoredLabel *label = trace->settings->labels[i];
        SQL_RUN(database, "INSERT INTO labels VALUES (?, ?, ?)", SQL_INT(row), SQL_TEXT(label->key),
                SQL_TEXT(label->value));
    }
    return row;
}

static void remove_trace(struct database *database, struct sql_value id)
{
    const int64_t row = SQL_RUN(database, "DELETE FROM traces WHERE id = ? RETURNING row", id);
    SQL_RUN(database, "DELETE FROM labels WHERE row = ?", SQL_INT(row));
    SQL_RUN(database, "DELETE FROM progress WHERE row = ?", SQL_INT(row));
    SQL_RUN(database, "DELETE FROM blocks WHERE id = ?", id);
}

/* A preview may be ahead of the journal, which is about to be replayed in any case. */
static void drop_previews(struct database *database)
{
    struct id_list previewed = {0};
    rows_to_ids(database,
                SQL_QUERY(database, "SELECT id FROM traces WHERE preview NOT NULL", SQL_NO_VALUES),
                &previewed);
    ARRAY_EACH (id, previewed.ids) {
        sqlite3_stmt *row =
            SQL_QUERY(database, "SELECT saved, pack FROM traces WHERE id = ?", SQL_ID(*id));
        StoredTrace *saved = database_next(database, row) ? row_trace(database, row, 0) : NULL;
        if (saved)
            put_trace(database, saved, database_unsigned(row, 1));
        else
            remove_trace(database, SQL_ID(*id));
        MESSAGE_FREE(saved);
    }
    ARRAY_FREE(previewed.ids);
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

static bool reuse(struct database *database, struct error *error)
{
    if (!database_configure(database, error))
        return false;
    database_begin(database);
    if (!SQL_RUN(database, "SELECT user_version = " CATALOG_VERSION " FROM pragma_user_version",
                 SQL_NO_VALUES) &&
        database->failure.code == ERROR_NONE)
        error_set(&database->failure, ERROR_DAMAGED, "the catalog is of another version");
    drop_previews(database);
    return database_end(database, error);
}

struct catalog *catalog_open(const char *path, struct error *error)
{
    struct catalog *catalog = NEW(struct catalog);
    if (database_open(&catalog->database, path, error) &&
        (reuse(&catalog->database, error) ||
         (error->code == ERROR_DAMAGED && catalog_clear(catalog, error))))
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

static void mention(struct database *database, ProtobufCBinaryData id, uint64_t pack)
{
    SQL_RUN(database, "INSERT OR IGNORE INTO mentions VALUES (?, ?)", SQL_BLOB(message_bytes(id)),
            SQL_INT(pack));
}

static void apply_trace(struct database *database, const ManifestTrace *entry, uint64_t pack)
{
    const int64_t row = put_trace(database, entry->trace, pack);
    if (entry->progress.len > 0)
        SQL_RUN(database, "REPLACE INTO progress VALUES (?, ?)", SQL_INT(row),
                SQL_BLOB(message_bytes(entry->progress)));
    else
        SQL_RUN(database, "DELETE FROM progress WHERE row = ?", SQL_INT(row));
    mention(database, entry->trace->id, pack);
}

static void apply_block(struct database *database, const StoredBlock *block, uint64_t pack)
{
    const struct sql_value id = SQL_BLOB(message_bytes(block->trace_id));
    if (block->first_number < block->last_number)
        SQL_RUN(database, "DELETE FROM blocks WHERE id = ? AND first_number BETWEEN ? AND ?", id,
                SQL_INT(block->first_number), SQL_INT(block->last_number));
    SQL_RUN(database,
            "REPLACE INTO blocks(id, " BLOCK_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", id,
            SQL_INT(block->first_number), SQL_INT(block->last_number), SQL_INT(pack),
            SQL_INT(block->offset), SQL_INT(block->size), SQL_INT(block->plain_size),
            SQL_INT(block->header_size), SQL_INT(block->header_checksum),
            SQL_INT(block->is_compact));
    mention(database, block->trace_id, pack);
}

bool catalog_apply(struct catalog *catalog, uint64_t pack, uint64_t size, const Manifest *manifest,
                   struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++)
        apply_trace(database, manifest->traces[i], pack);
    for (size_t i = 0; manifest && i < manifest->n_blocks; i++)
        apply_block(database, manifest->blocks[i], pack);
    for (size_t i = 0; manifest && i < manifest->n_deleted_ids; i++) {
        const struct sql_value id = SQL_BLOB(message_bytes(manifest->deleted_ids[i]));
        remove_trace(database, id);
        SQL_RUN(database, "REPLACE INTO tombstones VALUES (?, ?)", id, SQL_INT(pack));
    }
    SQL_RUN(database,
            "INSERT INTO packs SELECT number, ?2, ?3, " LIVE_BYTES " FROM (SELECT ?1 AS number)",
            SQL_INT(pack), SQL_INT(size), SQL_INT(!manifest));
    return database_end(database, error);
}

bool catalog_preview(struct catalog *catalog, const struct trace_list *changed,
                     const struct id_list *deleted, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    ARRAY_EACH (trace, changed->traces)
        put_trace(database, *trace, 0);
    ARRAY_EACH (id, deleted->ids)
        SQL_RUN(database,
                "UPDATE traces SET is_listed = 0, preview = ifnull(preview, saved) WHERE id = ?",
                SQL_ID(*id));
    return database_end(database, error);
}

bool catalog_read(struct catalog *catalog, struct trace_id id, StoredTrace **trace,
                  struct buffer *progress, struct block_list *blocks, struct error *error)
{
    struct database *database = &catalog->database;
    StoredTrace *saved = NULL;
    database_begin(database);
    if (trace) {
        sqlite3_stmt *row =
            SQL_QUERY(database, "SELECT saved FROM traces WHERE id = ?", SQL_ID(id));
        saved = database_next(database, row) ? row_trace(database, row, 0) : NULL;
    }
    if (progress) {
        sqlite3_stmt *row =
            SQL_QUERY(database, "SELECT bytes FROM traces JOIN progress USING (row) WHERE id = ?",
                      SQL_ID(id));
        if (database_next(database, row))
            buffer_append(progress, database_bytes(row, 0));
    }
    if (blocks) {
        sqlite3_stmt *rows = SQL_QUERY(
            database, "SELECT " BLOCK_COLUMNS " FROM blocks WHERE id = ? ORDER BY first_number",
            SQL_ID(id));
        while (database_next(database, rows))
            ARRAY_PUSH(blocks->blocks, row_block(rows));
    }
    const bool ok = database_end(database, error);
    if (!ok)
        MESSAGE_FREE(saved);
    if (trace)
        *trace = ok ? saved : NULL;
    return ok;
}

bool catalog_find_key(struct catalog *catalog, struct bytes key, struct id_list *found,
                      struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_ids(database, SQL_QUERY(database, "SELECT id FROM traces WHERE key = ?", SQL_BLOB(key)),
                found);
    return database_end(database, error);
}

bool catalog_find_open(struct catalog *catalog, struct id_list *found, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    rows_to_ids(database,
                SQL_QUERY(database, "SELECT id FROM traces WHERE state = 0", SQL_NO_VALUES), found);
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
