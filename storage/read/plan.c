#include "storage/read/plan.h"

#include "protocol/events/marks.h"
#include "storage/block/summary.h"

#define NO_TIMES ((struct window){INT64_MAX, INT64_MIN})

/* The times of one key in one block; a single mark has `first` equal to `last`. */
struct span {
    int64_t first;
    int64_t last;
    size_t block;
};

struct extent {
    struct span span;
    struct map_key key;
};

/* A begin or an end that is read in any case. */
struct step {
    struct span span;
    int64_t depth; /* begins less ends so far, this one included */
};

/* What is known of a key that pairs. */
struct known {
    ARRAY(struct step) steps; /* in order of time */
    ARRAY(struct span) live;
};

struct planner {
    struct plan *plan;
    struct window window;
    struct earlier_uses *earlier;
    struct snapshot *snapshot;
    struct workspace *workspace;
    MAP(struct known) keys;
    ARRAY(struct extent) extents; /* of keys that pair, and are not live so far */
    struct window *needed;        /* for each block, closed at both ends */
};

static struct map_key live_key(size_t block, struct map_key key)
{
    return KEY((uint64_t)block << 24 | key.high, key.low);
}

static bool pairs(struct map_key key)
{
    return key_family(key) < FAMILY_COUNTER;
}

static bool holds_events(const struct page *page)
{
    return page->stream == STREAM_EVENTS || page->stream == STREAM_BUNDLES;
}

static bool is_summarised(const struct snapshot *snapshot, const struct page *page)
{
    return snapshot->is_summarised.items[snapshot_block_of(snapshot, page)];
}

static int64_t depth_before(const struct known *known, size_t step)
{
    return step > 0 ? known->steps.items[step - 1].depth : 0;
}

static void collect_marks(struct planner *planner)
{
    struct moments moments;
    moments_init(&moments, planner->snapshot, planner->workspace);
    moments.bundles.skips_wakings = true;
    ARRAY_EACH (page, planner->snapshot->pages.pages)
        if (page->stream == STREAM_SUMMARY ||
            (holds_events(page) && !is_summarised(planner->snapshot, page)))
            cursor_add_page(&moments.cursor, page);
    for (const struct moment *moment; (moment = moments_peek(&moments)) != NULL;
         moments_advance(&moments)) {
        struct marks marks;
        marks_read(moment, &marks);
        if (marks.count > 0 && marks.items[0].role <= MARK_END) {
            struct known *known = MAP_AT(planner->keys, marks.items[0].key);
            const struct step step = {
                {moment->time, moment->time, snapshot_block_of(planner->snapshot, moments.page)},
                depth_before(known, known->steps.count) +
                    (marks.items[0].role == MARK_BEGIN ? 1 : -1),
            };
            ARRAY_PUSH(known->steps, step);
        }
    }
    moments_free(&moments);
}

/* Equal times are in the order of their blocks. */
static bool ends_before(const struct span *a, const struct span *b)
{
    return a->last < b->first || (a->last == b->first && a->block < b->block);
}

static bool interleave(const struct span *a, const struct span *b)
{
    return a->block != b->block && !ends_before(a, b) && !ends_before(b, a);
}

static bool holds_edge(const struct span *span, int64_t edge)
{
    return span->first < edge && edge <= span->last;
}

