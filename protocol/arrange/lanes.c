#include "protocol/arrange/lanes.h"

#include "protocol/base/limits.h"
#include "protocol/import/json/form.h"
#include "protocol/wire/encoder.h"

#include <xxhash.h>

#define SEARCHED_LANES 32 /* so that a great pile of overlaps takes linear time */
#define LANE_MEMORY_BYTES 256
#define FLOW_MEMORY_BYTES 64

/* Perfetto numbers the flows of s, t and f from 0, among the ids of bind_id. */
#define FIRST_BIND_ID (UINT64_C(1) << 40)

enum {
    MERGE_NONE = 2
};

enum flow_space {
    BY_FLOW_EVENT,
    BY_BIND_ID
};

struct lane {
    struct list link; /* in its strand, while it has open slices */
    uint64_t uuid;
    struct map_key pool;
    ARRAY(struct slice *) open;
};

struct slice *lanes_new_slice(struct lanes *lanes, struct strand *strand, int64_t begin)
{
    if (lanes->spare_slices.count == 0) {
        ARRAY_PUSH(lanes->all_slices, NEW(struct slice));
        ARRAY_PUSH(lanes->spare_slices, ARRAY_LAST(lanes->all_slices));
    }
    struct slice *slice = lanes->spare_slices.items[--lanes->spare_slices.count];
    *slice = (struct slice){
        .node.time = UNKNOWN_END, .strand = strand, .begin = begin, .storage = slice->storage};
    return slice;
}

static size_t begin_event(struct buffer *out, uint64_t track)
{
    const size_t mark = encode_begin(out, PACKET_TRACK_EVENT);
    encode_uint(out, EVENT_TRACK_UUID, track);
    return mark;
}

/* Files use a flow's id again, which Perfetto refuses, so each start gets a fresh one. Returns 0 if
 * the flow has not started and `may_start` is false. */
static uint64_t flow_number(struct lanes *lanes, struct map_key key, bool may_start, bool *starts)
{
    const uint64_t *known = MAP_FIND(lanes->flows, key);
    *starts = *starts || (may_start && !known);
    if (*starts)
        return *MAP_AT(lanes->flows, key) = ++lanes->flow_count;
    return known ? *known : 0;
}

static void write_binding(struct lanes *lanes, struct bytes legacy)
{
    const uint64_t direction = scan_find(legacy, LEGACY_FLOW_DIRECTION).value;
    if (direction == 0)
        return;
    bool starts = direction == FLOW_OUT;
    const uint64_t number =
        flow_number(lanes, KEY(BY_BIND_ID, scan_find(legacy, LEGACY_BIND_ID).value),
                    direction & FLOW_OUT, &starts);
    if (number == 0)
        return;
    const size_t mark = encode_begin(&lanes->body, EVENT_LEGACY);
    encode_uint(&lanes->body, LEGACY_BIND_ID, FIRST_BIND_ID + number);
    encode_uint(&lanes->body, LEGACY_FLOW_DIRECTION, starts ? FLOW_OUT : direction);
    encode_end(&lanes->body, mark);
}

/* An end loses its names, since it is already paired. */
static void write_as(struct lanes *lanes, const struct record *record, uint64_t type,
                     uint64_t track)
{
    struct buffer *out = &lanes->body;
    const size_t mark = begin_event(out, track);
    encode_uint(out, EVENT_TYPE, type);
    struct bytes rest = record_payload(record).bytes;
    for (struct field field; scan_field(&rest, &field);) {
        const bool is_name = field.number == EVENT_NAME_IID || field.number == EVENT_CATEGORY_IIDS;
        if (field.number == EVENT_LEGACY)
            write_binding(lanes, field.bytes);
        else if (field.number != EVENT_TYPE && field.number != EVENT_TRACK_UUID &&
                 field.number != EVENT_STACK_FRAME && field.number != EVENT_RUN &&
                 !(is_name && type == TYPE_END))
            buffer_append(out, field.whole);
    }
    encode_end(out, mark);
    struct record written = record_at(RECORD_TRACK_EVENT, record->time, buffer_bytes(out));
    written.interval = record->interval;
    lanes->port->write(lanes->port, &written);
    out->size = 0;
}

