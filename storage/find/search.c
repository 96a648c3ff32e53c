/* A search lists its traces, and then surveys each by its digest.
 *
 * Groups take what they can from the digest, and scan the trace there and then if that is not
 * enough. For hits the survey only learns how long each trace's longest is. The traces are then
 * scanned in that order, until the next cannot beat the hits so far. An open trace has no digest,
 * and so is always scanned. */
#include "storage/find/search.h"

#include "storage/find/arguments.h"
#include "storage/find/digests.h"
#include "storage/find/groups.h"
#include "storage/find/hits.h"
#include "storage/read/allowance.h"
#include "storage/read/placement.h"

#define LISTED_PER_STEP 4096
/* With fewer, reading one moment costs about as much as reading them all. */
#define BLOCKS_WORTH_A_GLANCE 3

enum stage {
    LISTING_OPEN,
    LISTING_FINISHED,
    SURVEYING,
    COLLECTING,
    DONE
};

enum glance {
    GLANCE_NEVER,
    GLANCE_DUE, /* read only the moment when its longest begins, which may well be all it gives */
    GLANCE_OVER
};

struct candidate {
    struct heap_node node; /* most promising first */
    struct trace_id id;
    struct window window;
    struct prospect prospect;
    enum glance glance;
};

struct search {
    struct store *store;
    const struct search_options *options;
    struct allowance allowance;
    enum stage stage;
    struct list_cursor cursor;
    MAP(struct candidate) candidates; /* by id, in order of listing */
    size_t surveyed;
    struct heap promising;

    struct candidate *current; /* which one of the next two is reading */
    struct digest_maker *maker;
    struct scan *scan;
    struct slice_sink sink;
    struct buffer digest;
    struct digest_reader reader;

    struct hits hits;
    struct groups groups;
};

static bool is_grouping(const struct search *search)
{
    return search->options->groupings.count > 0;
}

static size_t number_of(const struct search *search, const struct candidate *candidate)
{
    return (size_t)(candidate - search->candidates.values);
}

static void add_slice(struct slice_sink *sink, struct scan *scan, const struct event *slice)
{
    struct search *search = CONTAINER_OF(sink, struct search, sink);
    const struct search_options *options = search->options;
    const struct candidate *current = search->current;
    if ((current->glance == GLANCE_OVER && slice->time == current->prospect.time) ||
        !filter_passes(options->filter, slice) ||
        (options->arguments.count > 0 && !arguments_pass(options, scan_arguments(scan))))
        return;
    if (is_grouping(search)) {
        groups_add_slice(&search->groups, scan, slice);
    } else {
        hits_add(&search->hits, scan, number_of(search, current), slice);
        sink->min_duration = hits_threshold(&search->hits);
    }
}

struct search *search_open(struct store *store, const struct search_options *options,
                           struct error *error)
{
    struct allowance allowance;
    if (!search_options_check(options, error) || !ids_exist(store, options->selection, error) ||
        !allowance_open(&allowance, store, error))
        return NULL;
    struct search *search = NEW(struct search);
    search->store = store;
    search->options = search->hits.options = search->groups.options = options;
    search->allowance = allowance;
    search->sink = (struct slice_sink){options->min_duration_ns, add_slice};
    return search;
}

/* An open trace moves to the front of the list whenever it receives data, so paging could miss it.
 * There are no more of them than connections. */
static bool list_some(struct search *search, struct error *error)
{
    const unsigned open = 1U << TRACE_STATE__TRACE_OPEN;
    const bool is_open = search->stage == LISTING_OPEN;
    struct selection selection = *search->options->selection;
    selection.states = (selection.states != 0 ? selection.states : ~0U) & (is_open ? open : ~open);
    struct trace_list list = {0};
    const bool ok =
        selection.states == 0 || store_list(search->store, &selection, search->cursor,
                                            is_open ? INT32_MAX : LISTED_PER_STEP, &list, error);
    ARRAY_EACH (trace, list.traces) {
        const struct trace_id id = trace_id_of((*trace)->id);
        MAP_AT(search->candidates, key_of_bytes(trace_id_bytes(&id)))->id = id;
    }
    if (list.has_more)
        search->cursor = list.next;
    else
        search->stage++;
    trace_list_free(&list);
    return ok;
}

/* Returns NULL for a trace that was deleted meanwhile too, which `ok` tells from a failure. */
static struct snapshot *open_current(const struct search *search, bool *ok, struct error *error)
{
    struct snapshot *snapshot = snapshot_open(search->store, search->current->id, error);
    *ok = snapshot || error->code == ERROR_NOT_FOUND;
    return snapshot;
}

static bool start_scan(struct search *search, struct error *error)
{
    const struct candidate *current = search->current;
    struct scan_options options = {
        .window = current->window,
        .names_threads = !is_grouping(search),
        .skips_markers = search->options->arguments.count > 0, /* they have none */
    };
    if (current->glance == GLANCE_DUE)
        options.window =
            (struct window){current->prospect.time, saturating_add(current->prospect.time, 1)};
    bool ok = true;
    struct snapshot *snapshot = open_current(search, &ok, error);
    search->scan = snapshot ? scan_new(snapshot, options, &search->sink) : NULL;
    return ok;
}

static void promise(struct search *search, struct candidate *candidate, int64_t longest)
{
    candidate->node = (struct heap_node){.time = -longest, .arrival = number_of(search, candidate)};
    heap_push(&search->promising, &candidate->node);
}

/* Whether the digest's rows are just the slices that the search is about, rather than more. */
static bool digest_is_exact(const struct search *search)
{
    return window_is_whole(search->current->window) && search->options->arguments.count == 0 &&
           !groups_need_arguments(search->options);
}

