/* Keeping the catalog in step with packs and live traces.
 *
 * A lone server's packs come in order, and each replaces what came before. A node's catalog takes
 * several logs, which interleave differently on each node, so there a change is applied only if it
 * outranks what it would replace. */
#include "storage/catalog/schema.h"
#include "storage/format.h"
#include "storage/read/wall_time.h"

#define ABANDONED "the node that took the upload has left"

static bool is_deleted(struct catalog *catalog, ProtobufCBinaryData id)
{
    return catalog->node != 0 &&
           SQL_RUN(&catalog->database, "SELECT 1 FROM tombstones WHERE id = ?",
                   SQL_BLOB(message_bytes(id)));
}

/* Readers see the branch that has the most, of those whose ancestors' blocks are all known. */
static void elect(struct database *database, struct sql_value id)
{
    if (!SQL_RUN(database, "SELECT count(*) > 1 OR NOT min(is_current) FROM traces WHERE id = ?",
                 id))
        return;
    const int64_t row = SQL_RUN(
        database,
        "WITH RECURSIVE rooted(branch, block_count) AS ("
        "  SELECT branch, block_count FROM traces WHERE id = ?1 AND first_block = 0 UNION"
        "  SELECT t.branch, t.block_count FROM rooted JOIN traces t"
        "  ON t.id = ?1 AND t.parent = rooted.branch AND t.first_block <= rooted.block_count)"
        " SELECT row FROM traces WHERE id = ?1 AND is_used"
        "  AND branch IN (SELECT branch FROM rooted)"
        " ORDER BY has_packets OR can_resume DESC,"
        "  state = 1 DESC, NOT can_resume DESC, bytes DESC, epoch DESC, branch LIMIT 1",
        id);
    SQL_RUN(database,
            "UPDATE traces SET is_current = row = ?2, is_listed = row = ?2 AND has_packets"
            " WHERE id = ?1",
            id, SQL_INT(row));
}

static int64_t put_row(struct catalog *catalog, const StoredTrace *trace, uint64_t pack)
{
    struct database *database = &catalog->database;
    const TraceFacts *facts = trace->facts;
    const int64_t offset = wall_offset_at(trace, INT64_MAX).offset_ns;
    const uint32_t node = trace->node != 0 ? trace->node : catalog->node;
    const bool is_used = trace->revision > 0;
    struct buffer packed = {0};
    message_pack(&trace->base, &packed);
    const int64_t row = SQL_RUN(
        database,
        "INSERT INTO traces VALUES (NULL, ?1, ?15, ?2, iif(?2, ?3, NULL), iif(?2, NULL, ?3), ?4,"
        "  ?5 AND ?19, ?6, ?7, ?8, ?9, iif(?10, ?11, NULL), iif(?10, ?12, NULL), ?13, ?14,"
        "  ?16, ?17, ?18, ?19, ?20, ?21, ?5, ?22, ?23, iif(?2, ?24, 0), iif(?2, ?25, 0))"
        " ON CONFLICT(id, branch) DO UPDATE SET pack = iif(?2, ?2, pack),"
        "  saved = iif(?2, ?3, saved), preview = excluded.preview, is_listed = ?5 AND is_current,"
        "  state = ?7, keep = ?8, received_ns = ?9, start_ns = excluded.start_ns,"
        "  end_ns = excluded.end_ns, size = ?13, is_gathered = iif(?2, ?14, is_gathered),"
        "  is_used = ?20, can_resume = ?21, has_packets = ?5, bytes = ?22, epoch = ?23,"
        "  revision = iif(?2, ?24, revision), block_count = iif(?2, ?25, block_count)"
        " RETURNING row",
        SQL_BLOB(message_bytes(trace->id)), SQL_INT(pack), SQL_BLOB(buffer_bytes(&packed)),
        SQL_BLOB(message_bytes(trace->key)), SQL_INT(facts->packets > 0), SQL_TEXT(trace->source),
        SQL_INT(trace->state), SQL_INT(trace->settings->keep), SQL_INT(trace->received_ns),
        SQL_INT(facts->has_events), SQL_INT(saturating_add(facts->start_ns, offset)),
        SQL_INT(saturating_add(facts->end_ns, offset)), SQL_INT(trace->bytes_stored),
        SQL_INT(trace->block_count == trace->first_block || node != catalog->node),
        SQL_INT(trace->branch), SQL_INT(node), SQL_INT(trace->parent), SQL_INT(trace->first_block),
        SQL_INT(trace->parent == 0 && trace->first_block == 0), SQL_INT(is_used),
        SQL_INT(trace_can_resume(trace)), SQL_INT(trace->bytes_received), SQL_INT(trace->epoch),
        SQL_INT(trace->revision), SQL_INT(trace->block_count));
    buffer_free(&packed);
    SQL_RUN(database, "DELETE FROM labels WHERE row = ?", SQL_INT(row));
    for (size_t i = 0; i < trace->settings->n_labels; i++) {
        const StoredLabel *label = trace->settings->labels[i];
        SQL_RUN(database, "INSERT INTO labels VALUES (?, ?, ?)", SQL_INT(row), SQL_TEXT(label->key),
                SQL_TEXT(label->value));
    }
    return row;
}