static void write_flow(struct lanes *lanes, uint64_t track, int64_t time, uint8_t phase,
                       uint64_t number)
{
    struct buffer *out = &lanes->body;
    const size_t event = begin_event(out, track);
    const size_t legacy = encode_begin(out, EVENT_LEGACY);
    encode_uint(out, LEGACY_PHASE, phase);
    encode_uint(out, LEGACY_UNSCOPED_ID, number);
    encode_uint(out, LEGACY_BIND_TO_ENCLOSING, true);
    encode_end(out, legacy);
    encode_end(out, event);
    port_send(lanes->port, RECORD_TRACK_EVENT, time, out);
}

/* Perfetto draws the lanes of one name as one, but binds no flow event on those: so a thread's stay
 * apart. */
static void describe_lane(struct lanes *lanes, const struct lane *lane, const struct strand *strand,
                          struct bytes name, int64_t time)
{
    struct buffer *out = &lanes->body;
    const size_t mark = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, lane->uuid);
    encode_uint(out, TRACK_PARENT_UUID, strand->parent);
    encode_bytes(out, TRACK_NAME, name);
    if (strand->track != 0)
        encode_uint(out, TRACK_SIBLING_MERGE, MERGE_NONE);
    encode_end(out, mark);
    port_send(lanes->port, RECORD_DESCRIPTOR, time, out);
}

static struct bytes lane_name(const struct lanes *lanes, const struct strand *strand,
                              const struct record *record)
{
    struct interval_source *intervals = lanes->port->intervals;
    const struct bytes name =
        strand->track != 0
            ? roster_thread(lanes->roster, strand->track).name
            : interval_string(intervals->get(intervals, record->interval), INTERNED_EVENT_NAMES,
                              scan_find(record_payload(record).bytes, EVENT_NAME_IID).value);
    return name.size > 0 ? name : strand->track != 0 ? BYTES("Overlapping") : BYTES("Async");
}

static struct lane *new_lane(struct lanes *lanes, uint64_t uuid)
{
    struct lane *lane = NEW(struct lane);
    list_init(&lane->link);
    lane->uuid = uuid;
    ARRAY_PUSH(lanes->all_lanes, lane);
    return lane;
}

static struct lane *add_lane(struct lanes *lanes, struct strand *strand,
                             const struct record *record)
{
    struct lane *lane = NULL;
    if (strand->track != 0 && list_is_empty(&strand->lanes)) {
        lane = new_lane(lanes, strand->track);
    } else {
        const struct bytes name = lane_name(lanes, strand, record);
        const struct map_key pool = KEY(strand->parent, XXH3_64bits(name.data, name.size));
        struct idle_lanes *idle = MAP_AT(lanes->idle, pool);
        if (idle->lanes.count > 0) {
            lane = idle->lanes.items[--idle->lanes.count];
        } else {
            lane = new_lane(lanes, MAX_TRACKS + 1 + lanes->all_lanes.count);
            lane->pool = pool;
            describe_lane(lanes, lane, strand, name, record->time);
        }
    }
    list_append(&strand->lanes, &lane->link);
    return lane;
}

static void release_if_empty(struct lanes *lanes, const struct strand *strand, struct lane *lane)
{
    if (lane->open.count > 0 || lane->uuid == strand->track)
        return;
    struct idle_lanes *idle = MAP_AT(lanes->idle, lane->pool);
    list_remove(&lane->link);
    ARRAY_PUSH(idle->lanes, lane);
}

static void write_task_state(struct lanes *lanes, int64_t time, uint64_t cpu, uint64_t tid,
                             enum task_state state)
{
    const size_t mark = encode_begin(&lanes->body, PACKET_TASK_STATE);
    encode_uint(&lanes->body, TASK_STATE_CPU, cpu);
    encode_uint(&lanes->body, TASK_STATE_TID, tid);
    encode_uint(&lanes->body, TASK_STATE_STATE, state);
    encode_end(&lanes->body, mark);
    port_send(lanes->port, RECORD_PAYLOAD, time, &lanes->body);
}

