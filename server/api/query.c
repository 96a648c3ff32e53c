#include "server/api/query.h"

#include "protocol/base/text.h"
#include "protocol/base/timespec.h"
#include "server/describe.h"
#include "server/loop/clock.h"
#include "storage/read/activity.h"

#include <ctype.h>

#define DEFAULT_PAGE_TRACES 100
#define MAX_PAGE_TRACES 1000
#define DEFAULT_SEARCH_RESULTS 100
#define DEFAULT_PAD_NS (50 * NS_PER_MS)
#define DEFAULT_BUCKETS 100
#define DEFAULT_TAIL_DELAY_NS (250 * NS_PER_MS)

/* Keeps a copy for as long as the query lasts. */
static char *keep(struct query *query, struct bytes text)
{
    ARRAY_PUSH(query->strings, string_copy(text));
    return ARRAY_LAST(query->strings);
}

static bool parse_id(struct query *query, const char *value)
{
    struct trace_id id;
    if (!trace_id_parse(bytes_of(value), &id))
        return false;
    ARRAY_PUSH(query->selection.ids, id);
    return true;
}

static bool parse_source(struct query *query, const char *value)
{
    ARRAY_PUSH(query->selection.sources, value);
    return value[0];
}

static bool parse_assignment(struct query *query, const char *text, struct label *pair)
{
    const size_t key_size = strcspn(text, "=");
    if (key_size == 0 || !text[key_size])
        return false;
    const struct bytes key = {(const uint8_t *)text, key_size};
    *pair = (struct label){keep(query, key), text + key_size + 1};
    return true;
}

static bool parse_label(struct query *query, const char *value)
{
    struct label label;
    if (!parse_assignment(query, value, &label))
        return false;
    ARRAY_PUSH(query->selection.labels, label);
    return true;
}

static bool parse_state(struct query *query, const char *value)
{
    for (TraceState state = TRACE_STATE__TRACE_OPEN; state <= TRACE_STATE__TRACE_PARTIAL; state++) {
        if (strcmp(value, trace_state_name(state)) == 0) {
            query->selection.states |= 1U << state;
            return true;
        }
    }
    return false;
}

static bool parse_edge(const char *value, struct edge *edge)
{
    const struct bytes text = bytes_of(value);
    if (text_parse_signed(text, &edge->ns))
        edge->kind = EDGE_NATIVE;
    else if (parse_wall_time(text, &edge->ns))
        edge->kind = EDGE_WALL;
    else if (parse_duration(text, &edge->ns))
        edge->kind = EDGE_FROM_START;
    else if (value[0] == '-' && parse_duration(bytes_of(value + 1), &edge->ns))
        *edge = (struct edge){EDGE_FROM_END, -edge->ns};
    return edge->kind != EDGE_NONE;
}

/* The fleet's time has no start, and its end is now. */
static bool parse_moment(const char *value, int64_t *ns)
{
    struct edge edge = {0};
    if (!parse_edge(value, &edge) || edge.kind == EDGE_FROM_START)
        return false;
    *ns = edge.kind == EDGE_FROM_END ? realtime_ns() + edge.ns : edge.ns;
    return true;
}

static bool parse_since(struct query *query, const char *value)
{
    query->selection.has_since = true;
    return parse_moment(value, &query->selection.since_ns);
}

static bool parse_until(struct query *query, const char *value)
{
    query->selection.has_until = true;
    return parse_moment(value, &query->selection.until_ns);
}

static bool parse_count(const char *value, int64_t most, size_t *count)
{
    int64_t number = 0;
    if (!text_parse_signed(bytes_of(value), &number) || number < 1 || number > most)
        return false;
    *count = (size_t)number;
    return true;
}

static bool parse_limit(struct query *query, const char *value)
{
    return parse_count(value, MAX_PAGE_TRACES, &query->limit);
}

static bool parse_buckets(struct query *query, const char *value)
{
    return parse_count(value, MAX_ACTIVITY_BUCKETS, &query->buckets);
}

void cursor_append(struct buffer *out, struct list_cursor cursor)
{
    text_append_signed(out, cursor.received_ns);
    buffer_printf(out, "_%s", trace_id_format(cursor.id).text);
}

static bool parse_cursor(struct query *query, const char *value)
{
    struct bytes text = bytes_of(value);
    const struct bytes received = bytes_split(&text, '_');
    return text_parse_signed(received, &query->cursor.received_ns) &&
           trace_id_parse(text, &query->cursor.id);
}