/* With `digest` as it is, which is empty if the trace has none. */
static bool conclude_survey(struct search *search, const StoredTrace *trace, struct error *error)
{
    struct candidate *current = search->current;
    const bool has_digest = search->digest.size > 0;
    const bool is_exact = has_digest && digest_is_exact(search);
    current->prospect.longest = INT64_MAX;
    if (has_digest)
        digest_open(&search->reader, buffer_bytes(&search->digest));
    if (is_grouping(search) && is_exact)
        return groups_add_digest(&search->groups, trace, &search->reader) ||
               start_scan(search, error);
    if (has_digest)
        current->prospect = hits_foresee(&search->hits, &search->reader);
    if (current->prospect.longest < search->options->min_duration_ns)
        return true;
    if (is_grouping(search))
        return start_scan(search, error);
    if (is_exact && trace->block_count >= BLOCKS_WORTH_A_GLANCE)
        current->glance = GLANCE_DUE;
    promise(search, current, current->prospect.longest);
    return true;
}

/* An edge that cuts nothing off is left out, so that the digest serves. Returns false if the trace
 * has nothing in the window. */
static bool choose_window(struct search *search, const StoredTrace *trace)
{
    const struct download_options edges = {.from = search->options->from,
                                           .to = search->options->to};
    const struct window window = placement_of(trace, &edges).window;
    const TraceFacts *facts = trace->facts;
    search->current->window =
        (struct window){window.from > facts->start_ns ? window.from : INT64_MIN,
                        window.to <= facts->end_ns ? window.to : INT64_MAX};
    return window.from <= facts->end_ns && window.to > facts->start_ns;
}

static bool survey(struct search *search, const StoredTrace *trace, struct error *error)
{
    if (!choose_window(search, trace))
        return true;
    search->digest.size = 0;
    if (trace->state == TRACE_STATE__TRACE_OPEN ||
        digests_get(search->store->digests, trace, &search->digest) || !digest_is_exact(search))
        return conclude_survey(search, trace, error);
    bool ok = true;
    struct snapshot *snapshot = open_current(search, &ok, error);
    search->maker = snapshot ? digest_maker_new(snapshot) : NULL;
    return ok;
}

static bool survey_next(struct search *search, struct error *error)
{
    if (search->surveyed == MAP_COUNT(search->candidates)) {
        search->stage++;
        return true;
    }
    search->current = &search->candidates.values[search->surveyed++];
    StoredTrace *trace = store_describe(search->store, search->current->id, error);
    const bool ok = trace ? survey(search, trace, error) : error->code == ERROR_NOT_FOUND;
    MESSAGE_FREE(trace);
    return ok;
}

static bool collect_next(struct search *search, struct error *error)
{
    struct heap_node *top = heap_top(&search->promising);
    if (!top || !hits_would_take(&search->hits, -top->time, top->arrival)) {
        search->stage++;
        return true;
    }
    search->current = CONTAINER_OF(top, struct candidate, node);
    heap_pop(&search->promising);
    return start_scan(search, error);
}

static bool continue_digest(struct search *search, struct error *error)
{
    bool is_done = false;
    if (!digest_maker_step(search->maker, &search->digest, &is_done, error))
        return false;
    if (!is_done)
        return true;
    const StoredTrace *trace = digest_maker_trace(search->maker);
    digests_put(search->store->digests, trace, buffer_bytes(&search->digest));
    const bool ok = conclude_survey(search, trace, error);
    digest_maker_free(search->maker);
    search->maker = NULL;
    return ok;
}

static bool continue_scan(struct search *search, struct error *error)
{
    bool is_done = false;
    if (!scan_step(search->scan, &is_done, error))
        return false;
    if (!is_done)
        return true;
    scan_free(search->scan);
    search->scan = NULL;
    if (search->current->glance == GLANCE_DUE) {
        search->current->glance = GLANCE_OVER;
        promise(search, search->current, search->current->prospect.others);
    }
    return true;
}

static size_t search_memory(const struct search *search)
{
    return MAP_COUNT(search->candidates) * 2 * sizeof(struct candidate) + search->hits.memory +
           groups_memory(&search->groups) + search->digest.capacity +
           (search->scan ? scan_memory(search->scan) : 0) +
           (search->maker ? digest_maker_memory(search->maker) : 0);
}

static void write_reply(struct search *search, struct buffer *reply)
{
    buffer_append_byte(reply, '{');
    if (is_grouping(search))
        groups_write(&search->groups, reply);
    else
        hits_write(&search->hits, reply);
    buffer_printf(reply, "\"traces\":%zu}\n", MAP_COUNT(search->candidates));
}

bool search_step(struct search *search, struct buffer *reply, bool *is_done, struct error *error)
{
    const bool ok = search->maker                 ? continue_digest(search, error)
                    : search->scan                ? continue_scan(search, error)
                    : search->stage == COLLECTING ? collect_next(search, error)
                    : search->stage == SURVEYING  ? survey_next(search, error)
                                                  : list_some(search, error);
    *is_done = search->stage == DONE;
    if (*is_done)
        write_reply(search, reply);
    return ok && allowance_use(&search->allowance, search_memory(search), "search", error);
}

void search_close(struct search *search)
{
    if (!search)
        return;
    digest_maker_free(search->maker);
    scan_free(search->scan);
    MAP_FREE(search->candidates);
    heap_free(&search->promising);
    buffer_free(&search->digest);
    digest_reader_free(&search->reader);
    hits_free(&search->hits);
    groups_free(&search->groups);
    allowance_close(&search->allowance);
    free(search);
}
