#include "storage/read/placement.h"

#include "storage/read/wall_time.h"
#include "storage/write/labels.h"

#include <inttypes.h>
#include <xxhash.h>

/* `start` and `end` are those of the events, and `wall_offset` takes the same timeline to wall
 * time. */
static int64_t resolve_edge(struct edge edge, int64_t absent, int64_t start, int64_t end,
                            int64_t wall_offset)
{
    switch (edge.kind) {
    case EDGE_NATIVE:
        return edge.ns;
    case EDGE_WALL:
        return saturating_sub(edge.ns, wall_offset);
    case EDGE_FROM_START:
        return saturating_add(start, edge.ns);
    case EDGE_FROM_END:
        return saturating_add(end, edge.ns);
    default:
        return absent;
    }
}

static struct window resolve_window(const struct download_options *options, int64_t start,
                                    int64_t end, int64_t wall_offset)
{
    return (struct window){resolve_edge(options->from, INT64_MIN, start, end, wall_offset),
                           resolve_edge(options->to, INT64_MAX, start, end, wall_offset)};
}

static bool check_window(struct window window, struct error *error)
{
    return window.from <= window.to ||
           FAIL(error, ERROR_BAD_REQUEST,
                "the window ends before it starts: from is %" PRId64 " ns and to is %" PRId64 " ns",
                window.from, window.to);
}

/* The time whose clock readings suit a window best; INT64_MAX, for the latest, if it is all. */
static int64_t focus_of(struct window window)
{
    return window.from == INT64_MIN ? window.to
           : window.to == INT64_MAX ? window.from
                                    : window.from / 2 + window.to / 2;
}

static struct window shift_window(struct window window, int64_t by)
{
    return (struct window){window.from == INT64_MIN ? INT64_MIN : saturating_sub(window.from, by),
                           window.to == INT64_MAX ? INT64_MAX : saturating_sub(window.to, by)};
}

struct placement placement_of(const StoredTrace *trace, const struct download_options *options)
{
    const TraceFacts *facts = trace->facts;
    const struct window guess = resolve_window(options, facts->start_ns, facts->end_ns,
                                               wall_offset_at(trace, INT64_MAX).offset_ns);
    const int64_t offset = wall_offset_at(trace, focus_of(guess)).offset_ns;
    const struct window window = resolve_window(options, facts->start_ns, facts->end_ns, offset);
    return (struct placement){trace_id_of(trace->id), NULL, offset, window};
}

bool place_trace(const StoredTrace *trace, const struct download_options *options,
                 struct placements *placements, struct error *error)
{
    ARRAY_PUSH(placements->traces, placement_of(trace, options));
    return check_window(ARRAY_LAST(placements->traces).window, error);
}

struct group {
    const struct wall_offset *leader;
    size_t size;
};

static int compare_uncertainties(const void *a, const void *b)
{
    const struct wall_offset *x = *(struct wall_offset *const *)a;
    const struct wall_offset *y = *(struct wall_offset *const *)b;
    return x->uncertainty_ns != y->uncertainty_ns ? COMPARE(x->uncertainty_ns, y->uncertainty_ns)
                                                  : COMPARE(x, y);
}

static bool agree(const struct wall_offset *a, const struct wall_offset *b)
{
    const int64_t difference =
        saturating_sub(MAX(a->error_ns, b->error_ns), MIN(a->error_ns, b->error_ns));
    return difference <= saturating_add(a->uncertainty_ns, b->uncertainty_ns);
}

/* NTP or PTP may align devices better than a round trip can measure. So each takes the correction
 * of the best-measured device that it agrees with, preferring the one that most others do. */
static void share_corrections(struct wall_offset *walls, size_t count)
{
    ARRAY(struct wall_offset *) measured = {0};
    ARRAY(struct group) groups = {0};
    for (size_t i = 0; i < count; i++)
        if (walls[i].is_measured)
            ARRAY_PUSH(measured, &walls[i]);
    ARRAY_SORT(measured, compare_uncertainties);
    ARRAY_EACH (each, measured) {
        struct wall_offset *wall = *each;
        struct group *best = NULL;
        ARRAY_EACH (group, groups)
            if (agree(group->leader, wall) &&
                (!best || group->size > best->size ||
                 (group->size == best->size && llabs(group->leader->correction_ns / 2) <
                                                   llabs(best->leader->correction_ns / 2))))
                best = group;
        if (!best) {
            ARRAY_PUSH(groups, (struct group){wall, 1});
            continue;
        }
        best->size++;
        wall->offset_ns = saturating_add(saturating_sub(wall->offset_ns, wall->correction_ns),
                                         best->leader->correction_ns);
        wall->correction_ns = best->leader->correction_ns;
    }
    ARRAY_FREE(measured);
    ARRAY_FREE(groups);
}