static bool parse_format(struct query *query, const char *value)
{
    static const char *const names[] = {[DOWNLOAD_PFTRACE] = "pftrace",
                                        [DOWNLOAD_NDJSON] = "ndjson",
                                        [DOWNLOAD_JSON] = "json",
                                        [DOWNLOAD_CSV] = "csv",
                                        [DOWNLOAD_SYSTRACE] = "systrace"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            query->download.format = (enum download_format)i;
            return true;
        }
    }
    return false;
}

/* `is_second` says which of two words it was. */
static bool parse_either(const char *value, const char *first, const char *second, bool *is_second)
{
    *is_second = strcmp(value, second) == 0;
    return *is_second || strcmp(value, first) == 0;
}

static bool parse_intern(struct query *query, const char *value)
{
    return parse_either(value, "1", "0", &query->download.inline_names);
}

static bool parse_compact(struct query *query, const char *value)
{
    return parse_either(value, "0", "1", &query->download.is_compact);
}

static bool parse_from(struct query *query, const char *value)
{
    return parse_edge(value, &query->download.from);
}

static bool parse_to(struct query *query, const char *value)
{
    return parse_edge(value, &query->download.to);
}

static bool add_glob(struct globs *globs, const char *value)
{
    ARRAY_PUSH(globs->patterns, string_copy(bytes_of(value)));
    return value[0];
}

static bool parse_category(struct query *query, const char *value)
{
    return add_glob(&query->filter.categories, value);
}

static bool parse_name(struct query *query, const char *value)
{
    return add_glob(&query->filter.names, value);
}

static bool parse_process(struct query *query, const char *value)
{
    return add_glob(&query->filter.processes, value);
}

static bool parse_pid(struct query *query, const char *value)
{
    int64_t pid = 0;
    if (!text_parse_signed(bytes_of(value), &pid))
        return false;
    ARRAY_PUSH(query->filter.pids, pid);
    return true;
}

static bool parse_min_level(struct query *query, const char *value)
{
    query->filter.min_level = log_level_named(value);
    return query->filter.min_level != LEVEL_NONE;
}

static bool parse_name_by(struct query *query, const char *value)
{
    const struct bytes prefix = BYTES("label:");
    if (!bytes_start_with(bytes_of(value), prefix))
        return strcmp(value, "source") == 0;
    query->download.name_label = value + prefix.size;
    return query->download.name_label[0];
}

static bool parse_align(struct query *query, const char *value)
{
    return parse_either(value, "wall", "start", &query->download.align_starts);
}

static bool parse_clock(struct query *query, const char *value)
{
    return parse_either(value, "corrected", "device", &query->download.trust_device_clocks);
}

static bool parse_tail_format(struct query *query, const char *value)
{
    query->tail.format = strcmp(value, "ndjson") == 0    ? TAIL_NDJSON
                         : strcmp(value, "pftrace") == 0 ? TAIL_PFTRACE
                                                         : TAIL_SSE;
    return query->tail.format != TAIL_SSE || strcmp(value, "sse") == 0;
}

static bool parse_delay(struct query *query, const char *value)
{
    int64_t ms = 0;
    if (!text_parse_signed(bytes_of(value), &ms) || ms < 0 || ms > MAX_TAIL_DELAY_MS)
        return false;
    query->tail.delay_ns = ms * NS_PER_MS;
    return true;
}

static bool parse_results(struct query *query, const char *value)
{
    return parse_count(value, MAX_SEARCH_RESULTS, &query->search.limit);
}

static bool parse_length(const char *value, int64_t *ns)
{
    return parse_duration(bytes_of(value), ns) ||
           (text_parse_signed(bytes_of(value), ns) && *ns >= 0);
}

static bool parse_min_dur(struct query *query, const char *value)
{
    return parse_length(value, &query->search.min_duration_ns);
}

static bool parse_pad(struct query *query, const char *value)
{
    return parse_length(value, &query->search.pad_ns);
}

static bool parse_over(struct query *query, const char *value)
{
    query->search.has_over = true;
    return parse_length(value, &query->search.over_ns);
}

static bool parse_search_from(struct query *query, const char *value)
{
    query->search.from.kind = EDGE_WALL;
    return parse_moment(value, &query->search.from.ns);
}

