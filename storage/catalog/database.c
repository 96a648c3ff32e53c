#include "storage/catalog/database.h"

static bool check(struct database *database, int result)
{
    const bool ok = result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE;
    if (!ok && database->failure.code == ERROR_NONE) {
        const bool is_damage = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
        error_set(&database->failure, is_damage ? ERROR_DAMAGED : ERROR_DISK, "the catalog: %s",
                  sqlite3_errmsg(database->connection));
    }
    return database->failure.code == ERROR_NONE;
}

static bool report(const struct database *database, struct error *error)
{
    if (database->failure.code != ERROR_NONE)
        *error = database->failure;
    return database->failure.code == ERROR_NONE;
}

void database_script(struct database *database, const char *script)
{
    if (database->failure.code == ERROR_NONE)
        check(database, sqlite3_exec(database->connection, script, NULL, NULL, NULL));
}

bool database_open(struct database *database, const char *path, struct error *error)
{
    *database = (struct database){0};
    pthread_mutex_init(&database->lock, NULL);
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    check(database, sqlite3_open_v2(path, &database->connection, flags, NULL));
    return report(database, error);
}

/* The catalog can be made again from the packs, so after a power cut it need only be consistent,
 * not current. Exclusive locking spares the shared-memory file. */
bool database_configure(struct database *database, struct error *error)
{
    database_script(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = FULL;"
                              "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                              "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -16384;"
                              "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST;");
    return report(database, error);
}

void database_close(struct database *database)
{
    MAP_EACH (statement, database->prepared)
        sqlite3_finalize(*statement);
    MAP_FREE(database->prepared);
    sqlite3_close(database->connection);
    pthread_mutex_destroy(&database->lock);
}

void database_begin(struct database *database)
{
    pthread_mutex_lock(&database->lock);
    database->failure.code = ERROR_NONE;
    SQL_RUN(database, "BEGIN", SQL_NO_VALUES);
}

bool database_end(struct database *database, struct error *error)
{
    MAP_EACH (statement, database->prepared)
        sqlite3_reset(*statement);
    SQL_RUN(database, "COMMIT", SQL_NO_VALUES);
    const bool ok = report(database, error);
    if (!ok)
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&database->lock);
    return ok;
}

static void bind_values(struct database *database, sqlite3_stmt *statement,
                        const struct sql_value *values)
{
    for (int i = 1; statement && values->type != 0; i++, values++) {
        const struct bytes bytes = values->bytes;
        if (values->type == SQLITE_INTEGER)
            check(database, sqlite3_bind_int64(statement, i, values->integer));
        else if (values->type == SQLITE_TEXT)
            check(database, sqlite3_bind_text64(statement, i, (const char *)bytes.data, bytes.size,
                                                SQLITE_STATIC, SQLITE_UTF8));
        else
            check(database, sqlite3_bind_blob64(statement, i, bytes.size > 0 ? bytes.data : NULL,
                                                bytes.size, SQLITE_STATIC));
    }
}

sqlite3_stmt *database_prepare(struct database *database, const char *text,
                               const struct sql_value *values)
{
    sqlite3_stmt *statement = NULL;
    check(database, sqlite3_prepare_v2(database->connection, text, -1, &statement, NULL));
    bind_values(database, statement, values);
    return statement;
}

sqlite3_stmt *database_query(struct database *database, const char *literal,
                             const struct sql_value *values)
{
    sqlite3_stmt **statement = MAP_AT(database->prepared, KEY(0, (uintptr_t)literal));
    if (!*statement)
        *statement = database_prepare(database, literal, &SQL_NO_VALUES);
    sqlite3_reset(*statement);
    bind_values(database, *statement, values);
    return *statement;
}

bool database_next(struct database *database, sqlite3_stmt *statement)
{
    if (database->failure.code != ERROR_NONE)
        return false;
    const int result = sqlite3_step(statement);
    return check(database, result) && result == SQLITE_ROW;
}

int64_t database_finish(struct database *database, sqlite3_stmt *statement)
{
    int64_t value = 0;
    while (database_next(database, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}

struct bytes database_bytes(sqlite3_stmt *statement, int column)
{
    const uint8_t *data = sqlite3_column_blob(statement, column);
    return (struct bytes){data, (size_t)sqlite3_column_bytes(statement, column)};
}

uint64_t database_unsigned(sqlite3_stmt *statement, int column)
{
    return (uint64_t)sqlite3_column_int64(statement, column);
}
