#include "storage/read/selector.h"

#include "protocol/events/flows.h"
#include "storage/read/tangles.h"
#include "storage/read/track_names.h"

#define ACCOUNT_MEMORY_BYTES 512

enum stage {
    CARRYING,
    BEFORE,
    OPENING,
    READING
};

struct selector {
    struct definitions *definitions;
    struct directory *directory;
    struct output *output;
    struct window window;
    const struct filter *filter;
    bool pairs; /* else every moment is simply written */
    bool cuts;  /* slices that outlast their parent; imported ones get other lanes instead */

    enum stage stage;
    struct cursor carried;
    struct plan plan;
    struct moments moments;
    struct pairing pairing;
    struct tangles tangles;
    struct track_names names;
    struct earlier_uses earlier;
    struct entry_list opening; /* what is in force at the window's start */
    size_t opened;
    size_t open_slices; /* written, and not yet ended */

    struct event event;
    struct event_pair pair; /* of the last begin or end */
    struct flows flows;
    struct buffer storage;
};

static void note_earlier(struct earlier_uses *earlier, const struct record *use, struct map_key key,
                         size_t block, struct bytes name)
{
    struct selector *selector = CONTAINER_OF(earlier, struct selector, earlier);
    const bool matters = selector->output->write_record && use->first < selector->window.from;
    if (key_family(key) == FAMILY_ASYNC || (key_family(key) == FAMILY_TRACK && matters))
        track_names_note(&selector->names, use, key, block, name);
    else if (key_family(key) == FAMILY_FLOW && matters)
        flows_note_earlier(&selector->flows, use->machine, key.low);
}

struct selector *selector_new(struct definitions *definitions, struct directory *directory,
                              struct output *output, struct window window,
                              const struct filter *filter)
{
    struct selector *selector = NEW(struct selector);
    selector->definitions = definitions;
    selector->directory = directory;
    selector->output = output;
    selector->window = window;
    selector->filter = filter_is_empty(filter) ? NULL : filter;
    selector->pairs = selector->filter || !window_is_whole(window) || output->needs_pairs;
    selector->cuts = !output->write_pair || !definitions->snapshot->trace->facts->is_json;
    selector->pairing = (struct pairing){.intervals = &definitions->source, .directory = directory};
    cursor_init(&selector->carried, definitions->snapshot, definitions->workspace,
                CURSOR_BY_ARRIVAL);
    ARRAY_EACH (page, definitions->snapshot->pages.pages)
        if (page->has_carried && page->stream < STREAM_COUNT && output->write_record)
            cursor_add_page(&selector->carried, page);
    moments_init(&selector->moments, definitions->snapshot, definitions->workspace);
    selector->moments.bundles.skips_wakings = output->write_pair != NULL;
    selector->moments.skips_bundles = output->skips_bundles;
    selector->names = (struct track_names){.directory = directory, .definitions = definitions};
    selector->tangles.names = &selector->names;
    selector->earlier.note = note_earlier;
    plan_window(&selector->plan, window, &selector->moments, &selector->earlier);
    if (window.to == INT64_MAX && !output->write_pair) /* searches spread traces over the cores */
        moments_look_ahead(&selector->moments);
    return selector;
}

void selector_free(struct selector *selector)
{
    if (!selector)
        return;
    cursor_free(&selector->carried);
    plan_free(&selector->plan);
    moments_free(&selector->moments);
    pairing_free(&selector->pairing);
    tangles_free(&selector->tangles);
    track_names_free(&selector->names);
    ARRAY_FREE(selector->opening.entries);
    event_free(&selector->event);
    flows_free(&selector->flows);
    buffer_free(&selector->storage);
    free(selector);
}

size_t selector_memory(const struct selector *selector)
{
    return selector->moments.bundles.memory +
           MAP_COUNT(selector->pairing.ledger.accounts) * ACCOUNT_MEMORY_BYTES;
}

static void write_record(struct selector *selector, const struct record *record)
{
    track_names_settle(&selector->names, record, selector->output);
    selector->output->write_record(selector->output, record,
                                   definitions_get(selector->definitions, record->interval));
}

