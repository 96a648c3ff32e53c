#include "protocol/resolve/clocks.h"

#include "protocol/base/limit_hits.h"
#include "protocol/base/limits.h"
#include "protocol/base/message.h"

#define MAX_HOPS 4
#define SERIES_READINGS 262144 /* beyond this the older half is forgotten */
#define DOMAIN_MEMORY_BYTES 512
#define LINK_MEMORY_BYTES 48

struct clock_node {
    uint32_t first_series;
    uint32_t series_count;
    /* Its neighbours that are in several series. No other lies inside a shortest path. */
    ARRAY(uint32_t) junctions;
    uint64_t search; /* the last search that reached it, and from where */
    uint32_t reached_from;

    /* The last conversion, which holds for all readings in [valid_from, valid_to). */
    uint64_t version;
    struct clock_name target;
    bool has_path;
    int64_t valid_from;
    int64_t valid_to;
    int64_t shift;
};

static struct map_key key_of(struct clock_name name)
{
    return KEY(name.machine, (uint64_t)name.sequence_id << 32 | name.id);
}

static struct clock_name name_of(const ClockDomain *domain)
{
    return (struct clock_name){domain->machine, domain->sequence_id, domain->id};
}

static uint64_t hash_in(uint64_t hash, uint64_t value)
{
    static const uint64_t murmur3[] = {0xff51afd7ed558ccd, 0xc4ceb9fe1a85ec53, 1};
    for (size_t i = 0; i < COUNT_OF(murmur3); i++)
        value = (value ^ value >> 33) * murmur3[i];
    return hash ^ (value + 0x9e3779b9 + (hash << 6) + (hash >> 2));
}

/* Where two series join the same clocks, Perfetto uses the one with the lower hash, and their
 * offsets differ by nanoseconds. The low half of this is the number that it compares. */
static uint64_t series_hash(const struct clocks *clocks, const uint32_t *domains, size_t count)
{
    uint64_t hash = 0xe17a1465;
    for (size_t i = 0; i < count; i++) {
        const ClockDomain *domain = clocks->state->domains[domains[i]];
        const uint32_t parts[] = {domain->id, domain->sequence_id, 0, domain->machine};
        for (size_t part = 0; part < COUNT_OF(parts); part++)
            hash = hash_in(hash, parts[part]);
    }
    return hash;
}

static uint32_t preference(const struct clocks *clocks, uint32_t index)
{
    const ClockSeries *series = clocks->state->series[index];
    return (uint32_t)series_hash(clocks, series->domains, series->n_domains);
}

static void announce_junction(struct clocks *clocks, uint32_t junction, const ClockSeries *series)
{
    for (size_t i = 0; i < series->n_domains; i++)
        if (series->domains[i] != junction)
            ARRAY_PUSH(clocks->nodes.items[series->domains[i]].junctions, junction);
}

static void link_series(struct clocks *clocks, uint32_t index)
{
    const ClockSeries *series = clocks->state->series[index];
    const uint64_t hash = series_hash(clocks, series->domains, series->n_domains);
    *MAP_AT(clocks->series, KEY(series->n_domains, hash)) = index;
    for (size_t i = 0; i < series->n_domains; i++) {
        const uint32_t from = series->domains[i];
        struct clock_node *node = &clocks->nodes.items[from];
        if (++node->series_count == 1)
            node->first_series = index;
        if (node->series_count == 2)
            announce_junction(clocks, from, clocks->state->series[node->first_series]);
        if (node->series_count >= 2)
            announce_junction(clocks, from, series);
        for (size_t j = 0; j < series->n_domains; j++) {
            const uint32_t *link = MAP_FIND(clocks->links, KEY(from, series->domains[j]));
            if (i != j && (!link || (uint32_t)hash < preference(clocks, *link)))
                *MAP_AT(clocks->links, KEY(from, series->domains[j])) = index;
        }
    }
}

static void index_domain(struct clocks *clocks, const ClockDomain *domain)
{
    *MAP_AT(clocks->domains, key_of(name_of(domain))) = (uint32_t)clocks->nodes.count;
    ARRAY_PUSH(clocks->nodes, (struct clock_node){0});
}