static size_t first_step_from(const struct known *known, int64_t time)
{
    size_t at = 0;
    for (size_t end = known->steps.count; at < end;) {
        const size_t middle = (at + end) / 2;
        if (known->steps.items[middle].span.first < time)
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

/* Whether the depth falls to `depth` at some step between two times. Inside a live extent the steps
 * say too little to tell. */
static bool falls_to(const struct known *known, int64_t depth, int64_t after, int64_t before)
{
    for (size_t i = first_step_from(known, saturating_add(after, 1));
         i < known->steps.count && known->steps.items[i].span.first < before; i++) {
        const struct step *step = &known->steps.items[i];
        bool is_sure = step->depth <= depth;
        for (size_t j = 0; is_sure && j < known->live.count; j++)
            is_sure = step->span.first < known->live.items[j].first ||
                      step->span.first >= known->live.items[j].last;
        if (is_sure)
            return true;
    }
    return false;
}

/* Marks of another block inside an extent may change which begin an end closes. That is common on
 * tracks that many threads share, and matters only to slices that are open at an edge of the
 * window: those that were begun within an earlier extent, or are ended within a later one. The
 * steps tell which those are, except next to a live extent, whose other marks are not among them.
 */
static bool must_be_read(const struct known *known, const struct span *extent, struct window window)
{
    ARRAY_EACH (live, known->live)
        if (interleave(live, extent))
            return true;
    size_t at = first_step_from(known, extent->first);
    const int64_t depth_at_start = depth_before(known, at);
    int64_t lowest = depth_at_start;
    bool is_disturbed = false;
    for (; at < known->steps.count && known->steps.items[at].span.first <= extent->last; at++) {
        is_disturbed |= interleave(&known->steps.items[at].span, extent);
        lowest = MIN(lowest, known->steps.items[at].depth);
    }
    if (!is_disturbed)
        return false;
    if (extent->last < window.from)
        return depth_before(known, at) > lowest &&
               !falls_to(known, lowest, extent->last, window.from);
    return lowest < depth_at_start && !falls_to(known, lowest, window.to, extent->first);
}

static void widen(struct window *times, const struct span *span)
{
    *times = (struct window){MIN(times->from, span->first), MAX(times->to, span->last)};
}

static void make_live(struct planner *planner, const struct extent *extent)
{
    const struct map_key key = live_key(extent->span.block, extent->key);
    if (!MAP_FIND(planner->plan->live, key))
        *MAP_AT(planner->plan->live, key) = NO_TIMES;
    widen(MAP_AT(planner->plan->live, key), &extent->span);
    widen(&planner->needed[extent->span.block], &extent->span);
    if (pairs(extent->key)) {
        struct known *known = MAP_AT(planner->keys, extent->key);
        ARRAY_PUSH(known->live, extent->span);
    }
}

static void read_extents(struct planner *planner)
{
    const struct window window = planner->window;
    struct cursor cursor;
    cursor_init(&cursor, planner->snapshot, planner->workspace, CURSOR_BY_ARRIVAL);
    cursor_add_stream(&cursor, STREAM_EXTENTS);
    for (const struct position *at; (at = cursor_peek(&cursor)) != NULL; cursor_advance(&cursor)) {
        struct bytes name;
        const struct extent extent = {
            {at->record.first, at->record.last, snapshot_block_of(planner->snapshot, at->page)},
            extent_key(&at->record, &name)};
        planner->earlier->note(planner->earlier, &at->record, extent.key, extent.span.block, name);
        if (key_family(extent.key) == FAMILY_FLOW)
            continue;
        if (holds_edge(&extent.span, window.from) ||
            ((pairs(extent.key) || key_family(extent.key) == FAMILY_STATE) &&
             holds_edge(&extent.span, window.to)))
            make_live(planner, &extent);
        else if (pairs(extent.key))
            ARRAY_PUSH(planner->extents, extent);
    }
    cursor_free(&cursor);
}

/* An extent that becomes live brings marks of its own, which may disturb further ones. */
static void spread_liveness(struct planner *planner)
{
    for (size_t before = SIZE_MAX; planner->extents.count < before;) {
        before = planner->extents.count;
        planner->extents.count = 0;
        for (size_t i = 0; i < before; i++) {
            const struct extent extent = planner->extents.items[i];
            const struct known *known = MAP_FIND(planner->keys, extent.key);
            if (known && must_be_read(known, &extent.span, planner->window))
                make_live(planner, &extent);
            else if (known)
                planner->extents.items[planner->extents.count++] = extent;
        }
    }
}

static bool is_needed(const struct planner *planner, const struct page *page)
{
    const struct window window = planner->window;
    const struct window *needed = &planner->needed[snapshot_block_of(planner->snapshot, page)];
    if (!holds_events(page))
        return page->stream == STREAM_SUMMARY && !window_is_whole(window);
    return !is_summarised(planner->snapshot, page) ||
           (page->first < window.to && page->last >= window.from) ||
           (page->first <= needed->to && page->last >= needed->from);
}

void plan_window(struct plan *plan, struct window window, struct moments *moments,
                 struct earlier_uses *earlier)
{
    struct snapshot *snapshot = moments->cursor.snapshot;
    const size_t blocks = snapshot->blocks.blocks.count;
    struct planner planner = {.plan = plan,
                              .window = window,
                              .earlier = earlier,
                              .snapshot = snapshot,
                              .workspace = moments->cursor.workspace,
                              .needed = memory_zeroed(blocks, sizeof *planner.needed)};
    bool has_summary = false;
    *plan = (struct plan){.snapshot = snapshot};
    for (size_t i = 0; i < blocks; i++) {
        planner.needed[i] = NO_TIMES;
        has_summary |= snapshot->is_summarised.items[i];
    }
    if (has_summary && !window_is_whole(window)) {
        collect_marks(&planner);
        read_extents(&planner);
        spread_liveness(&planner);
    }
    ARRAY_EACH (page, snapshot->pages.pages)
        if (is_needed(&planner, page) &&
            !(moments->skips_bundles && page->stream == STREAM_BUNDLES))
            cursor_add_page(&moments->cursor, page);
    MAP_EACH (known, planner.keys) {
        ARRAY_FREE(known->steps);
        ARRAY_FREE(known->live);
    }
    MAP_FREE(planner.keys);
    ARRAY_FREE(planner.extents);
    free(planner.needed);
}

bool plan_takes(const struct plan *plan, const struct page *page, struct map_key key, int64_t time)
{
    const struct window *live =
        MAP_FIND(plan->live, live_key(snapshot_block_of(plan->snapshot, page), key));
    const bool is_live =
        !is_summarised(plan->snapshot, page) || (live && live->from <= time && time <= live->to);
    return is_live != (page->stream == STREAM_SUMMARY);
}

void plan_free(struct plan *plan)
{
    MAP_FREE(plan->live);
}
