#include "protocol/arrange/arranger.h"

#include "protocol/arrange/lanes.h"
#include "protocol/arrange/profile.h"
#include "protocol/import/json/form.h"

#include <xxhash.h>

#define STRAND_MEMORY_BYTES 256

enum role {
    ROLE_PLAIN, /* written as it is */
    ROLE_BEGIN,
    ROLE_END,
    ROLE_INSTANT,
    ROLE_FLOW,
    ROLE_SAMPLE,
};

/* A record in the queue. An end's is in its slice, and a flow needs none. */
struct item {
    enum role role;
    uint8_t phase;
    bool binds_to_enclosing;
    struct record record; /* whose notes and body are at `offset`, and have no address here */
    size_t offset;
    struct strand *strand;
    struct slice *slice;
    uint64_t id; /* of a flow or a stack frame */

    /* For ordering the items of one time, which are numbered from 1. */
    size_t number;
    size_t follows;
    size_t previous_begin;
};

struct arranger {
    struct arranged_port *port;
    size_t queue_bytes;
    struct roster roster;
    struct profile profile;
    struct lanes lanes;
    MAP(struct strand *) strands;
    size_t unpaired; /* in all of them */

    ARRAY(struct item) items;
    size_t head;
    size_t ordered; /* the items before this are in their final order */
    size_t bytes;   /* of those from the head on */
    struct buffer text;
    uint64_t groups;
};

/* The fields of a stored event that say what becomes of it. */
struct stored_event {
    uint8_t phase;
    uint64_t track;
    uint64_t name;
    uint64_t category;
    struct field thread_time;
    struct field frame;
    struct bytes run;
    struct field legacy[LEGACY_BIND_TO_ENCLOSING + 1];
};

struct arranger *arranger_new(struct arranged_port *port, size_t queue_bytes)
{
    struct arranger *arranger = NEW(struct arranger);
    arranger->port = port;
    arranger->queue_bytes = queue_bytes;
    arranger->lanes =
        (struct lanes){.port = port, .roster = &arranger->roster, .horizon = INT64_MIN};
    return arranger;
}

static void free_strand(struct strand *strand)
{
    ARRAY_FREE(strand->arrivals);
    ARRAY_FREE(strand->unpaired);
    free(strand);
}

void arranger_free(struct arranger *arranger)
{
    MAP_EACH (strand, arranger->strands)
        free_strand(*strand);
    MAP_FREE(arranger->strands);
    lanes_free(&arranger->lanes);
    profile_free(&arranger->profile);
    roster_free(&arranger->roster);
    ARRAY_FREE(arranger->items);
    buffer_free(&arranger->text);
    free(arranger);
}

size_t arranger_memory(const struct arranger *arranger)
{
    return arranger->items.capacity * sizeof(struct item) + arranger->text.capacity +
           MAP_COUNT(arranger->strands) * STRAND_MEMORY_BYTES + arranger->roster.memory +
           profile_memory(&arranger->profile) + lanes_memory(&arranger->lanes);
}

void arranger_add_context(struct arranger *arranger, const struct record *record)
{
    const struct field payload = record_payload(record);
    if (payload.number == PACKET_STACK_FRAMES)
        profile_add_frames(&arranger->profile, payload.bytes);
    else if (payload.number != PACKET_TRACK_DESCRIPTOR ||
             !roster_add(&arranger->roster, payload.bytes))
        arranger->port->write(arranger->port, record);
}

void arranger_end_context(struct arranger *arranger)
{
    roster_send(&arranger->roster, arranger->port);
}

static uint64_t hash_text(struct bytes text, uint64_t seed)
{
    return text.size > 0 ? XXH3_64bits_withSeed(text.data, text.size, seed) | 1 : seed;
}

/* Of text, since a pair may lie in two intervals. */
static void hash_names(const struct arranger *arranger, const struct record *record,
                       struct stored_event *event)
{
    struct interval_source *intervals = arranger->port->intervals;
    const struct interval *interval = intervals->get(intervals, record->interval);
    struct bytes rest = record_payload(record).bytes;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == EVENT_NAME_IID)
            event->name =
                hash_text(interval_string(interval, INTERNED_EVENT_NAMES, field.value), 0);
        else if (field.number == EVENT_CATEGORY_IIDS)
            event->category = hash_text(interval_string(interval, INTERNED_CATEGORIES, field.value),
                                        event->category);
    }
}