/* Sets each trace's offset from the readings nearest `window`, and returns the span of all events.
 */
static struct window choose_offsets(const struct trace_list *list,
                                    const struct download_options *options, struct window window,
                                    struct placements *placements)
{
    const size_t count = placements->traces.count;
    struct placement *placed = placements->traces.items;
    struct wall_offset *walls = memory_zeroed(count, sizeof *walls);
    for (size_t i = 0; i < count; i++)
        walls[i] = wall_offset_at(list->traces.items[i],
                                  focus_of(shift_window(window, placed[i].wall_offset_ns)));
    if (!options->trust_device_clocks)
        share_corrections(walls, count);
    struct window span = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) {
        const TraceFacts *facts = list->traces.items[i]->facts;
        placed[i].wall_offset_ns = saturating_sub(
            walls[i].offset_ns, options->trust_device_clocks ? walls[i].correction_ns : 0);
        if (facts->has_events)
            span.from = MIN(span.from, saturating_add(facts->start_ns, placed[i].wall_offset_ns));
    }
    for (size_t i = 0; i < count; i++) {
        const TraceFacts *facts = list->traces.items[i]->facts;
        if (facts->has_events && options->align_starts)
            placed[i].wall_offset_ns = saturating_sub(span.from, facts->start_ns);
        if (facts->has_events)
            span.to = MAX(span.to, saturating_add(facts->end_ns, placed[i].wall_offset_ns));
    }
    free(walls);
    return span.from <= span.to ? span
                                : (struct window){list->traces.items[0]->created_ns,
                                                  list->traces.items[0]->created_ns};
}

struct names {
    MAP(uint64_t) uses; /* by hash */
};

static uint64_t *uses_of(struct names *names, struct bytes name)
{
    const XXH128_hash_t hash = XXH3_128bits(name.data, name.size);
    return MAP_AT(names->uses, KEY(hash.high64, hash.low64));
}

static char *choose_name(struct names *names, const StoredTrace *trace, const char *label)
{
    const char *value = label ? label_value(trace->settings, label) : NULL;
    const char *stem = value && value[0] ? value : trace->source;
    struct buffer name = {0};
    buffer_append(&name, bytes_of(stem));
    while ((*uses_of(names, buffer_bytes(&name)))++ > 0) {
        const uint64_t number = *uses_of(names, bytes_of(stem)) + (name.size > strlen(stem));
        *uses_of(names, bytes_of(stem)) = number;
        name.size = 0;
        buffer_printf(&name, "%s#%" PRIu64, stem, number);
    }
    return (char *)buffer_string(&name);
}

static int compare_creation(const void *a, const void *b)
{
    return COMPARE((*(StoredTrace *const *)a)->created_ns, (*(StoredTrace *const *)b)->created_ns);
}

bool place_merge(struct trace_list *list, const struct download_options *options,
                 struct placements *placements, struct error *error)
{
    struct names names = {0};
    ARRAY_SORT(list->traces, compare_creation);
    ARRAY_EACH (trace, list->traces)
        ARRAY_PUSH(placements->traces,
                   (struct placement){.id = trace_id_of((*trace)->id),
                                      .name = choose_name(&names, *trace, options->name_label)});
    MAP_FREE(names.uses);

    const struct window span = choose_offsets(list, options, WHOLE_TRACE, placements);
    const struct window window = resolve_window(options, span.from, span.to, 0);
    if (!window_is_whole(window) && !options->align_starts)
        choose_offsets(list, options, window, placements);
    ARRAY_EACH (placement, placements->traces)
        placement->window = shift_window(window, placement->wall_offset_ns);
    placements->start_ns = span.from;
    return check_window(window, error);
}

void placements_free(struct placements *placements)
{
    ARRAY_EACH (placement, placements->traces)
        free(placement->name);
    ARRAY_FREE(placements->traces);
}