void clocks_init(struct clocks *clocks, ClockState *state)
{
    *clocks = (struct clocks){.state = state, .version = 1};
    for (size_t i = 0; i < state->n_domains; i++)
        index_domain(clocks, state->domains[i]);
    for (uint32_t i = 0; i < state->n_series && clocks->nodes.count > 0; i++) {
        link_series(clocks, i);
        clocks->reading_count += state->series[i]->n_readings_ns;
    }
}

void clocks_free(struct clocks *clocks)
{
    ARRAY_EACH (node, clocks->nodes)
        ARRAY_FREE(node->junctions);
    ARRAY_FREE(clocks->nodes);
    MAP_FREE(clocks->domains);
    MAP_FREE(clocks->series);
    MAP_FREE(clocks->links);
}

size_t clocks_memory(const struct clocks *clocks)
{
    return clocks->nodes.count * DOMAIN_MEMORY_BYTES +
           MAP_COUNT(clocks->links) * LINK_MEMORY_BYTES + clocks->reading_count * sizeof(int64_t);
}

static bool check_readings(const struct clocks *clocks, const struct clock_reading *readings,
                           size_t count, struct clock_name trace_clock, struct error *error)
{
    if (count > MAX_SNAPSHOT_CLOCKS)
        return FAIL_AT(LIMIT_SNAPSHOT_CLOCKS, error, ERROR_LIMIT,
                       "max_snapshot_clocks: a snapshot lists too many clocks");
    for (const struct clock_reading *reading = readings; reading < readings + count; reading++) {
        const unsigned id = reading->clock.id;
        const uint32_t *known = MAP_FIND(clocks->domains, key_of(reading->clock));
        const ClockDomain *domain = known ? clocks->state->domains[*known] : NULL;
        if (domain && (domain->unit_ns != reading->unit_ns ||
                       (bool)domain->is_incremental != reading->is_incremental))
            return FAIL(error, ERROR_BAD_REQUEST, "clock %u changed its unit or encoding", id);
        if (reading->is_incremental && !is_sequence_clock(id))
            return FAIL(error, ERROR_BAD_REQUEST, "clock %u is incremental but not a sequence's",
                        id);
        if (reading->unit_ns != 1 && clock_name_equal(reading->clock, trace_clock))
            return FAIL(error, ERROR_BAD_REQUEST, "the trace clock is not in nanoseconds");
        for (const struct clock_reading *earlier = readings; earlier < reading; earlier++)
            if (clock_name_equal(earlier->clock, reading->clock))
                return FAIL(error, ERROR_BAD_REQUEST, "clock %u is listed twice", id);
    }
    return true;
}

static uint32_t add_domain(struct clocks *clocks, const struct clock_reading *reading)
{
    ClockDomain *domain = MESSAGE_NEW(ClockDomain, clock_domain);
    domain->machine = reading->clock.machine;
    domain->sequence_id = reading->clock.sequence_id;
    domain->id = reading->clock.id;
    domain->unit_ns = reading->unit_ns;
    domain->is_incremental = reading->is_incremental;
    MESSAGE_APPEND(clocks->state, domains, domain);
    index_domain(clocks, domain);
    return (uint32_t)clocks->nodes.count - 1;
}

/* Returns NULL if a new series is needed and there is no room for one. */
static ClockSeries *series_for(struct clocks *clocks, const struct clock_reading *readings,
                               size_t count)
{
    const bool is_full = clocks->nodes.count + MAP_COUNT(clocks->links) >= MAX_CLOCKS;
    uint32_t domains[MAX_SNAPSHOT_CLOCKS];
    for (size_t i = 0; i < count; i++) {
        const uint32_t *known = MAP_FIND(clocks->domains, key_of(readings[i].clock));
        if (!known && is_full)
            return NULL;
        domains[i] = known ? *known : add_domain(clocks, &readings[i]);
    }
    const uint32_t *known =
        MAP_FIND(clocks->series, KEY(count, series_hash(clocks, domains, count)));
    if (known)
        return clocks->state->series[*known];
    if (is_full || clocks->state->n_series >= MAX_CLOCKS)
        return NULL;
    ClockSeries *series = MESSAGE_NEW(ClockSeries, clock_series);
    for (size_t i = 0; i < count; i++)
        MESSAGE_APPEND(series, domains, domains[i]);
    MESSAGE_APPEND(clocks->state, series, series);
    link_series(clocks, (uint32_t)clocks->state->n_series - 1);
    return series;
}