static void read_event(const struct record *record, struct stored_event *event)
{
    static const uint8_t phases[] = {[TYPE_BEGIN] = 'B', [TYPE_END] = 'E', [TYPE_INSTANT] = 'i'};
    struct bytes rest = record_payload(record).bytes;
    struct bytes legacy = {0};
    event->phase = 0;
    event->track = event->name = event->category = 0;
    event->run = (struct bytes){0};
    event->thread_time = event->frame = (struct field){0};
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == EVENT_TYPE && field.value < COUNT_OF(phases))
            event->phase = phases[field.value];
        else if (field.number == EVENT_TRACK_UUID)
            event->track = field.value;
        else if (field.number == EVENT_LEGACY)
            legacy = field.bytes;
        else if (field.number == EVENT_THREAD_TIME_US)
            event->thread_time = field;
        else if (field.number == EVENT_STACK_FRAME)
            event->frame = field;
        else if (field.number == EVENT_RUN)
            event->run = field.bytes;
    }
    if (event->phase == 0) {
        scan_fields(legacy, event->legacy, COUNT_OF(event->legacy));
        event->phase = (uint8_t)event->legacy[LEGACY_PHASE].value;
    }
}

static enum role role_of(const struct stored_event *event)
{
    if (event->frame.number != 0)
        return ROLE_SAMPLE;
    if (event->phase == 0)
        return ROLE_PLAIN;
    return strchr("XBbSN", event->phase)  ? ROLE_BEGIN
           : strchr("EeFD", event->phase) ? ROLE_END
           : strchr("stf", event->phase)  ? ROLE_FLOW
                                          : ROLE_INSTANT;
}

/* What events must share to belong together. Flows and the old asynchronous phases match by name
 * too, and objects by their id alone, which is their process's unless it says otherwise. */
static uint64_t identity_of(const struct stored_event *event, uint64_t process)
{
    const struct field *legacy = event->legacy;
    const bool is_object = strchr("NOD", event->phase);
    const bool is_local =
        legacy[LEGACY_LOCAL_ID].number != 0 || (is_object && legacy[LEGACY_GLOBAL_ID].number == 0);
    const uint64_t parts[] = {
        legacy[LEGACY_UNSCOPED_ID].value | legacy[LEGACY_GLOBAL_ID].value |
            legacy[LEGACY_LOCAL_ID].value,
        is_local ? process : 0,
        is_object ? UINT64_MAX : event->category,
        strchr("STpFstf", event->phase) ? event->name + 1 : 0,
    };
    return hash_text(legacy[LEGACY_ID_SCOPE].bytes, XXH3_64bits(parts, sizeof parts));
}

static struct strand *find_strand(struct arranger *arranger, const struct stored_event *event)
{
    const bool is_async = event->phase != 0 && strchr("benSTpFNOD", event->phase);
    const uint64_t parent =
        is_async ? roster_thread(&arranger->roster, event->track).process : event->track;
    const struct map_key key = KEY(is_async, is_async ? identity_of(event, parent) : event->track);
    struct strand **strand = MAP_AT(arranger->strands, key);
    if (!*strand) {
        *strand = NEW(struct strand);
        **strand = (struct strand){.key = key, .track = is_async ? 0 : parent, .parent = parent};
        list_init(&(*strand)->lanes);
    }
    return *strand;
}

static void forget_if_done(struct arranger *arranger, struct strand *strand)
{
    if (strand->track == 0 && strand->queued == 0 && strand->unpaired.count == 0 &&
        list_is_empty(&strand->lanes)) {
        MAP_REMOVE(arranger->strands, strand->key);
        free_strand(strand);
    }
}

static struct slice *open_slice(struct arranger *arranger, struct strand *strand,
                                const struct record *record, const struct stored_event *event)
{
    struct slice *slice = lanes_new_slice(&arranger->lanes, strand, record->time);
    if (event->phase == 'X') {
        const struct field *thread_duration = &event->legacy[LEGACY_THREAD_DURATION_US];
        slice->is_complete = true;
        slice->node.time = record->last;
        slice->has_thread_end = event->thread_time.number != 0 && thread_duration->number != 0;
        slice->thread_end_us = (int64_t)(event->thread_time.value + thread_duration->value);
        slice->running_tid = scan_find(event->run, TASK_STATE_TID).value;
        slice->cpu = scan_find(event->run, TASK_STATE_CPU).value;
    } else {
        slice->name = event->name;
        slice->category = event->category;
        ARRAY_PUSH(strand->unpaired, slice);
        arranger->unpaired++;
    }
    return slice;
}