/* A trace as a node's catalog has it: with its node, its latest edit, and the keeper's word that
 * the node has left, unless we are that node. */
static void adjust(struct catalog *catalog, StoredTrace *trace, uint64_t pack)
{
    struct database *database = &catalog->database;
    if (trace->node == 0 && pack != 0) /* it began on a lone server */
        trace->node = pack_node(pack);
    if (trace->is_abandoned) {
        trace->is_abandoned = trace->node != catalog->node;
        trace->state = trace->is_abandoned ? TRACE_STATE__TRACE_PARTIAL : TRACE_STATE__TRACE_OPEN;
        message_set_string(&trace->cut_off, bytes_of(trace->is_abandoned ? ABANDONED : ""));
    }
    sqlite3_stmt *edit =
        SQL_QUERY(database, "SELECT settings FROM edits WHERE id = ? AND version > ?",
                  SQL_BLOB(message_bytes(trace->id)), SQL_INT(trace->settings->version));
    TraceSettings *settings =
        database_next(database, edit) ? row_settings(database, edit, 0) : NULL;
    if (settings) {
        MESSAGE_FREE(trace->settings);
        trace->settings = settings;
    }
}

int64_t put_trace(struct catalog *catalog, const StoredTrace *trace, uint64_t pack)
{
    if (catalog->node == 0)
        return put_row(catalog, trace, pack);
    StoredTrace *adjusted = MESSAGE_COPY(StoredTrace, trace);
    adjust(catalog, adjusted, pack);
    const int64_t row = put_row(catalog, adjusted, pack);
    elect(&catalog->database, SQL_BLOB(message_bytes(trace->id)));
    MESSAGE_FREE(adjusted);
    return row;
}

void remove_rows(struct database *database, sqlite3_stmt *deletion)
{
    ARRAY(int64_t) rows = {0};
    struct id_list ids = {0};
    while (database_next(database, deletion)) {
        ARRAY_PUSH(rows, sqlite3_column_int64(deletion, 0));
        ARRAY_PUSH(ids.ids, row_id(deletion, 1));
    }
    ARRAY_EACH (row, rows) {
        SQL_RUN(database, "DELETE FROM labels WHERE row = ?", SQL_INT(*row));
        SQL_RUN(database, "DELETE FROM progress WHERE row = ?", SQL_INT(*row));
    }
    ARRAY_EACH (id, ids.ids)
        elect(database, SQL_ID(*id));
    ARRAY_FREE(rows);
    ARRAY_FREE(ids.ids);
}

static void mention(struct database *database, ProtobufCBinaryData id, uint64_t pack)
{
    SQL_RUN(database, "INSERT OR IGNORE INTO mentions VALUES (?, ?)", SQL_BLOB(message_bytes(id)),
            SQL_INT(pack));
}

static void apply_trace(struct catalog *catalog, const ManifestTrace *entry, uint64_t pack)
{
    struct database *database = &catalog->database;
    const StoredTrace *trace = entry->trace;
    mention(database, trace->id, pack);
    if (is_deleted(catalog, trace->id) ||
        (catalog->node != 0 &&
         SQL_RUN(database,
                 "SELECT (revision, block_count, pack) > (?3, ?4, ?5) FROM traces"
                 " WHERE id = ?1 AND branch = ?2",
                 SQL_BLOB(message_bytes(trace->id)), SQL_INT(trace->branch),
                 SQL_INT(trace->revision), SQL_INT(trace->block_count), SQL_INT(pack))))
        return;
    const int64_t row = put_trace(catalog, trace, pack);
    if (entry->progress.len > 0)
        SQL_RUN(database, "REPLACE INTO progress VALUES (?, ?)", SQL_INT(row),
                SQL_BLOB(message_bytes(entry->progress)));
    else
        SQL_RUN(database, "DELETE FROM progress WHERE row = ?", SQL_INT(row));
}

/* Only a branch's own node gathers its blocks, so of two ranges that meet, one holds the other. */
static bool is_outranked(struct database *database, const StoredBlock *block, uint64_t pack)
{
    return SQL_RUN(database,
                   "SELECT last_number >= ?4 AND"
                   "  (last_number - first_number, is_compact, pack) > (?4 - ?3, ?5, ?6)"
                   " FROM blocks WHERE id = ?1 AND branch = ?2 AND first_number <= ?3"
                   " ORDER BY first_number DESC LIMIT 1",
                   SQL_BLOB(message_bytes(block->trace_id)), SQL_INT(block->branch),
                   SQL_INT(block->first_number), SQL_INT(block->last_number),
                   SQL_INT(block->is_compact), SQL_INT(pack));
}

