/* The saved digests of traces: see storage/find/digests.h. */
#include "storage/catalog/schema.h"

#include <xxhash.h>

bool catalog_save_digest(struct catalog *catalog, struct trace_id id, uint64_t version,
                         struct bytes digest, struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    SQL_RUN(database,
            "REPLACE INTO digests SELECT ?1, ?2, ?3"
            " WHERE NOT EXISTS (SELECT 1 FROM tombstones WHERE id = ?1)",
            SQL_ID(id), SQL_INT(XXH3_64bits_withSeed(digest.data, digest.size, version)),
            SQL_BLOB(digest));
    return database_end(database, error);
}

bool catalog_load_digest(struct catalog *catalog, struct trace_id id, uint64_t version,
                         struct buffer *digest)
{
    struct database *database = &catalog->database;
    database_begin(database);
    sqlite3_stmt *row =
        SQL_QUERY(database, "SELECT checksum, digest FROM digests WHERE id = ?", SQL_ID(id));
    bool is_found = database_next(database, row);
    if (is_found) {
        const struct bytes saved = database_bytes(row, 1);
        is_found =
            XXH3_64bits_withSeed(saved.data, saved.size, version) == database_unsigned(row, 0);
        if (is_found)
            buffer_assign(digest, saved);
    }
    struct error ignored;
    database_end(database, &ignored);
    return is_found;
}