/* As in Perfetto, an end closes the innermost begin whose name and category it does not contradict.
 */
static struct slice *pair_end(struct arranger *arranger, struct strand *strand,
                              const struct record *record, const struct stored_event *event)
{
    const size_t count = strand->unpaired.count;
    for (size_t i = count; i-- > count - MIN(count, DEEPEST_NESTING);) {
        struct slice **place = &strand->unpaired.items[i];
        struct slice *slice = *place;
        if (event->phase != 'D' && ((event->name != 0 && event->name != slice->name) ||
                                    (event->category != 0 && event->category != slice->category)))
            continue;
        memmove(place, place + 1, (--strand->unpaired.count - i) * sizeof(struct slice *));
        arranger->unpaired--;
        slice->node.time = record->time;
        record_copy(&slice->closer, record, &slice->storage);
        arranger->port->hold(arranger->port, record->interval);
        return slice;
    }
    return NULL;
}

/* Returns false for an end that has no begin. */
static bool classify(struct arranger *arranger, const struct record *record, struct item *item)
{
    struct stored_event event;
    read_event(record, &event);
    item->role = event.track != 0 ? role_of(&event) : ROLE_PLAIN;
    if (item->role == ROLE_PLAIN)
        return true;
    if (event.phase != 'X' && event.phase != 'i')
        hash_names(arranger, record, &event);
    item->phase = event.phase;
    item->strand = find_strand(arranger, &event);
    item->id = event.frame.value;
    if (item->role == ROLE_BEGIN) {
        item->slice = open_slice(arranger, item->strand, record, &event);
    } else if (item->role == ROLE_END) {
        item->slice = pair_end(arranger, item->strand, record, &event);
    } else if (item->role == ROLE_FLOW) {
        item->id = identity_of(&event, roster_thread(&arranger->roster, event.track).process);
        item->binds_to_enclosing = event.legacy[LEGACY_BIND_TO_ENCLOSING].value;
    }
    return item->role != ROLE_END || item->slice;
}

static size_t item_bytes(const struct item *item)
{
    return sizeof *item + item->record.notes.size + item->record.body.size;
}

void arranger_add(struct arranger *arranger, const struct record *record)
{
    struct item item = {.record = *record, .offset = arranger->text.size};
    arranger->lanes.horizon = MAX(arranger->lanes.horizon, record->first);
    if (record->kind == RECORD_TRACK_EVENT && !classify(arranger, record, &item)) {
        forget_if_done(arranger, item.strand);
        return;
    }
    if (item.role == ROLE_END || item.role == ROLE_FLOW)
        item.record = record_at(RECORD_TRACK_EVENT, record->time, (struct bytes){0});
    buffer_append(&arranger->text, item.record.notes);
    buffer_append(&arranger->text, item.record.body);
    arranger->port->hold(arranger->port, item.record.interval);
    if (item.strand)
        item.strand->queued++;
    arranger->bytes += item_bytes(&item);
    ARRAY_PUSH(arranger->items, item);
}

void arranger_end_input(struct arranger *arranger)
{
    arranger->lanes.horizon = INT64_MAX;
}

static const struct item *head_of(const struct arranger *arranger)
{
    return arranger->head < arranger->items.count ? &arranger->items.items[arranger->head] : NULL;
}

bool arranger_wants_more(const struct arranger *arranger)
{
    const struct item *head = head_of(arranger);
    return arranger->lanes.horizon != INT64_MAX &&
           (!head || (arranger->bytes < arranger->queue_bytes &&
                      (arranger->unpaired > 0 || arranger->lanes.horizon <= head->record.time)));
}

bool arranger_peek(const struct arranger *arranger, int64_t *time)
{
    const struct item *head = head_of(arranger);
    const struct heap_node *end = heap_top(&arranger->lanes.ends);
    if (head || end)
        *time = MIN(head ? head->record.time : INT64_MAX, end ? end->time : INT64_MAX);
    return head || end;
}

static bool is_movable(const struct item *item)
{
    return item->phase == 'X' && item->record.last > item->record.time;
}

static int compare_items(const void *a, const void *b)
{
    const struct item *x = a;
    const struct item *y = b;
    if (x->follows != y->follows)
        return COMPARE(x->follows, y->follows);
    if (is_movable(x) != is_movable(y))
        return is_movable(x) ? 1 : -1;
    return x->record.last != y->record.last ? COMPARE(y->record.last, x->record.last)
                                            : COMPARE(x->number, y->number);
}

