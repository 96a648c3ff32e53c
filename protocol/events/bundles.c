#include "protocol/events/bundles.h"

#include "protocol/base/map.h"
#include "protocol/resolve/shifts.h"
#include "protocol/wire/perfetto.h"

bool bundle_can_be_cut(const struct record *record)
{
    const uint32_t payload = record_payload(record).number;
    return record->kind == RECORD_BUNDLE &&
           (payload == PACKET_FTRACE_EVENTS || payload == PACKET_ANDROID_LOG);
}

void bundle_queue_push(struct bundle_queue *queue, const struct record *record, uint64_t arrival,
                       uint64_t origin)
{
    struct bundle *bundle = NEW(struct bundle);
    record_copy(&bundle->record, record, &bundle->storage);
    bundle->node = (struct heap_node){.time = record->first, .arrival = arrival};
    bundle->origin = origin;
    queue->memory += sizeof *bundle + bundle->storage.capacity;
    heap_push(&queue->heap, &bundle->node);
}

struct opener {
    struct inner_visitor visitor;
    struct bundle *bundle;
    struct shift_reader shifts;
    bool skips_wakings;
    ARRAY(size_t) run_starts; /* of the sorted runs after the first */
};

static void add_event(struct inner_visitor *visitor, const struct inner_event *inner)
{
    struct opener *opener = CONTAINER_OF(visitor, struct opener, visitor);
    struct bundle *bundle = opener->bundle;
    const int64_t shift = shifts_next(&opener->shifts);
    if (shift == SHIFT_UNPLACED || (opener->skips_wakings && inner->kind == INNER_WAKING))
        return;
    const struct bundled event = {.inner = *inner, .time = wrapping_add(inner->time, shift)};
    if (bundle->events.count > 0 && event.time < ARRAY_LAST(bundle->events).time)
        ARRAY_PUSH(opener->run_starts, bundle->events.count);
    ARRAY_PUSH(bundle->events, event);
}

static void merge_two(const struct bundled *from, size_t start, size_t middle, size_t end,
                      struct bundled *to)
{
    size_t left = start;
    size_t right = middle;
    for (size_t at = start; at < end; at++) {
        const bool takes_left =
            right == end || (left < middle && from[left].time <= from[right].time);
        to[at] = from[takes_left ? left++ : right++];
    }
}

/* A stable merge of the runs, of which there are usually three: switches, wakings and the rest. */
static void sort_events(struct opener *opener)
{
    struct bundle *bundle = opener->bundle;
    if (opener->run_starts.count == 0)
        return;
    struct bundled *spare = memory_resize(NULL, bundle->events.capacity, sizeof *spare);
    ARRAY_PUSH(opener->run_starts, bundle->events.count);
    size_t *ends = opener->run_starts.items;
    for (size_t runs = opener->run_starts.count; runs > 1; runs = (runs + 1) / 2) {
        size_t start = 0;
        for (size_t i = 0; i < runs; i += 2) {
            const size_t end = ends[MIN(i + 1, runs - 1)];
            merge_two(bundle->events.items, start, ends[i], end, spare);
            start = ends[i / 2] = end;
        }
        struct bundled *merged = spare;
        spare = bundle->events.items;
        bundle->events.items = merged;
    }
    free(spare);
    ARRAY_FREE(opener->run_starts);
}

static void open_bundle(struct bundle_queue *queue, struct bundle *bundle)
{
    bundle->is_open = true;
    if (!bundle_can_be_cut(&bundle->record))
        return;
    const struct field payload = record_payload(&bundle->record);
    struct opener opener = {
        .visitor = {add_event},
        .bundle = bundle,
        .shifts = {.runs = notes_read(bundle->record.notes).shifts},
        .skips_wakings = queue->skips_wakings,
    };
    static const uint32_t ftrace_events[] = {BUNDLE_EVENTS, BUNDLE_COMPACT_SCHED, 0};
    static const uint32_t log_events[] = {LOG_EVENTS, 0};
    encode_without(&bundle->shell, payload.bytes,
                   payload.number == PACKET_FTRACE_EVENTS ? ftrace_events : log_events);
    bundle->cpu = (uint32_t)scan_find(buffer_bytes(&bundle->shell), BUNDLE_CPU).value;
    inner_walk(&payload, 0, &opener.visitor);
    sort_events(&opener);
    queue->memory += bundle->events.capacity * sizeof(struct bundled);
    if (bundle->events.count > 0)
        bundle->node.time = bundle->events.items[0].time;
}

struct bundle *bundle_queue_top(struct bundle_queue *queue)
{
    for (struct heap_node *top = heap_top(&queue->heap); top; top = heap_top(&queue->heap)) {
        struct bundle *bundle = CONTAINER_OF(top, struct bundle, node);
        if (bundle->is_open)
            return bundle;
        open_bundle(queue, bundle);
        heap_top_changed(&queue->heap);
    }
    return NULL;
}

struct moment bundle_moment(struct bundle *bundle)
{
    struct bundled *event = bundle->events.count > 0 ? &bundle->events.items[bundle->next] : NULL;
    return (struct moment){&bundle->record, bundle, event, bundle->node.time, NULL};
}

struct moment bundle_queue_reopen(struct bundle_queue *queue, const struct record *record)
{
    if (!bundle_can_be_cut(record))
        return moment_of(record);
    bundle_queue_push(queue, record, 0, 0);
    return bundle_moment(bundle_queue_top(queue));
}

