/* A group's key has a protobuf field for each grouping: its value, or the number 0 if none. */
#include "storage/find/groups.h"

#include "protocol/output/json_text.h"
#include "protocol/wire/encoder.h"
#include "storage/find/arguments.h"
#include "storage/find/hits.h"
#include "storage/write/labels.h"

#include <inttypes.h>

bool groups_need_arguments(const struct search_options *options)
{
    ARRAY_EACH (grouping, options->groupings)
        if (grouping->kind == BY_ARGUMENT)
            return true;
    return false;
}

static struct bytes label_of(const StoredTrace *trace, const char *key)
{
    const char *value = label_value(trace->settings, key);
    return value ? bytes_of(value) : (struct bytes){0};
}

static uint32_t group_of(struct groups *groups, const StoredTrace *trace, const struct event *slice,
                         const struct token *arguments)
{
    groups->key.size = 0;
    ARRAY_EACH (grouping, groups->options->groupings) {
        const struct bytes value = grouping->kind == BY_NAME      ? slice->name
                                   : grouping->kind == BY_PROCESS ? slice->process
                                   : grouping->kind == BY_SOURCE  ? bytes_of(trace->source)
                                   : grouping->kind == BY_TRACE   ? message_bytes(trace->id)
                                   : grouping->kind == BY_LABEL
                                       ? label_of(trace, grouping->key)
                                       : argument_value(arguments, grouping->key);
        if (value.data)
            encode_bytes(&groups->key, 1, value);
        else
            encode_uint(&groups->key, 1, 0);
    }
    const uint32_t row = distributions_row(&groups->rows, buffer_bytes(&groups->key));
    if (row == groups->extras.count)
        ARRAY_PUSH(groups->extras, (struct group_extras){0});
    return row;
}

/* A digest knows no thread or track, and the reply must not depend on whether one was used. */
static void add_sums(struct groups *groups, uint32_t row, struct sums sums,
                     const StoredTrace *trace, const struct event *longest)
{
    if (!distributions_add_sums(&groups->rows, row, sums))
        return;
    struct event brief = *longest;
    brief.has_tid = false;
    brief.thread = brief.track = (struct bytes){0};
    brief.level = LEVEL_NONE;
    struct buffer *json = &groups->extras.items[row].longest;
    groups->longest_bytes -= json->capacity;
    json->size = 0;
    hit_write(trace, &brief, NULL, groups->options->pad_ns, json);
    groups->longest_bytes += json->capacity;
}

void groups_add_slice(struct groups *groups, struct scan *scan, const struct event *slice)
{
    const struct token *arguments =
        groups_need_arguments(groups->options) ? scan_arguments(scan) : NULL;
    const struct cell cell = {group_of(groups, scan_trace(scan), slice, arguments),
                              bucket_of(slice->duration), 1};
    add_sums(groups, cell.row, sums_of(slice->duration), scan_trace(scan), slice);
    distributions_add_cell(&groups->rows, cell);
    groups->extras.items[cell.row].over_count += slice->duration > groups->options->over_ns;
}

static bool is_divided(struct digest_row *row, const struct search_options *options)
{
    const struct sums sums = row->sums;
    if (sums.min < options->min_duration_ns)
        return sums.max >= options->min_duration_ns;
    const uint32_t bucket = bucket_of(options->over_ns);
    if (options->over_ns < sums.min || options->over_ns >= sums.max ||
        options->over_ns == bucket_edge(bucket))
        return false;
    for (struct cell cell; digest_next_cell(row, &cell);)
        if (cell.bucket == bucket)
            return true;
    return false;
}

bool groups_add_digest(struct groups *groups, const StoredTrace *trace,
                       struct digest_reader *reader)
{
    const struct search_options *options = groups->options;
    const uint32_t over_bucket = bucket_of(options->over_ns);
    const bool may_divide =
        options->min_duration_ns > 0 || options->over_ns != bucket_edge(over_bucket);
    struct digest_row *row = NULL;
    while (may_divide && (row = digest_next(reader, options->filter)) != NULL)
        if (is_divided(row, options))
            return false;
    digest_rewind(reader);
    while ((row = digest_next(reader, options->filter)) != NULL) {
        if (row->sums.max < options->min_duration_ns)
            continue;
        struct cell cell = {.row = group_of(groups, trace, &row->longest, NULL)};
        add_sums(groups, cell.row, row->sums, trace, &row->longest);
        while (digest_next_cell(row, &cell)) {
            distributions_add_cell(&groups->rows, cell);
            if (cell.bucket > over_bucket || row->sums.min > options->over_ns)
                groups->extras.items[cell.row].over_count += cell.count;
        }
    }
    return true;
}

static int64_t duration_measure(const struct distribution *row, enum measure measure)
{
    static const unsigned percents[MEASURE_KIND_COUNT] = {
        [MEASURE_MEDIAN] = 50, [MEASURE_P90] = 90, [MEASURE_P99] = 99, [MEASURE_MAX] = 100};
    return measure == MEASURE_TOTAL ? row->sums.total
                                    : distribution_percentile(row, percents[measure]);
}