static void write_event(struct selector *selector)
{
    selector->event.pair = selector->pair;
    selector->output->write_event(selector->output, &selector->event);
}

static void note_pair(struct selector *selector, const struct entry *begin)
{
    selector->pair =
        begin ? (struct event_pair){begin->mark.key, begin->arrival + 1} : (struct event_pair){0};
}

static void write_cut(struct selector *selector, const struct bundle *bundle,
                      const struct bundled *events, size_t count)
{
    const struct record cut = bundle_write(bundle, events, count, &selector->storage);
    write_record(selector, &cut);
}

/* Of an ftrace bundle, what later data needs is everything but its events. Any other carried record
 * is written whole and once, here; of a series, only the part up to the window is needed. */
static void write_carried(struct selector *selector, const struct record *record)
{
    if (bundle_can_be_cut(record)) {
        struct bundle_queue queue = {0};
        bundle_queue_push(&queue, record, 0, 0);
        write_cut(selector, bundle_queue_top(&queue), NULL, 0);
        bundle_queue_free(&queue);
    } else if (record->first < selector->window.to ||
               (record->kind != RECORD_BUNDLE &&
                record_payload(record).number != PACKET_HEAP_PROFILE)) {
        write_record(selector, record);
    }
}

static bool counts(const struct selector *selector, const struct mark *mark)
{
    const struct page *page = selector->moments.page;
    return !(mark->is_extra && page->stream == STREAM_SUMMARY) &&
           plan_takes(&selector->plan, page, mark->key, selector->moments.moment.time);
}

static void note_use(struct selector *selector, const struct moment *moment,
                     const struct mark *mark)
{
    selector->storage.size = 0;
    if (moment->record->kind == RECORD_TRACK_EVENT)
        mark_write_name(moment->record, &selector->storage);
    note_earlier(&selector->earlier, moment->record, mark->key,
                 snapshot_block_of(selector->definitions->snapshot, selector->moments.page),
                 buffer_bytes(&selector->storage));
}

/* A state that was written must be ended by the next, even if that one is not wanted. */
static bool change_state(struct selector *selector, const struct moment *moment,
                         const struct mark *mark, bool passes)
{
    struct ledger *ledger = &selector->pairing.ledger;
    struct account *account = ledger_account(ledger, mark->key, moment->time);
    const bool was_wanted = account->depth > 0 && account->entries.items[0].is_wanted;
    ledger_add(ledger, account, moment, mark)->is_wanted = passes;
    selector->open_slices = selector->open_slices + passes - was_wanted;
    if (was_wanted && !passes && selector->output->write_record) {
        const struct record end = mark_event(mark, moment->time, &selector->storage);
        write_record(selector, &end);
        return false;
    }
    return passes || was_wanted;
}

/* Follows a begin or an end, and returns whether it is wanted, given whether it `passes` by itself.
 */
static bool pair(struct selector *selector, const struct moment *moment, const struct mark *mark,
                 bool passes)
{
    struct pairing *pairing = &selector->pairing;
    const bool is_replayed = selector->output->write_record != NULL;
    if (selector->stage == BEFORE ? mark->role != MARK_VALUE
                                  : key_family(mark->key) == FAMILY_ASYNC)
        note_use(selector, moment, mark);
    if (key_family(mark->key) == FAMILY_STATE)
        return change_state(selector, moment, mark, passes);
    if (mark->role > MARK_END)
        return passes;
    struct record stand_in;
    const size_t cut =
        !selector->cuts || MAP_COUNT(selector->tangles.torn) == 0
            ? 0
            : tangles_cut(&selector->tangles, pairing, moment, mark, selector->output, &stand_in);
    selector->open_slices -= cut;
    if (cut > 0 && is_replayed && !passes)
        write_record(selector, &stand_in);
    if (mark->role == MARK_BEGIN) {
        struct entry *begin = pairing_begin(pairing, moment, mark);
        if (begin)
            begin->is_wanted = passes;
        note_pair(selector, begin);
        selector->open_slices += begin && passes;
        if (begin && passes && selector->output->write_pair)
            definitions_hold(selector->definitions, moment->record->interval);
        return passes;
    }
    const struct entry *begin = pairing_end(pairing, moment, mark);
    const bool is_among_wanted =
        selector->cuts && tangles_note_end(&selector->tangles, pairing, moment, mark, begin,
                                           is_replayed && selector->stage == BEFORE);
    note_pair(selector, begin);
    selector->open_slices -= begin && begin->is_wanted;
    if (begin && begin->is_wanted && selector->output->write_pair) {
        selector->output->write_pair(selector->output, &begin->record, moment, moment->time);
        definitions_used(selector->definitions, begin->record.interval);
    }
    return begin ? begin->is_wanted : passes || (is_among_wanted && is_replayed);
}

