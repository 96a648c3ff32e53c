/* Turning a selection into a query. Users' text is only ever bound as a value. */
#include "storage/catalog/schema.h"

#define RARE_LABEL_TRACES 2000

struct query {
    struct database *database;
    struct buffer text;
    ARRAY(struct sql_value) values;
    ARRAY(char *) patterns;
};

static void add(struct query *query, const char *text, struct sql_value value)
{
    buffer_append(&query->text, bytes_of(text));
    if (value.type != 0)
        ARRAY_PUSH(query->values, value);
}

/* SQLite negates a set as [^...], and shells as [!...]. */
static const char *sqlite_glob(struct query *query, const char *glob)
{
    char *pattern = string_copy(bytes_of(glob));
    for (char *set = strstr(pattern, "[!"); set; set = strstr(set, "[!"))
        set[1] = '^';
    ARRAY_PUSH(query->patterns, pattern);
    return pattern;
}

/* The traces with a rare label are best fetched and sorted, and those with a common one found by
 * walking the list. SQLite cannot tell which is which. It uses the key of `labels` only if a +
 * takes the affinity off the row that it is compared with. */
static bool is_rare(struct database *database, const struct selection *selection, const char *key)
{
    int64_t left = RARE_LABEL_TRACES;
    ARRAY_EACH (label, selection->labels)
        if (strcmp(label->key, key) == 0)
            left -= SQL_RUN(
                database,
                "SELECT count(*) FROM (SELECT 1 FROM labels WHERE key = ? AND value = ? LIMIT ?)",
                SQL_TEXT(key), SQL_TEXT(label->value), SQL_INT(left));
    return left > 0;
}

static void select_labels(struct query *query, const struct selection *selection)
{
    ARRAY_EACH (label, selection->labels) {
        const struct label *first = selection->labels.items;
        while (strcmp(first->key, label->key) != 0)
            first++;
        if (first != label)
            continue;
        add(query,
            is_rare(query->database, selection, label->key)
                ? " AND row IN (SELECT row FROM labels WHERE"
                : " AND EXISTS (SELECT 1 FROM labels WHERE labels.row = +traces.row AND",
            SQL_NO_VALUES);
        add(query, " key = ? AND value IN (NULL", SQL_TEXT(label->key));
        ARRAY_EACH (other, selection->labels)
            if (strcmp(other->key, label->key) == 0)
                add(query, ", ?", SQL_TEXT(other->value));
        add(query, "))", SQL_NO_VALUES);
    }
}

static void select_traces(struct query *query, const struct selection *selection)
{
    ARRAY_EACH (id, selection->ids)
        add(query, id == selection->ids.items ? " AND id IN (?" : ", ?", SQL_ID(*id));
    add(query, selection->ids.count > 0 ? ")" : "", SQL_NO_VALUES);
    ARRAY_EACH (source, selection->sources)
        add(query, source == selection->sources.items ? " AND (source GLOB ?" : " OR source GLOB ?",
            SQL_TEXT(sqlite_glob(query, *source)));
    add(query, selection->sources.count > 0 ? ")" : "", SQL_NO_VALUES);
    if (selection->only_sources)
        add(query, " AND source GLOB ?", SQL_TEXT(sqlite_glob(query, selection->only_sources)));
    select_labels(query, selection);
    if (selection->states != 0)
        add(query, " AND (1 << state) & ?", SQL_INT(selection->states));
    if (selection->has_since)
        add(query, " AND end_ns >= ?", SQL_INT(selection->since_ns));
    if (selection->has_until)
        add(query, " AND start_ns < ?", SQL_INT(selection->until_ns));
}

static void read_page(struct database *database, sqlite3_stmt *rows, size_t limit,
                      struct trace_list *list)
{
    while (database_next(database, rows)) {
        list->has_more = list->traces.count == limit;
        StoredTrace *trace = list->has_more ? NULL : row_trace(database, rows, 0);
        if (!trace)
            break;
        ARRAY_PUSH(list->traces, trace);
        list->next = (struct list_cursor){trace->received_ns, trace_id_of(trace->id)};
    }
}

bool catalog_list(struct catalog *catalog, const struct selection *selection,
                  struct list_cursor from, size_t limit, struct trace_list *list,
                  struct error *error)
{
    struct database *database = &catalog->database;
    struct query query = {.database = database};
    database_begin(database);
    add(&query, "SELECT ifnull(preview, saved) FROM traces WHERE is_listed", SQL_NO_VALUES);
    select_traces(&query, selection);
    if (from.received_ns != 0) {
        add(&query, " AND (received_ns, id) < (?", SQL_INT(from.received_ns));
        add(&query, ", ?)", SQL_ID(from.id));
    }
    add(&query, " ORDER BY received_ns DESC, id DESC LIMIT ? + 1", SQL_INT(MIN(limit, INT32_MAX)));
    ARRAY_PUSH(query.values, SQL_NO_VALUES);

    *list = (struct trace_list){0};
    sqlite3_stmt *rows = database_prepare(database, buffer_string(&query.text), query.values.items);
    read_page(database, rows, limit, list);
    sqlite3_finalize(rows);
    const bool ok = database_end(database, error);
    if (!ok)
        trace_list_free(list);

    ARRAY_EACH (pattern, query.patterns)
        free(*pattern);
    ARRAY_FREE(query.patterns);
    ARRAY_FREE(query.values);
    buffer_free(&query.text);
    return ok;
}

void trace_list_free(struct trace_list *list)
{
    ARRAY_EACH (trace, list->traces)
        MESSAGE_FREE(*trace);
    ARRAY_FREE(list->traces);
}