static double measure_of(const struct groups *groups, uint32_t group, enum measure measure)
{
    const struct distribution *row = &groups->rows.rows.values[group];
    if (measure == MEASURE_OVER)
        return (double)groups->extras.items[group].over_count / (double)row->sums.count;
    return measure == MEASURE_COUNT ? (double)row->sums.count
                                    : (double)duration_measure(row, measure);
}

static void write_key(const struct groups *groups, struct bytes key, struct buffer *out)
{
    buffer_append(out, BYTES("\"key\":{"));
    const struct grouping *grouping = groups->options->groupings.items;
    for (struct field value; scan_field(&key, &value); grouping++) {
        json_write_key(out, bytes_of(grouping->title));
        if (value.type != WIRE_BYTES)
            buffer_append(out, BYTES("null"));
        else if (grouping->kind == BY_TRACE)
            buffer_printf(out, "\"%s\"",
                          trace_id_format(trace_id_of(message_borrow(value.bytes))).text);
        else
            text_append_json(out, value.bytes);
        buffer_append_byte(out, ',');
    }
    json_close(out, '}');
}

/* 0, 1, 2, 5, 10, 20 and so on. Each is a bucket's edge. */
static int64_t next_step(int64_t step)
{
    int64_t digit = step;
    while (digit >= 10)
        digit /= 10;
    return step == 0 ? 1 : saturating_add(saturating_mul(step, 2), digit == 2 ? step / 2 : 0);
}

static void write_histogram(const struct distribution *row, struct buffer *out)
{
    buffer_append(out, BYTES("\"histogram\":["));
    const struct cell *cell = row->cells;
    const struct cell *const end = cell + row->cell_count;
    for (int64_t step = 0; cell < end; step = next_step(step)) {
        uint64_t count = 0;
        for (const uint32_t last = bucket_of(step); cell < end && cell->bucket <= last; cell++)
            count += cell->count;
        if (cell > row->cells)
            buffer_printf(out, "{\"le\":\"%" PRId64 "\",\"count\":%" PRIu64 "},", step, count);
    }
    json_close(out, ']');
}

static void write_group(const struct groups *groups, uint32_t group, struct buffer *out)
{
    const struct distribution *row = &groups->rows.rows.values[group];
    const struct group_extras *extras = &groups->extras.items[group];
    buffer_append_byte(out, '{');
    write_key(groups, distribution_key(&groups->rows, row), out);
    buffer_printf(out, ",\"count\":%" PRIu64 ",", row->sums.count);
    for (enum measure measure = MEASURE_TOTAL; measure <= MEASURE_MAX; measure++)
        buffer_printf(out, "\"%s\":\"%" PRId64 "\",", measure_names[measure],
                      duration_measure(row, measure));
    if (groups->options->has_over) {
        buffer_printf(out, "\"over_count\":%" PRIu64 ",\"over\":", extras->over_count);
        text_append_json_real(out, measure_of(groups, group, MEASURE_OVER));
        buffer_append_byte(out, ',');
    }
    write_histogram(row, out);
    buffer_append(out, BYTES(",\"longest\":"));
    buffer_append(out, buffer_bytes(&extras->longest));
    buffer_append(out, BYTES("},"));
}

struct standing {
    double value;
    struct bytes key;
    uint32_t group;
};

static int compare_standings(const void *a, const void *b)
{
    const struct standing *x = a;
    const struct standing *y = b;
    const int by_value = COMPARE(x->value, y->value);
    return by_value != 0 ? by_value : compare_bytes(x->key, y->key);
}

void groups_write(struct groups *groups, struct buffer *out)
{
    const struct search_options *options = groups->options;
    ARRAY(struct standing) standings = {0};
    distributions_finish(&groups->rows);
    for (uint32_t group = 0; group < groups->extras.count; group++) {
        const double value = measure_of(groups, group, options->sort);
        const struct bytes key = distribution_key(&groups->rows, &groups->rows.rows.values[group]);
        ARRAY_PUSH(standings,
                   (struct standing){options->is_ascending ? value : -value, key, group});
    }
    ARRAY_SORT(standings, compare_standings);
    buffer_append(out, BYTES("\"groups\":["));
    for (size_t i = 0; i < MIN(standings.count, options->limit); i++)
        write_group(groups, standings.items[i].group, out);
    json_close(out, ']');
    buffer_printf(out, ",\"group_count\":%zu,", standings.count);
    ARRAY_FREE(standings);
}

size_t groups_memory(const struct groups *groups)
{
    return distributions_memory(&groups->rows) + groups->longest_bytes +
           groups->extras.capacity * sizeof(struct group_extras);
}

void groups_free(struct groups *groups)
{
    distributions_free(&groups->rows);
    ARRAY_EACH (extras, groups->extras)
        buffer_free(&extras->longest);
    ARRAY_FREE(groups->extras);
    buffer_free(&groups->key);
}