/* The file does not say why a run ends, so the idle task takes the CPU, unless another already has.
 * It yields at once, since Perfetto lets it run on only one CPU at a time. */
static void end_run(struct lanes *lanes, const struct slice *slice, int64_t time)
{
    const struct slice **running = MAP_AT(lanes->running, KEY(0, slice->cpu));
    if (*running != slice)
        return;
    *running = NULL;
    write_task_state(lanes, time, slice->cpu, 0, TASK_RUNNING);
    write_task_state(lanes, time, slice->cpu, 0, TASK_RUNNABLE);
}

static void close_top(struct lanes *lanes, struct lane *lane, int64_t time)
{
    struct slice *slice = lane->open.items[--lane->open.count];
    slice->lane = NULL;
    if (slice->running_tid != 0)
        end_run(lanes, slice, time);
    slice->strand->ends_in_instant &= lane->uuid != slice->strand->track;
    if (slice->closer.body.size > 0 && slice->closer.time == time) {
        write_as(lanes, &slice->closer, TYPE_END, lane->uuid);
        return;
    }
    const size_t mark = begin_event(&lanes->body, lane->uuid);
    encode_uint(&lanes->body, EVENT_TYPE, TYPE_END);
    if (slice->has_thread_end)
        encode_int(&lanes->body, EVENT_THREAD_TIME_US, slice->thread_end_us);
    encode_end(&lanes->body, mark);
    port_send(lanes->port, RECORD_TRACK_EVENT, time, &lanes->body);
}

/* A slice that ends now is no parent of one that lasts. It stays the parent of one that does not,
 * if the file has its end event after that. */
static void close_ended(struct lanes *lanes, struct lane *lane, int64_t now, int64_t new_end)
{
    while (lane->open.count > 0 && ARRAY_LAST(lane->open)->node.time <= now &&
           (new_end > now || ARRAY_LAST(lane->open)->is_complete))
        close_top(lanes, lane, now);
}

/* Two begins whose ends are both out of sight are taken to nest. */
static bool fits(const struct lanes *lanes, const struct lane *lane, int64_t end)
{
    if (lane->open.count == 0)
        return true;
    const int64_t limit = ARRAY_LAST(lane->open)->node.time;
    return lane->open.count < DEEPEST_NESTING - 1 &&
           (limit != UNKNOWN_END ? end <= limit : end <= lanes->horizon || end == UNKNOWN_END);
}

static struct lane *choose_lane(struct lanes *lanes, struct strand *strand,
                                const struct record *record, int64_t end)
{
    size_t searched = 0;
    LIST_EACH (link, &strand->lanes) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        close_ended(lanes, lane, record->time, end);
        if (fits(lanes, lane, end))
            return lane;
        if (++searched == SEARCHED_LANES)
            break;
    }
    return add_lane(lanes, strand, record);
}

static struct lane *write_start(struct lanes *lanes, struct strand *strand,
                                const struct record *record, int64_t end, uint64_t type)
{
    struct lane *lane = choose_lane(lanes, strand, record, end);
    write_as(lanes, record, type, lane->uuid);
    ARRAY_EACH (number, strand->arrivals)
        write_flow(lanes, lane->uuid, record->time, 'f', *number);
    strand->arrivals.count = 0;
    if (lane->uuid == strand->track) {
        strand->ends_in_instant = type == TYPE_INSTANT;
        strand->instant = record->time;
    }
    return lane;
}

void lanes_begin(struct lanes *lanes, struct slice *slice, const struct record *record)
{
    slice->lane = write_start(lanes, slice->strand, record, slice->node.time, TYPE_BEGIN);
    ARRAY_PUSH(slice->lane->open, slice);
    if (slice->is_complete)
        heap_push(&lanes->ends, &slice->node);
    if (slice->running_tid != 0) {
        *MAP_AT(lanes->running, KEY(0, slice->cpu)) = slice;
        write_task_state(lanes, record->time, slice->cpu, slice->running_tid, TASK_RUNNING);
    }
}

void lanes_instant(struct lanes *lanes, struct strand *strand, const struct record *record)
{
    release_if_empty(lanes, strand, write_start(lanes, strand, record, record->time, TYPE_INSTANT));
}

