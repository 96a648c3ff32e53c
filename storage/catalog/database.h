/* A thin layer over SQLite. Work happens between database_begin() and database_end(), which hold
 * the connection's lock and one transaction. The first failure makes the steps after it do nothing,
 * and is reported once, at the end. */
#pragma once

#include "protocol/base/error.h"
#include "protocol/base/map.h"

#include <pthread.h>
#include <sqlite3.h>

struct database {
    sqlite3 *connection;
    pthread_mutex_t lock;
    MAP(sqlite3_stmt *) prepared; /* by the address of their text */
    struct error failure;
};

struct sql_value {
    int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list */
    int64_t integer;
    struct bytes bytes; /* borrowed until the last row has been read; an empty blob is NULL */
};

#define SQL_INT(value) ((struct sql_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define SQL_TEXT(value) ((struct sql_value){.type = SQLITE_TEXT, .bytes = bytes_of(value)})
#define SQL_BLOB(value) ((struct sql_value){.type = SQLITE_BLOB, .bytes = (value)})
#define SQL_NO_VALUES ((struct sql_value){0})
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, SQL_NO_VALUES})

/* These take a string literal, whose statement is prepared once. */
#define SQL_QUERY(database, text, ...) database_query(database, "" text, SQL_VALUES(__VA_ARGS__))
#define SQL_RUN(database, text, ...)                                                               \
    database_finish(database, SQL_QUERY(database, text, __VA_ARGS__))

bool database_open(struct database *database, const char *path, struct error *error);
/* The first step that reads the file, so the first that can find it damaged. */
bool database_configure(struct database *database, struct error *error);
void database_close(struct database *database);

void database_begin(struct database *database);
bool database_end(struct database *database, struct error *error);

/* Runs statements that take no values. */
void database_script(struct database *database, const char *script);
/* For text that is built at run time. The caller finalises the result, which may be NULL. */
sqlite3_stmt *database_prepare(struct database *database, const char *text,
                               const struct sql_value *values);
sqlite3_stmt *database_query(struct database *database, const char *literal,
                             const struct sql_value *values);
bool database_next(struct database *database, sqlite3_stmt *statement);
/* Runs a statement to its end, and returns the first value of its last row, or 0. */
int64_t database_finish(struct database *database, sqlite3_stmt *statement);

/* Borrowed until the next step. */
struct bytes database_bytes(sqlite3_stmt *statement, int column);
uint64_t database_unsigned(sqlite3_stmt *statement, int column);