static bool have_same_offsets(const int64_t *a, const int64_t *b, size_t width)
{
    for (size_t i = 1; i < width; i++)
        if (wrapping_sub(a[i], a[0]) != wrapping_sub(b[i], b[0]))
            return false;
    return true;
}

/* An SDK repeats its snapshot at every clear. Of a run with equal offsets only the ends matter. */
static void append_row(struct clocks *clocks, ClockSeries *series, const int64_t *row)
{
    const size_t width = series->n_domains;
    const size_t before = series->n_readings_ns;
    if (before >= 2 * width &&
        have_same_offsets(row, &series->readings_ns[before - width], width) &&
        have_same_offsets(row, &series->readings_ns[before - 2 * width], width)) {
        series->n_readings_ns -= width;
    } else if (before >= SERIES_READINGS) {
        series->n_readings_ns = before / width / 2 * width;
        memmove(series->readings_ns, &series->readings_ns[before - series->n_readings_ns],
                series->n_readings_ns * sizeof *row);
    }
    for (size_t i = 0; i < width; i++)
        MESSAGE_APPEND(series, readings_ns, row[i]);
    clocks->reading_count += series->n_readings_ns - before;
}

bool clocks_add_snapshot(struct clocks *clocks, const struct clock_reading *readings, size_t count,
                         struct clock_name trace_clock, struct error *error)
{
    if (count == 0)
        return true;
    if (!check_readings(clocks, readings, count, trace_clock, error))
        return false;
    ClockSeries *series = series_for(clocks, readings, count);
    if (!series)
        return FAIL_AT(LIMIT_CLOCKS, error, ERROR_LIMIT,
                       "max_clocks: the trace has too many clocks");
    int64_t row[MAX_SNAPSHOT_CLOCKS] = {0};
    bool stepped_back[MAX_SNAPSHOT_CLOCKS] = {0};
    for (size_t i = 0; i < count; i++) {
        row[i] = wrapping_mul(readings[i].value, readings[i].unit_ns);
        stepped_back[i] = series->n_readings_ns > 0 &&
                          row[i] < series->readings_ns[series->n_readings_ns - count + i];
        if (stepped_back[i] && clock_name_equal(readings[i].clock, trace_clock))
            return FAIL(error, ERROR_BAD_REQUEST, "the trace clock goes backwards");
    }
    for (size_t i = 0; i < count; i++) {
        ClockDomain *domain = clocks->state->domains[series->domains[i]];
        domain->last_ns = row[i];
        domain->stepped_back |= stepped_back[i];
    }
    append_row(clocks, series, row);
    clocks->version++;
    clocks->recent.domain = NULL;
    return true;
}

static int compare_domains(const void *a, const void *b, void *state)
{
    const ClockDomain *x = ((const ClockState *)state)->domains[*(const uint32_t *)a];
    const ClockDomain *y = ((const ClockState *)state)->domains[*(const uint32_t *)b];
    if (x->id != y->id)
        return COMPARE(x->id, y->id);
    return x->sequence_id != y->sequence_id ? COMPARE(x->sequence_id, y->sequence_id)
                                            : COMPARE(x->machine, y->machine);
}

/* Writes the domains from `from` to `end` and returns the number of hops between them. */
static size_t trace_back(const struct clocks *clocks, uint32_t from, uint32_t end, uint32_t *path)
{
    size_t hops = 0;
    for (uint32_t at = end; at != from; at = clocks->nodes.items[at].reached_from)
        hops++;
    for (size_t i = hops + 1; i-- > 0; end = clocks->nodes.items[end].reached_from)
        path[i] = end;
    return hops;
}

/* Breadth first, lower ids first. A clock that has stepped back is never a source again. Fills
 * `path` with both ends and returns the number of hops, or 0. */