void lanes_end(struct lanes *lanes, struct slice *slice)
{
    struct lane *lane = slice->lane;
    while (slice->lane)
        close_top(lanes, lane, slice->node.time);
    if (lane)
        release_if_empty(lanes, slice->strand, lane);
    lanes->port->release(lanes->port, slice->closer.interval);
    ARRAY_PUSH(lanes->spare_slices, slice);
}

void lanes_end_complete(struct lanes *lanes)
{
    struct slice *slice = CONTAINER_OF(heap_top(&lanes->ends), struct slice, node);
    heap_pop(&lanes->ends);
    lanes_end(lanes, slice);
}

/* The track of whatever began last and lasts until now, or 0. */
static uint64_t enclosing_track(const struct strand *strand, int64_t now, int64_t *begin)
{
    const bool has_instant = strand->ends_in_instant && strand->instant == now;
    uint64_t track = has_instant ? strand->track : 0;
    size_t searched = 0;
    *begin = has_instant ? now : INT64_MIN;
    LIST_EACH (link, &strand->lanes) {
        const struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (lane->open.count > 0 && ARRAY_LAST(lane->open)->begin >= *begin) {
            *begin = ARRAY_LAST(lane->open)->begin;
            track = lane->uuid;
        }
        if (++searched == SEARCHED_LANES)
            break;
    }
    return track;
}

/* Perfetto would bind a flow to an instant that is over, until some slice event clears it away. An
 * end that matches nothing does so, and is otherwise ignored. */
static void clear_instant(struct lanes *lanes, struct strand *strand, int64_t time)
{
    const size_t mark = begin_event(&lanes->body, strand->track);
    encode_uint(&lanes->body, EVENT_TYPE, TYPE_END);
    encode_bytes(&lanes->body, EVENT_CATEGORIES, BYTES("tracewell.no_slice"));
    encode_end(&lanes->body, mark);
    port_send(lanes->port, RECORD_TRACK_EVENT, time, &lanes->body);
    strand->ends_in_instant = false;
}

void lanes_flow(struct lanes *lanes, struct strand *strand, int64_t time, uint8_t phase,
                uint64_t id, bool binds_to_enclosing)
{
    const struct map_key key = KEY(BY_FLOW_EVENT, id);
    int64_t begin = 0;
    const uint64_t track = enclosing_track(strand, time, &begin);
    const bool waits = phase == 'f' && !binds_to_enclosing && begin != time;
    if (track == 0 && !waits) {
        if (phase == 's')
            MAP_REMOVE(lanes->flows, key);
        return;
    }
    bool starts = phase == 's';
    const uint64_t number = flow_number(lanes, key, phase != 'f', &starts);
    if (number != 0 && waits) {
        ARRAY_PUSH(strand->arrivals, number);
    } else if (number != 0) {
        if (strand->ends_in_instant && strand->instant < time)
            clear_instant(lanes, strand, time);
        write_flow(lanes, track, time, starts ? 's' : phase, number);
    }
}

size_t lanes_memory(const struct lanes *lanes)
{
    return (lanes->all_lanes.count + lanes->all_slices.count) * LANE_MEMORY_BYTES +
           MAP_COUNT(lanes->flows) * FLOW_MEMORY_BYTES;
}

void lanes_free(struct lanes *lanes)
{
    ARRAY_EACH (lane, lanes->all_lanes) {
        ARRAY_FREE((*lane)->open);
        free(*lane);
    }
    ARRAY_EACH (slice, lanes->all_slices) {
        buffer_free(&(*slice)->storage);
        free(*slice);
    }
    MAP_EACH (idle, lanes->idle)
        ARRAY_FREE(idle->lanes);
    ARRAY_FREE(lanes->all_lanes);
    ARRAY_FREE(lanes->all_slices);
    ARRAY_FREE(lanes->spare_slices);
    MAP_FREE(lanes->idle);
    MAP_FREE(lanes->flows);
    MAP_FREE(lanes->running);
    heap_free(&lanes->ends);
    buffer_free(&lanes->body);
}