static void note_in_group(struct arranger *arranger, struct item *item)
{
    struct strand *strand = item->strand;
    if (strand->group != arranger->groups) {
        strand->group = arranger->groups;
        strand->last_end = strand->last_begin = 0;
    }
    if (item->role == ROLE_END && item->slice->begin < item->record.time) {
        strand->last_end = item->number;
    } else if (item->role == ROLE_BEGIN && !item->slice->is_complete) {
        item->previous_begin = strand->last_begin;
        strand->last_begin = item->number;
    }
}

/* Events of one time keep the order of the file, but a complete event may be written anywhere. It
 * goes after its strand's ends, and after whatever begins with it and lasts longer. */
static void order_group(struct arranger *arranger)
{
    struct item *group = &arranger->items.items[arranger->head];
    size_t count = 0;
    bool any_moves = false;
    arranger->groups++;
    for (; arranger->head + count < arranger->items.count &&
           group[count].record.time == group->record.time;
         count++) {
        group[count].number = group[count].follows = count + 1;
        any_moves |= is_movable(&group[count]);
        if (group[count].slice)
            note_in_group(arranger, &group[count]);
    }
    arranger->ordered = arranger->head + count;
    if (count == 1 || !any_moves)
        return;
    for (struct item *item = group; item < group + count; item++) {
        if (!is_movable(item))
            continue;
        size_t begin = item->strand->last_begin;
        for (int i = 0; i < DEEPEST_NESTING && begin != 0 &&
                        group[begin - 1].slice->node.time <= item->record.last;
             i++)
            begin = group[begin - 1].previous_begin;
        item->follows = MAX(begin, item->strand->last_end);
    }
    qsort(group, count, sizeof *group, compare_items);
}

/* A sample whose frame is unknown stays an instant, if it is an event at all. */
static void write_item(struct arranger *arranger, const struct item *item,
                       const struct record *record)
{
    struct lanes *lanes = &arranger->lanes;
    if (item->role == ROLE_PLAIN)
        arranger->port->write(arranger->port, record);
    else if (item->role == ROLE_BEGIN)
        lanes_begin(lanes, item->slice, record);
    else if (item->role == ROLE_END)
        lanes_end(lanes, item->slice);
    else if (item->role == ROLE_FLOW)
        lanes_flow(lanes, item->strand, record->time, item->phase, item->id,
                   item->binds_to_enclosing);
    else if (item->role == ROLE_INSTANT ||
             (!profile_write_sample(&arranger->profile, record->time,
                                    roster_thread(&arranger->roster, item->strand->track), item->id,
                                    arranger->port) &&
              item->phase != 0))
        lanes_instant(lanes, item->strand, record);
}

/* Between groups, where offsets rise from the head on. */
static void compact(struct arranger *arranger)
{
    const size_t left = arranger->items.count - arranger->head;
    if (arranger->head != arranger->ordered || arranger->head < left)
        return;
    const size_t used = left > 0 ? head_of(arranger)->offset : arranger->text.size;
    memmove(arranger->items.items, arranger->items.items + arranger->head,
            left * sizeof(struct item));
    buffer_consume(&arranger->text, used);
    arranger->items.count = left;
    arranger->head = arranger->ordered = 0;
    ARRAY_EACH (item, arranger->items)
        item->offset -= used;
}

void arranger_step(struct arranger *arranger)
{
    const struct heap_node *end = heap_top(&arranger->lanes.ends);
    if (end && (!head_of(arranger) || end->time < head_of(arranger)->record.time)) {
        lanes_end_complete(&arranger->lanes);
        return;
    }
    if (arranger->head == arranger->ordered)
        order_group(arranger);
    const struct item *item = &arranger->items.items[arranger->head++];
    struct record record = item->record;
    struct bytes text = buffer_bytes(&arranger->text);
    bytes_take(&text, item->offset);
    record.notes = bytes_take(&text, record.notes.size);
    record.body = bytes_take(&text, record.body.size);
    write_item(arranger, item, &record);
    arranger->port->release(arranger->port, record.interval);
    arranger->bytes -= item_bytes(item);
    if (item->strand) {
        item->strand->queued--;
        forget_if_done(arranger, item->strand);
    }
    compact(arranger);
}