static bool parse_search_to(struct query *query, const char *value)
{
    query->search.to.kind = EDGE_WALL;
    return parse_moment(value, &query->search.to.ns);
}

static bool parse_argument(struct query *query, const char *value)
{
    struct label argument;
    if (!parse_assignment(query, value, &argument))
        return false;
    search_options_add_argument(&query->search, argument.key, argument.value);
    return true;
}

static bool parse_group_by(struct query *query, const char *value)
{
    bool ok = value[0];
    for (struct bytes rest = bytes_of(value); ok && rest.size > 0;)
        ok = search_options_add_grouping(&query->search, keep(query, bytes_split(&rest, ',')));
    return ok;
}

static bool parse_sort(struct query *query, const char *value)
{
    struct search_options *search = &query->search;
    struct bytes order = bytes_of(value);
    const struct bytes name = bytes_split(&order, ':');
    search->has_sort = true;
    while (search->sort < MEASURE_KIND_COUNT &&
           !bytes_equal(name, bytes_of(measure_names[search->sort])))
        search->sort++;
    return search->sort < MEASURE_KIND_COUNT &&
           (!value[name.size] ||
            parse_either(value + name.size, ":desc", ":asc", &search->is_ascending));
}

#define A_DURATION "a duration such as 16ms, or nanoseconds"
#define A_MOMENT "Unix nanoseconds, an RFC 3339 time, or a time before now such as -30m"
#define AN_EDGE "nanoseconds, an RFC 3339 time, 2.5s from the start or -30s from the end"

enum repeats {
    ONCE,
    MANY
};

static const struct parameter {
    const char *name;
    unsigned groups;
    enum repeats repeats;
    bool (*parse)(struct query *query, const char *value); /* may borrow the value */
    const char *expected;
} parameters[] = {
    {"id", SELECTORS, MANY, parse_id, "a trace id"},
    {"source", SELECTORS, MANY, parse_source, "a glob"},
    {"source", UPLOAD_PARAMETERS, ONCE, parse_source, "a name"},
    {"label", SELECTORS | UPLOAD_PARAMETERS, MANY, parse_label, "KEY=VALUE"},
    {"state", SELECTORS, MANY, parse_state, "open, complete or partial"},
    {"since", SELECTORS, ONCE, parse_since, A_MOMENT},
    {"until", SELECTORS, ONCE, parse_until, A_MOMENT},
    {"limit", PAGING, ONCE, parse_limit, "a number from 1 to 1000"},
    {"cursor", PAGING, ONCE, parse_cursor, "the \"next\" of an earlier page"},
    {"format", READ_OPTIONS, ONCE, parse_format, "pftrace, json, ndjson, csv or systrace"},
    {"compact", READ_OPTIONS, ONCE, parse_compact, "0 or 1"},
    {"intern", READ_OPTIONS, ONCE, parse_intern, "0 or 1"},
    {"from", READ_OPTIONS | ACTIVITY_OPTIONS, ONCE, parse_from, AN_EDGE},
    {"to", READ_OPTIONS | ACTIVITY_OPTIONS, ONCE, parse_to, AN_EDGE},
    {"buckets", ACTIVITY_OPTIONS, ONCE, parse_buckets, "a number from 1 to 1000"},
    {"category", FILTERS, MANY, parse_category, "a glob"},
    {"name", FILTERS, MANY, parse_name, "a glob"},
    {"process", FILTERS, MANY, parse_process, "a glob"},
    {"pid", FILTERS, MANY, parse_pid, "a number"},
    {"min_level", FILTERS, ONCE, parse_min_level, "verbose, debug, info, warn, error or fatal"},
    {"name_by", MERGE_OPTIONS, ONCE, parse_name_by, "source or label:KEY"},
    {"align", MERGE_OPTIONS, ONCE, parse_align, "wall or start"},
    {"clock", MERGE_OPTIONS, ONCE, parse_clock, "corrected or device"},
    {"format", TAIL_OPTIONS, ONCE, parse_tail_format, "sse, ndjson or pftrace"},
    {"delay_ms", TAIL_OPTIONS, ONCE, parse_delay, "a number from 0 to 60000"},
    {"min_dur", SEARCH_OPTIONS, ONCE, parse_min_dur, A_DURATION},
    {"arg", SEARCH_OPTIONS, MANY, parse_argument, "KEY=VALUE"},
    {"from", SEARCH_OPTIONS, ONCE, parse_search_from, A_MOMENT},
    {"to", SEARCH_OPTIONS, ONCE, parse_search_to, A_MOMENT},
    {"limit", SEARCH_OPTIONS, ONCE, parse_results, "a number from 1 to 10000"},
    {"pad", SEARCH_OPTIONS, ONCE, parse_pad, A_DURATION},
    {"group_by", SEARCH_OPTIONS, MANY, parse_group_by,
     "up to 8 different ones of name, process, source, trace, label:KEY and arg:KEY"},
    {"over", SEARCH_OPTIONS, ONCE, parse_over, A_DURATION},
    {"sort", SEARCH_OPTIONS, ONCE, parse_sort,
     "count, total, median, p90, p99, max or over, perhaps followed by :asc or :desc"},
};

