/* JSON has two ways to link slices. A `bind_id` is exact, but a slice has room for only one. A pair
 * of `s` and `f` events finds its slices by thread and time. So each slice's first flow is bound,
 * and the others are pairs. */
#include "protocol/output/json_trace.h"

#define MAX_FLOWS_IN_GENERATION 262144
#define FLOW_MEMORY_BYTES 96
/* Perfetto numbers pairs from 0, in the same space as bind ids. */
#define FIRST_BIND_ID (UINT64_C(1) << 32)

enum flow_family {
    FLOWS_OF_TRACK_EVENTS,
    FLOWS_BOUND,
    FLOWS_OF_PHASES
};

static struct map_key flow_key(uint64_t device, enum flow_family family, uint64_t id)
{
    return KEY(device << 2 | family, id);
}

static const struct json_flow *find(const struct json_flows *flows, struct map_key key)
{
    const struct json_flow *flow = MAP_FIND(flows->generations[0], key);
    return flow ? flow : MAP_FIND(flows->generations[1], key);
}

static void remember(struct json_flows *flows, struct map_key key, struct json_flow flow)
{
    if (MAP_COUNT(flows->generations[0]) == MAX_FLOWS_IN_GENERATION) {
        MAP_FREE(flows->generations[1]);
        flows->generations[1] = flows->generations[0];
        memset(&flows->generations[0], 0, sizeof flows->generations[0]);
    }
    *MAP_AT(flows->generations[0], key) = flow;
}

static void write_pair(struct json_trace *self, struct json_place from, struct json_place to,
                       struct buffer *out)
{
    const uint64_t id = ++self->flows.last_id;
    for (int is_end = 0; is_end < 2; is_end++) {
        const struct json_place *place = is_end == (from.time <= to.time) ? &to : &from;
        buffer_commit(out, json_trace_open(self, is_end ? 'f' : 's', 0, out));
        json_write_microseconds(out, MEMBER("ts"), place->time);
        json_write_integer(out, MEMBER("pid"), place->pid);
        json_write_integer(out, MEMBER("tid"), place->tid);
        json_write_integer(out, MEMBER("id"), (int64_t)id);
        buffer_append(out, is_end ? BYTES("\"bp\":\"e\",") : BYTES(""));
        buffer_append(out, BYTES("\"cat\":\"flow\",\"name\":\"flow\"}"));
    }
}

struct linker {
    struct json_trace *trace;
    struct json_flow slice;
    struct buffer *head; /* NULL once the slice has its bind_id */
    struct buffer *out;
};

static void link_flow(struct linker *linker, struct map_key key, unsigned direction)
{
    struct json_flows *flows = &linker->trace->flows;
    const struct json_flow *source = direction & FLOW_IN ? find(flows, key) : NULL;
    struct json_flow slice = linker->slice;
    const bool can_pair = source && source->is_on_thread && slice.is_on_thread;
    /* Perfetto orders slices that start together by length, and might meet the step first. */
    const bool binds_in = linker->head && source && source->id != 0 &&
                          (source->place.time < slice.place.time || !can_pair);
    if (can_pair && !binds_in)
        write_pair(linker->trace, source->place, slice.place, linker->out);
    if (binds_in || (linker->head && direction & FLOW_OUT)) {
        slice.id = binds_in ? source->id : FIRST_BIND_ID + ++flows->last_id;
        json_write_integer(linker->head, MEMBER("bind_id"), (int64_t)slice.id);
        buffer_append(linker->head, binds_in ? BYTES("\"flow_in\":true,") : BYTES(""));
        buffer_append(linker->head, direction & FLOW_OUT ? BYTES("\"flow_out\":true,") : BYTES(""));
        linker->head = NULL;
    }
    if (direction & FLOW_OUT)
        remember(flows, key, slice);
}

void json_flows_link(struct json_trace *self, const struct export_part *part,
                     const struct event *event, struct json_flow slice, struct buffer *head,
                     struct buffer *out)
{
    const uint64_t device = device_key(part->index, event->machine);
    struct linker linker = {self, slice, head, out};
    const unsigned direction = (unsigned)legacy_value(event->legacy, LEGACY_FLOW_DIRECTION);
    if (direction != 0)
        link_flow(&linker,
                  flow_key(device, FLOWS_BOUND, legacy_value(event->legacy, LEGACY_BIND_ID)),
                  direction);
    struct bytes rest = event->has_flows ? event->track_event : (struct bytes){0};
    for (struct field field; scan_field(&rest, &field);) {
        const struct map_key key = flow_key(device, FLOWS_OF_TRACK_EVENTS, field.value);
        if (field.number == EVENT_FLOW_IDS || field.number == EVENT_OLD_FLOW_IDS) {
            link_flow(&linker, key, FLOW_IN | FLOW_OUT);
        } else if (is_flow_field(field.number)) {
            link_flow(&linker, key, FLOW_IN);
            MAP_REMOVE(self->flows.generations[0], key);
            MAP_REMOVE(self->flows.generations[1], key);
        }
    }
}

/* Perfetto refuses an id that was used before, and makes a false link of an end with no start. */
uint64_t json_flows_number(struct json_flows *flows, uint64_t device, uint64_t key, char *phase)
{
    const struct json_flow *flow = find(flows, flow_key(device, FLOWS_OF_PHASES, key));
    if (*phase == 'f' || (*phase == 't' && flow))
        return flow ? flow->id : 0;
    *phase = 's';
    remember(flows, flow_key(device, FLOWS_OF_PHASES, key),
             (struct json_flow){.id = ++flows->last_id});
    return flows->last_id;
}

size_t json_flows_memory(const struct json_flows *flows)
{
    return (MAP_COUNT(flows->generations[0]) + MAP_COUNT(flows->generations[1])) *
           FLOW_MEMORY_BYTES;
}

void json_flows_free(struct json_flows *flows)
{
    MAP_FREE(flows->generations[0]);
    MAP_FREE(flows->generations[1]);
}