static size_t find_path(struct clocks *clocks, uint32_t from, uint32_t to, uint32_t *path)
{
    ARRAY(uint32_t) queue = {0};
    const uint64_t search = ++clocks->searches;
    size_t hops = 0;
    ARRAY_PUSH(queue, from);
    clocks->nodes.items[from].search = search;
    for (size_t next = 0; next < queue.count && hops == 0; next++) {
        const uint32_t at = queue.items[next];
        if (clocks->state->domains[at]->stepped_back)
            continue;
        const size_t depth = trace_back(clocks, from, at, path);
        if (MAP_FIND(clocks->links, KEY(at, to))) {
            hops = depth + 1;
            path[hops] = to;
        } else if (depth + 1 < MAX_HOPS) {
            const size_t first = queue.count;
            ARRAY_EACH (junction, clocks->nodes.items[at].junctions) {
                struct clock_node *node = &clocks->nodes.items[*junction];
                if (node->search != search) {
                    node->search = search;
                    node->reached_from = at;
                    ARRAY_PUSH(queue, *junction);
                }
            }
            qsort_r(queue.items + first, queue.count - first, sizeof *queue.items, compare_domains,
                    clocks->state);
        }
    }
    ARRAY_FREE(queue);
    return hops;
}

static const int64_t *column_of(const ClockSeries *series, uint32_t domain)
{
    size_t column = 0;
    while (series->domains[column] != domain)
        column++;
    return &series->readings_ns[column];
}

/* Adds one hop to the conversion in `node`, narrowing its range to that of the snapshot used. */
static void follow_hop(const struct clocks *clocks, uint32_t from, uint32_t to, int64_t source_ns,
                       struct clock_node *node)
{
    const ClockSeries *series = clocks->state->series[*MAP_FIND(clocks->links, KEY(from, to))];
    const size_t width = series->n_domains;
    const size_t rows = series->n_readings_ns / width;
    const int64_t *source = column_of(series, from);
    const int64_t ns = wrapping_add(source_ns, node->shift);
    size_t row = 0;
    for (size_t end = rows; row + 1 < end;) {
        const size_t middle = (row + end) / 2;
        *(source[middle * width] <= ns ? &row : &end) = middle;
    }
    if (row > 0)
        node->valid_from = MAX(node->valid_from, saturating_sub(source[row * width], node->shift));
    if (row + 1 < rows)
        node->valid_to =
            MIN(node->valid_to, saturating_sub(source[(row + 1) * width], node->shift));
    node->shift = wrapping_add(
        node->shift, wrapping_sub(column_of(series, to)[row * width], source[row * width]));
}

static void plan_conversion(struct clocks *clocks, uint32_t from, struct clock_name to, int64_t ns)
{
    const uint32_t *target = MAP_FIND(clocks->domains, key_of(to));
    uint32_t path[MAX_HOPS + 1] = {0};
    const size_t hops = target ? find_path(clocks, from, *target, path) : 0;
    struct clock_node *node = &clocks->nodes.items[from];
    node->version = clocks->version;
    node->target = to;
    node->has_path = hops > 0;
    node->valid_from = INT64_MIN;
    node->valid_to = INT64_MAX;
    node->shift = 0;
    for (size_t hop = 0; hop < hops; hop++)
        follow_hop(clocks, path[hop], path[hop + 1], ns, node);
}

bool clocks_plan(struct clocks *clocks, struct clock_name from, int64_t value, struct clock_name to)
{
    const uint32_t *index = MAP_FIND(clocks->domains, key_of(from));
    if (!index)
        return false;
    ClockDomain *domain = clocks->state->domains[*index];
    const struct clock_node *node = &clocks->nodes.items[*index];
    const int64_t ns = domain_ns(domain, value);
    if (node->version != clocks->version || !clock_name_equal(node->target, to) ||
        ns < node->valid_from || ns >= node->valid_to)
        plan_conversion(clocks, *index, to, ns);
    if (node->has_path)
        clocks->recent =
            (struct conversion){from, to, domain, node->valid_from, node->valid_to, node->shift};
    return node->has_path;
}

bool clocks_have_path(struct clocks *clocks, struct clock_name from, struct clock_name to)
{
    int64_t ignored = 0;
    return clocks_convert(clocks, from, 0, to, &ignored);
}

bool clocks_is_incremental(const struct clocks *clocks, struct clock_name clock)
{
    const uint32_t *index = MAP_FIND(clocks->domains, key_of(clock));
    return index && clocks->state->domains[*index]->is_incremental;
}