static void apply_block(struct catalog *catalog, const StoredBlock *block, uint64_t pack)
{
    struct database *database = &catalog->database;
    const struct sql_value id = SQL_BLOB(message_bytes(block->trace_id));
    mention(database, block->trace_id, pack);
    if (is_deleted(catalog, block->trace_id) ||
        (catalog->node != 0 && is_outranked(database, block, pack)))
        return;
    if (block->first_number < block->last_number)
        SQL_RUN(database,
                "DELETE FROM blocks WHERE id = ? AND branch = ? AND first_number BETWEEN ? AND ?",
                id, SQL_INT(block->branch), SQL_INT(block->first_number),
                SQL_INT(block->last_number));
    SQL_RUN(database,
            "REPLACE INTO blocks(id, branch, " BLOCK_COLUMNS ")"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            id, SQL_INT(block->branch), SQL_INT(block->first_number), SQL_INT(block->last_number),
            SQL_INT(pack), SQL_INT(block->offset), SQL_INT(block->size), SQL_INT(block->plain_size),
            SQL_INT(block->header_size), SQL_INT(block->header_checksum),
            SQL_INT(block->is_compact));
}

/* Each row is put again, which gives it the new settings. */
static void apply_edit(struct catalog *catalog, const EditMarker *edit, uint64_t pack)
{
    struct database *database = &catalog->database;
    const struct sql_value id = SQL_BLOB(message_bytes(edit->trace_id));
    mention(database, edit->trace_id, pack);
    if (is_deleted(catalog, edit->trace_id))
        return;
    struct buffer packed = {0};
    message_pack(&edit->settings->base, &packed);
    SQL_RUN(database,
            "INSERT INTO edits VALUES (?1, ?2, ?3, ?4) ON CONFLICT(id) DO UPDATE"
            " SET version = ?2, pack = ?3, settings = ?4 WHERE (?2, ?3) > (version, pack)",
            id, SQL_INT(edit->settings->version), SQL_INT(pack), SQL_BLOB(buffer_bytes(&packed)));
    buffer_free(&packed);
    put_again(catalog,
              SQL_QUERY(database, "SELECT saved, pack, preview FROM traces WHERE id = ?", id));
}

static void apply_tombstone(struct database *database, struct sql_value id, uint64_t pack)
{
    remove_rows(database,
                SQL_QUERY(database, "DELETE FROM traces WHERE id = ? RETURNING row, id", id));
    SQL_RUN(database, "DELETE FROM blocks WHERE id = ?", id);
    SQL_RUN(database, "DELETE FROM edits WHERE id = ?", id);
    SQL_RUN(database, "DELETE FROM digests WHERE id = ?", id);
    SQL_RUN(
        database,
        "INSERT INTO tombstones VALUES (?1, ?2) ON CONFLICT(id) DO UPDATE SET pack = max(pack, ?2)",
        id, SQL_INT(pack));
}

struct version {
    StoredTrace *trace;
    uint64_t pack;
};

void put_again(struct catalog *catalog, sqlite3_stmt *rows)
{
    struct database *database = &catalog->database;
    ARRAY(struct version) versions = {0};
    while (database_next(database, rows)) {
        ARRAY_PUSH(versions,
                   (struct version){row_trace(database, rows, 0), database_unsigned(rows, 1)});
        ARRAY_PUSH(versions, (struct version){row_trace(database, rows, 2), 0});
    }
    ARRAY_EACH (version, versions) {
        if (version->trace)
            put_trace(catalog, version->trace, version->pack);
        MESSAGE_FREE(version->trace);
    }
    ARRAY_FREE(versions);
}

bool catalog_apply(struct catalog *catalog, uint64_t pack, uint64_t size, const Manifest *manifest,
                   struct error *error)
{
    struct database *database = &catalog->database;
    database_begin(database);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++)
        apply_trace(catalog, manifest->traces[i], pack);
    for (size_t i = 0; manifest && i < manifest->n_blocks; i++)
        apply_block(catalog, manifest->blocks[i], pack);
    for (size_t i = 0; manifest && i < manifest->n_edits; i++)
        apply_edit(catalog, manifest->edits[i], pack);
    for (size_t i = 0; manifest && i < manifest->n_deleted_ids; i++)
        apply_tombstone(database, SQL_BLOB(message_bytes(manifest->deleted_ids[i])), pack);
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
        if (!is_deleted(catalog, (*trace)->id))
            put_trace(catalog, *trace, 0);
    ARRAY_EACH (id, deleted->ids)
        SQL_RUN(database,
                "UPDATE traces SET is_listed = 0, preview = ifnull(preview, saved) WHERE id = ?",
                SQL_ID(*id));
    return database_end(database, error);
}