/* Returns NULL for a broken escape, or one for a zero byte. */
static const char *decode(struct query *query, struct bytes text)
{
    char *const decoded = keep(query, text);
    char *out = decoded;
    for (const char *in = decoded; *in; in++, out++) {
        *out = (char)(*in == '+' ? ' ' : *in);
        if (*out != '%')
            continue;
        if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
            return NULL;
        *out = (char)strtol((const char[]){in[1], in[2], 0}, NULL, 16);
        if (!*out)
            return NULL;
        in += 2;
    }
    *out = 0;
    return decoded;
}

static bool refuse_unknown(const char *name, unsigned groups, struct error *error)
{
    struct buffer known = {0};
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (parameters[i].groups & groups)
            buffer_printf(&known, "%s%s", known.size > 0 ? ", " : "", parameters[i].name);
    error_set(error, ERROR_BAD_REQUEST, "unknown parameter \"%.100s\": this request takes %s", name,
              known.size > 0 ? buffer_string(&known) : "none");
    buffer_free(&known);
    return false;
}

static bool parse_pair(struct query *query, struct bytes pair, unsigned groups, bool *seen,
                       struct error *error)
{
    const char *name = decode(query, bytes_split(&pair, '='));
    const char *value = decode(query, pair);
    if (!name || !value)
        return FAIL(error, ERROR_BAD_REQUEST, "parameter \"%.100s\" has a bad percent escape",
                    name ? name : "?");
    size_t i = 0;
    while (i < COUNT_OF(parameters) &&
           !((parameters[i].groups & groups) && strcmp(parameters[i].name, name) == 0))
        i++;
    if (i == COUNT_OF(parameters))
        return refuse_unknown(name, groups, error);
    if (seen[i] && parameters[i].repeats == ONCE)
        return FAIL(error, ERROR_BAD_REQUEST, "parameter \"%s\" may be given only once", name);
    seen[i] = true;
    if (parameters[i].groups & FILTERS)
        query->download.filter = &query->filter;
    return parameters[i].parse(query, value) ||
           FAIL(error, ERROR_BAD_REQUEST, "parameter \"%s\" must be %s, not \"%.100s\"", name,
                parameters[i].expected, value);
}

bool query_parse(struct query *query, struct bytes text, unsigned groups, struct error *error)
{
    bool seen[COUNT_OF(parameters)] = {0};
    *query = (struct query){.limit = DEFAULT_PAGE_TRACES,
                            .buckets = DEFAULT_BUCKETS,
                            .tail.delay_ns = DEFAULT_TAIL_DELAY_NS};
    query->search = (struct search_options){.selection = &query->selection,
                                            .filter = &query->filter,
                                            .pad_ns = DEFAULT_PAD_NS,
                                            .limit = DEFAULT_SEARCH_RESULTS};
    while (text.size > 0) {
        const struct bytes pair = bytes_split(&text, '&');
        if (pair.size > 0 && !parse_pair(query, pair, groups, seen, error))
            return false;
    }
    const struct edge from = query->download.from;
    const struct edge to = query->download.to;
    if (from.kind != EDGE_NONE && from.kind == to.kind && from.ns > to.ns)
        return FAIL(error, ERROR_BAD_REQUEST, "parameter \"from\" is later than \"to\"");
    return true;
}

void query_free(struct query *query)
{
    ARRAY_FREE(query->selection.ids);
    ARRAY_FREE(query->selection.sources);
    ARRAY_FREE(query->selection.labels);
    filter_free(&query->filter);
    search_options_free(&query->search);
    ARRAY_EACH (string, query->strings)
        free(*string);
    ARRAY_FREE(query->strings);
}