static void bundle_free(struct bundle_queue *queue, struct bundle *bundle)
{
    queue->memory -= sizeof *bundle + bundle->storage.capacity +
                     bundle->events.capacity * sizeof(struct bundled);
    buffer_free(&bundle->storage);
    buffer_free(&bundle->shell);
    ARRAY_FREE(bundle->events);
    free(bundle);
}

void bundle_queue_advance(struct bundle_queue *queue)
{
    struct bundle *bundle = CONTAINER_OF(heap_top(&queue->heap), struct bundle, node);
    if (bundle_is_at_last(bundle)) {
        heap_pop(&queue->heap);
        bundle_free(queue, bundle);
    } else {
        bundle->node.time = bundle->events.items[++bundle->next].time;
        heap_top_changed(&queue->heap);
    }
}

void bundle_queue_free(struct bundle_queue *queue)
{
    ARRAY_EACH (node, queue->heap.nodes)
        bundle_free(queue, CONTAINER_OF(*node, struct bundle, node));
    heap_free(&queue->heap);
}

struct cutting {
    const struct bundled *events;
    const struct bundled *end;
    struct buffer *out;
    MAP(uint64_t) names; /* new indexes into the table of task names, plus one, by the old */
};

static bool is_wanted(const struct bundled *event, enum inner_kind kind)
{
    return event->is_kept && event->inner.kind == kind;
}

static void write_columns(struct cutting *cutting, enum inner_kind kind)
{
    const bool wakings = kind == INNER_WAKING;
    struct buffer *out = cutting->out;
    const size_t start = out->size;
    size_t mark = encode_begin(out, wakings ? COMPACT_WAKING_TIMESTAMP : COMPACT_SWITCH_TIMESTAMP);
    int64_t previous = 0;
    for (const struct bundled *event = cutting->events; event < cutting->end; event++) {
        if (is_wanted(event, kind)) {
            encode_varint(out, (uint64_t)wrapping_sub(event->inner.time, previous));
            previous = event->inner.time;
        }
    }
    if (out->size == mark) {
        out->size = start;
        return;
    }
    encode_end(out, mark);
    for (size_t column = 0; column < COLUMN_COUNT && compact_columns[wakings][column] != 0;
         column++) {
        mark = encode_begin(out, compact_columns[wakings][column]);
        for (const struct bundled *event = cutting->events; event < cutting->end; event++) {
            const uint64_t value = event->inner.columns[column];
            if (is_wanted(event, kind) && (column != COLUMN_FLAGS || event->inner.has_flags))
                encode_varint(out, column == COLUMN_COMM
                                       ? *MAP_AT(cutting->names, KEY(0, value)) - 1
                                       : value);
        }
        encode_end(out, mark);
    }
}

static void write_compact(struct cutting *cutting)
{
    struct buffer *out = cutting->out;
    const size_t start = out->size;
    const size_t mark = encode_begin(out, BUNDLE_COMPACT_SCHED);
    for (const struct bundled *event = cutting->events; event < cutting->end; event++) {
        if (!is_wanted(event, INNER_SWITCH) && !is_wanted(event, INNER_WAKING))
            continue;
        uint64_t *index = MAP_AT(cutting->names, KEY(0, event->inner.columns[COLUMN_COMM]));
        if (*index == 0) {
            *index = MAP_COUNT(cutting->names);
            encode_bytes(out, COMPACT_INTERN_TABLE, event->inner.bytes);
        }
    }
    if (MAP_COUNT(cutting->names) == 0) {
        out->size = start;
        return;
    }
    write_columns(cutting, INNER_SWITCH);
    write_columns(cutting, INNER_WAKING);
    encode_end(out, mark);
    MAP_FREE(cutting->names);
}

/* Sets the record's times and notes to those of the kept events, in the order that they are walked.
 */
static void describe_kept(const struct cutting *cutting, struct record *record)
{
    static const enum inner_kind order[] = {INNER_SWITCH, INNER_WAKING, INNER_FTRACE, INNER_LOG};
    struct buffer runs = {0};
    struct shift_writer shifts = {.out = &runs};
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        for (const struct bundled *event = cutting->events; event < cutting->end; event++) {
            if (is_wanted(event, order[i])) {
                shifts_add(&shifts, wrapping_sub(event->time, event->inner.time));
                first = MIN(first, event->time);
                last = MAX(last, event->time);
            }
        }
    }
    record->time = record->first = first <= last ? first : record->first;
    record->last = MAX(last, record->first);
    const struct notes notes = {
        .unstamped = true,
        .clock_records = notes_read(record->notes).clock_records,
        .shifts = shifts_finish(&shifts),
    };
    record->notes = notes_write(&notes, cutting->out);
    buffer_free(&runs);
}

struct record bundle_write(const struct bundle *bundle, const struct bundled *events, size_t count,
                           struct buffer *storage)
{
    const struct record *record = &bundle->record;
    const struct field payload = record_payload(record);
    const bool is_ftrace = payload.number == PACKET_FTRACE_EVENTS;
    struct cutting cutting = {
        .events = events, .end = count > 0 ? events + count : events, .out = storage};
    struct record result = *record;
    result.carried = false;
    describe_kept(&cutting, &result);

    const size_t mark = encode_begin(storage, payload.number);
    buffer_append(storage, buffer_bytes(&bundle->shell));
    for (const struct bundled *event = events; event < cutting.end; event++)
        if (is_wanted(event, is_ftrace ? INNER_FTRACE : INNER_LOG))
            encode_bytes(storage, is_ftrace ? BUNDLE_EVENTS : LOG_EVENTS, event->inner.bytes);
    write_compact(&cutting);
    encode_end(storage, mark);
    result.body = buffer_bytes(storage);
    result.notes = bytes_take(&result.body, result.notes.size);
    return result;
}
