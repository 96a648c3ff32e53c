#include "protocol/events/flows.h"

#include "protocol/events/moment.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <xxhash.h>

enum {
    FLOW_OUT = 2,
    FLOW_IN_AND_OUT = 3
};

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
    static const uint32_t binding[] = {LEGACY_BIND_ID, LEGACY_FLOW_DIRECTION, 0};
    return record->kind == RECORD_TRACK_EVENT ? rewrite(flows, record, ids, binding, 0, 0)
                                              : *record;
}

static struct record set_legacy(struct flows *flows, const struct record *record, uint32_t number,
                                uint64_t value)
{
    return rewrite(flows, record, (const uint32_t[]){EVENT_LEGACY, 0},
                   (const uint32_t[]){number, 0}, number, value);
}

/* Returns whether it had not been. */
static bool start(struct flows *flows, uint64_t scope, uint64_t id)
{
    bool *is_started = MAP_AT(flows->started, KEY(scope, id));
    const bool is_new = !*is_started;
    *is_started = true;
    return is_new;
}

struct record flows_start_unseen(struct flows *flows, const struct record *record,
                                 const struct interval *interval)
{
    const struct bytes event =
        record->kind == RECORD_TRACK_EVENT ? record_payload(record).bytes : (struct bytes){0};
    const struct bytes bytes = scan_find(event, EVENT_LEGACY).bytes;
    if (!bytes.data)
        return *record;
    struct field legacy[LEGACY_FLOW_DIRECTION + 1];
    scan_fields(bytes, legacy, COUNT_OF(legacy));
    const uint64_t direction = legacy[LEGACY_FLOW_DIRECTION].value;
    const uint64_t phase = legacy[LEGACY_PHASE].value;
    if (direction >= FLOW_OUT && start(flows, record->machine, legacy[LEGACY_BIND_ID].value) &&
        direction == FLOW_IN_AND_OUT)
        return set_legacy(flows, record, LEGACY_FLOW_DIRECTION, FLOW_OUT);
    if (phase != 's' && phase != 't')
        return *record;
    const uint64_t iid = scan_find(event, EVENT_NAME_IID).value | legacy[LEGACY_NAME_IID].value;
    const struct bytes name = iid != 0 ? interval_string(interval, INTERNED_EVENT_NAMES, iid)
                                       : scan_find(event, EVENT_NAME).bytes;
    const bool is_new = start(flows, XXH3_64bits_withSeed(name.data, name.size, record->machine),
                              legacy[LEGACY_UNSCOPED_ID].value);
    return is_new && phase == 't' ? set_legacy(flows, record, LEGACY_PHASE, 's') : *record;
}

void flows_free(struct flows *flows)
{
    MAP_FREE(flows->started);
    buffer_free(&flows->body);
}
