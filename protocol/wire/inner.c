#include "protocol/wire/inner.h"

#include "protocol/base/limits.h"
#include "protocol/base/memory.h"
#include "protocol/wire/perfetto.h"

const uint32_t compact_columns[2][COLUMN_COUNT] = {
    {COMPACT_SWITCH_NEXT_PID, COMPACT_SWITCH_NEXT_PRIO, COMPACT_SWITCH_NEXT_COMM,
     COMPACT_SWITCH_PREV_STATE, 0},
    {COMPACT_WAKING_PID, COMPACT_WAKING_PRIO, COMPACT_WAKING_COMM, COMPACT_WAKING_TARGET_CPU,
     COMPACT_WAKING_FLAGS},
};

/* Where a payload lists its times. */
struct layout {
    int64_t unit_ns;
    uint32_t payload;
    uint32_t list;       /* a repeated field: of numbers, packed or not, or of messages */
    uint32_t time_field; /* in each message; 0 for numbers */
    enum inner_kind kind;
    uint32_t clock_id;
    uint8_t flag_bits; /* below the time */
    bool from_packet;
    bool are_deltas;
};

static const struct layout layouts[] = {
    {1, PACKET_FTRACE_EVENTS, BUNDLE_EVENTS, FTRACE_TIMESTAMP, .kind = INNER_FTRACE},
    {1, PACKET_ANDROID_LOG, LOG_EVENTS, LOG_TIMESTAMP, INNER_LOG, .clock_id = BUILTIN_REALTIME},
    {NS_PER_MS, PACKET_POWER_RAILS, .list = 2, .time_field = 2, .clock_id = BUILTIN_BOOTTIME},
    {NS_PER_US, PACKET_STREAMING_PROFILE, PROFILE_DELTAS_US, .from_packet = true,
     .are_deltas = true},
    {1, PACKET_STATSD_ATOM, .list = 2},
    {1, PACKET_ETW_EVENTS, .list = 2, .time_field = 1},
    {1, PACKET_MODEM_EVENTS, .list = 2, .are_deltas = true},
    {1, PACKET_NETWORK_BUNDLE, .list = 3, .from_packet = true},
    {1, PACKET_APP_WAKELOCKS, .list = 2, .flag_bits = 1, .from_packet = true},
};

uint32_t inner_ftrace_clock(struct bytes bundle)
{
    switch (scan_find(bundle, BUNDLE_CLOCK).value) {
    case 0:
        return BUILTIN_BOOTTIME;
    case FTRACE_CLOCK_RAW:
        return BUILTIN_MONOTONIC_RAW;
    case FTRACE_CLOCK_GLOBAL:
    case FTRACE_CLOCK_LOCAL:
        return SEQUENCE_CLOCK_FIRST;
    default:
        return 0;
    }
}

/* What is left of a packed field. */
struct column {
    const uint8_t *at;
    const uint8_t *end;
};

ALWAYS_INLINE bool take_cell(struct column *column, uint64_t *value)
{
    uint64_t cell = 0;
    const uint8_t *next =
        column->at != column->end ? scan_varint_at(column->at, column->end, &cell) : NULL;
    if (next) {
        column->at = next;
        *value = cell;
    }
    return next != NULL;
}

static void walk_compact(struct bytes compact, bool wakings, uint32_t clock_id,
                         struct inner_visitor *visitor)
{
    ARRAY(struct bytes) names = {0};
    struct bytes times = {0};
    struct column columns[COLUMN_COUNT] = {0};
    for (struct field field; scan_field(&compact, &field);) {
        if (field.number == COMPACT_INTERN_TABLE)
            ARRAY_PUSH(names, field.bytes);
        if (field.number == (wakings ? COMPACT_WAKING_TIMESTAMP : COMPACT_SWITCH_TIMESTAMP))
            times = field.bytes;
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            if (field.number == compact_columns[wakings][i] && field.bytes.data)
                columns[i] = (struct column){field.bytes.data, field.bytes.data + field.bytes.size};
    }
    struct inner_event event = {.kind = wakings ? INNER_WAKING : INNER_SWITCH,
                                .clock_id = clock_id};
    for (uint64_t delta = 0; scan_varint(&times, &delta);) {
        if (!take_cell(&columns[COLUMN_PID], &event.columns[COLUMN_PID]) ||
            !take_cell(&columns[COLUMN_PRIO], &event.columns[COLUMN_PRIO]) ||
            !take_cell(&columns[COLUMN_COMM], &event.columns[COLUMN_COMM]) ||
            !take_cell(&columns[COLUMN_STATE_OR_CPU], &event.columns[COLUMN_STATE_OR_CPU]) ||
            event.columns[COLUMN_COMM] >= names.count)
            break;
        event.time = wrapping_add(event.time, (int64_t)delta);
        event.has_flags = take_cell(&columns[COLUMN_FLAGS], &event.columns[COLUMN_FLAGS]);
        event.bytes = names.items[event.columns[COLUMN_COMM]];
        visitor->visit(visitor, &event);
    }
    ARRAY_FREE(names);
}

static void walk_list(const struct layout *layout, struct bytes payload, int64_t base,
                      struct inner_visitor *visitor)
{
    struct inner_event event = {.kind = layout->kind, .clock_id = layout->clock_id};
    for (struct field item; scan_next(&payload, layout->list, &item);) {
        struct bytes packed = {0};
        struct field time = item;
        event.bytes = item.bytes;
        if (layout->time_field == 0)
            packed = item.bytes;
        else if (!scan_next(&item.bytes, layout->time_field, &time))
            continue;
        if (packed.data && !scan_varint(&packed, &time.value))
            continue;
        do {
            const int64_t ns =
                wrapping_mul((int64_t)(time.value >> layout->flag_bits), layout->unit_ns);
            event.time = wrapping_add(base, ns);
            if (layout->are_deltas)
                base = event.time;
            visitor->visit(visitor, &event);
        } while (scan_varint(&packed, &time.value));
    }
}

static void walk_ftrace(struct layout layout, struct bytes bundle, struct inner_visitor *visitor)
{
    struct bytes compact = {0};
    struct bytes clock = {0};
    struct bytes rest = bundle;
    for (struct field field; scan_field(&rest, &field);) {
        if (field.number == BUNDLE_COMPACT_SCHED)
            compact = field.bytes;
        else if (field.number == BUNDLE_CLOCK)
            clock = field.whole;
    }
    layout.clock_id = inner_ftrace_clock(clock);
    walk_compact(compact, false, layout.clock_id, visitor);
    walk_compact(compact, true, layout.clock_id, visitor);
    walk_list(&layout, bundle, 0, visitor);
}

void inner_walk(const struct field *payload, int64_t packet_time, struct inner_visitor *visitor)
{
    for (const struct layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        if (layout->payload != payload->number)
            continue;
        if (layout->kind == INNER_FTRACE)
            walk_ftrace(*layout, payload->bytes, visitor);
        else
            walk_list(layout, payload->bytes, layout->from_packet ? packet_time : 0, visitor);
    }
}