static void note_before(struct selector *selector, const struct moment *moment)
{
    struct ledger *ledger = &selector->pairing.ledger;
    struct marks marks;
    marks_read(moment, &marks);
    for (const struct mark *mark = marks.items; mark < marks.items + marks.count; mark++) {
        if (!counts(selector, mark))
            continue;
        if (mark->role != MARK_VALUE)
            pair(selector, moment, mark, false);
        else
            ledger_add(ledger, ledger_account(ledger, mark->key, moment->time), moment, mark);
    }
    const struct record *record = moment->record;
    if (!moment->bundled && !record->carried && selector->moments.page->stream != STREAM_SUMMARY &&
        record->last >= selector->window.from + (record->kind == RECORD_TRACK_EVENT)) {
        const struct mark span = {.role = MARK_BEGIN, .key = mark_key(0, FAMILY_SPAN, 0)};
        ledger_add(ledger, ledger_account(ledger, span.key, moment->time), moment, &span);
    }
}

ALWAYS_INLINE void advance(struct selector *selector)
{
    struct moments *moments = &selector->moments;
    const uint32_t interval = moments->moment.record->interval;
    const bool is_used = moments_ends_record(moments) && moments->page->stream != STREAM_SUMMARY;
    selector->definitions->workspace->work += 64;
    moments_advance(moments);
    if (is_used && definitions_used(selector->definitions, interval) &&
        selector->output->end_interval)
        selector->output->end_interval(selector->output, interval);
}

bool selector_prepare(struct selector *selector)
{
    if (selector->stage == CARRYING) {
        const struct position *at = cursor_peek(&selector->carried);
        if (at && at->record.carried)
            write_carried(selector, &at->record);
        if (at)
            cursor_advance(&selector->carried);
        else
            selector->stage = BEFORE;
        return true;
    }
    const struct moment *moment = moments_peek(&selector->moments);
    if (moment && moment->time < selector->window.from) {
        note_before(selector, moment);
        advance(selector);
        return true;
    }
    if (!selector->output->write_pair)
        selector->opening = ledger_list(&selector->pairing.ledger);
    selector->stage = OPENING;
    return false;
}

/* Reads the moment into `event` if anything needs that, and returns whether it passes the filter.
 */
ALWAYS_INLINE bool examine(struct selector *selector, const struct moment *moment, bool *is_event)
{
    const bool is_brief = selector->output->is_brief && !selector->filter;
    *is_event =
        (selector->filter || selector->output->write_event) &&
        (is_brief ? event_read_briefly : event_read)(
            &selector->event, moment,
            definitions_get(selector->definitions, moment->record->interval), selector->directory);
    if (!selector->filter || moment->record->kind == RECORD_REPEAT)
        return true;
    if (!*is_event)
        return filter_passes(selector->filter, &(struct event){0});
    return selector->output->write_record && event_is_scheduling(&selector->event)
               ? filter_passes_kind(selector->filter, &selector->event)
               : filter_passes(selector->filter, &selector->event);
}

/* The flows of an event outside the window would link to slices that were not their neighbours. */
static void write_outside(struct selector *selector, const struct record *record, bool is_event)
{
    if (selector->output->write_record) {
        const struct record written = flows_remove(&selector->flows, record);
        write_record(selector, &written);
    } else if (is_event) {
        write_event(selector);
    }
}

