#include "protocol/events/flows.h"

#include "protocol/events/moment.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

static const uint32_t only_legacy[] = {EVENT_LEGACY, 0};
static const uint32_t binding[] = {LEGACY_BIND_ID, LEGACY_FLOW_DIRECTION, 0};

/* Copies a track event without the fields listed, and with one of its legacy fields set if `number`
 * is not 0. */
static struct record rewrite(struct flows *flows, const struct record *record,
                             const uint32_t *left_out, const uint32_t *legacy_left_out,
                             uint32_t number, uint64_t value)
{
    struct buffer *out = &flows->body;
    struct bytes rest = record->body;
    struct field event = {0};
    scan_field(&rest, &event);
    const struct bytes legacy = scan_find(event.bytes, EVENT_LEGACY).bytes;
    out->size = 0;
    const size_t outer = encode_begin(out, PACKET_TRACK_EVENT);
    encode_without(out, event.bytes, left_out);
    if (legacy.data) {
        const size_t inner = encode_begin(out, EVENT_LEGACY);
        encode_without(out, legacy, legacy_left_out);
        if (number != 0)
            encode_uint(out, number, value);
        encode_end(out, inner);
    }
    encode_end(out, outer);
    buffer_append(out, rest);
    struct record result = *record;
    result.body = buffer_bytes(out);
    return result;
}

struct record flows_remove(struct flows *flows, const struct record *record)
{
    static const uint32_t ids[] = {EVENT_FLOW_IDS,     EVENT_TERMINATING_FLOW_IDS,
                                   EVENT_OLD_FLOW_IDS, EVENT_OLD_TERMINATING_FLOW_IDS,
                                   EVENT_LEGACY,       0};
    return record->kind == RECORD_TRACK_EVENT ? rewrite(flows, record, ids, binding, 0, 0)
                                              : *record;
}

void flows_note_earlier(struct flows *flows, uint32_t machine, uint64_t id)
{
    *MAP_AT(flows->earlier, KEY(machine, id)) = false;
}

struct record flows_resume(struct flows *flows, const struct record *record)
{
    if (MAP_COUNT(flows->earlier) == 0 || record->kind != RECORD_TRACK_EVENT)
        return *record;
    struct track_fields fields;
    track_fields_read(&fields, record);
    const struct legacy_flow flow = legacy_flow_of(track_fields_legacy(&fields));
    bool *is_resumed =
        flow.step != FLOW_NONE ? MAP_FIND(flows->earlier, KEY(record->machine, flow.id)) : NULL;
    if (!is_resumed || *is_resumed)
        return *record;
    /* Phases are keyed by their name too, so another start of that id may well be another flow. */
    *is_resumed = flow.step == FLOW_CONTINUES || flow.is_phase;
    if (flow.step == FLOW_STARTS)
        return flow.is_phase ? *record : rewrite(flows, record, only_legacy, binding, 0, 0);
    const uint32_t number = flow.is_phase ? LEGACY_PHASE : LEGACY_FLOW_DIRECTION;
    return rewrite(flows, record, only_legacy, (const uint32_t[]){number, 0}, number,
                   flow.is_phase ? 's' : FLOW_OUT);
}

void flows_free(struct flows *flows)
{
    MAP_FREE(flows->earlier);
    buffer_free(&flows->body);
}
