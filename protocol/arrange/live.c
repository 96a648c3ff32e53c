#include "protocol/arrange/live.h"

#include "protocol/base/limits.h"
#include "protocol/import/json/form.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

bool live_record(struct record *record, struct buffer *storage)
{
    const struct field payload = record_payload(record);
    if (record->kind != RECORD_TRACK_EVENT)
        return payload.number != PACKET_STACK_FRAMES;
    if (record->last == record->first)
        return scan_find(payload.bytes, EVENT_STACK_FRAME).number == 0;
    storage->size = 0;
    const size_t event = encode_begin(storage, PACKET_TRACK_EVENT);
    encode_without(storage, payload.bytes, (const uint32_t[]){EVENT_LEGACY, 0});
    const size_t legacy = encode_begin(storage, EVENT_LEGACY);
    buffer_append(storage, scan_find(payload.bytes, EVENT_LEGACY).bytes);
    encode_int(storage, LEGACY_DURATION_US, (record->last - record->first) / NS_PER_US);
    encode_end(storage, legacy);
    encode_end(storage, event);
    record->body = buffer_bytes(storage);
    return true;
}