static void write_opening(struct selector *selector, struct entry *entry)
{
    struct bundle_queue queue = {0};
    const struct moment moment = bundle_queue_reopen(&queue, &entry->record);
    const enum family family = key_family(entry->mark.key);
    bool is_event = false;
    entry->is_wanted = examine(selector, &moment, &is_event);
    /* Extra counters and old task names are there for Perfetto, and were not events at that time.
     */
    const bool is_made_up = moment.record->interval == 0 && family == FAMILY_COUNTER;
    note_pair(selector, entry);
    if (entry->is_wanted)
        write_outside(selector, &entry->record, is_event && !is_made_up && family != FAMILY_TASK);
    selector->open_slices +=
        entry->is_wanted && (family < FAMILY_COUNTER || family == FAMILY_STATE);
    bundle_queue_free(&queue);
}

/* A bundle is written, with the events that were kept, at its last one in the window. */
static void keep_bundled(struct selector *selector, const struct moment *moment, bool is_wanted)
{
    const struct bundle *bundle = moment->bundle;
    moment->bundled->is_kept = is_wanted;
    if (!bundle_is_at_last(bundle) && moment->bundled[1].time < selector->window.to)
        return;
    ARRAY_EACH (event, bundle->events) {
        if (event->is_kept) {
            write_cut(selector, bundle, event, (size_t)(moment->bundled + 1 - event));
            return;
        }
    }
}

static void select_inside(struct selector *selector, const struct moment *moment)
{
    bool is_event = false;
    bool is_wanted = examine(selector, moment, &is_event);
    struct marks marks;
    const struct mark *mark = selector->pairs ? moments_mark(&selector->moments, &marks) : NULL;
    if (mark)
        is_wanted = pair(selector, moment, mark, is_wanted);
    if (selector->output->write_event) {
        if (is_wanted && is_event)
            write_event(selector);
    } else if (moment->bundled) {
        keep_bundled(selector, moment, is_wanted);
    } else if (is_wanted && !moment->record->carried) {
        const struct record written = flows_resume(&selector->flows, moment->record);
        write_record(selector, &written);
    }
}

static void search_inside(struct selector *selector, const struct moment *moment)
{
    struct marks marks;
    marks_read(moment, &marks);
    if (marks.count > 0 && marks.items[0].role != MARK_VALUE)
        pair(selector, moment, &marks.items[0], true);
    if (marks.count == 0 || marks.items[0].role > MARK_END)
        selector->output->write_single(selector->output, moment);
}

static void select_after(struct selector *selector, const struct moment *moment)
{
    struct marks marks;
    marks_read(moment, &marks);
    if (marks.count == 0 || !counts(selector, &marks.items[0]) ||
        !pair(selector, moment, &marks.items[0], false))
        return;
    bool is_event = false;
    examine(selector, moment, &is_event);
    struct record end;
    moment_isolate(moment, &end, &selector->storage);
    write_outside(selector, &end, is_event);
}

bool selector_peek(struct selector *selector, int64_t *time)
{
    if (selector->stage == OPENING && selector->opened < selector->opening.entries.count) {
        *time = selector->opening.entries.items[selector->opened]->record.first;
        return true;
    }
    selector->stage = READING;
    const struct moment *moment = moments_peek(&selector->moments);
    if (moment)
        *time = moment->time;
    return moment && (moment->time < selector->window.to || selector->open_slices > 0 ||
                      selector->window.to == INT64_MAX);
}

void selector_step(struct selector *selector)
{
    if (selector->stage == OPENING) {
        write_opening(selector, selector->opening.entries.items[selector->opened++]);
        return;
    }
    const struct moment *moment = moments_peek(&selector->moments);
    if (moment->time >= selector->window.to && selector->window.to != INT64_MAX)
        select_after(selector, moment);
    else if (selector->moments.page->stream != STREAM_SUMMARY)
        (selector->output->write_pair ? search_inside : select_inside)(selector, moment);
    advance(selector);
}
