/* Triggers, with which a device says why it kept or stopped a recording. */
#pragma once

#include "protocol/events/moment.h"

enum {
    PACKET_TRIGGER = 46,
    PACKET_CHROME_TRIGGER = 109,
    PACKET_CLONE_TRIGGER = 113,
    TRIGGER_NAME = 1
};

/* Its name, as in Perfetto. The result has no data if the record is not a trigger. */
static inline struct bytes record_trigger(const struct record *record)
{
    if (record->kind != RECORD_PAYLOAD)
        return (struct bytes){0};
    const struct field payload = record_payload(record);
    if (payload.number != PACKET_TRIGGER && payload.number != PACKET_CHROME_TRIGGER &&
        payload.number != PACKET_CLONE_TRIGGER)
        return (struct bytes){0};
    const struct bytes name = scan_find(payload.bytes, TRIGGER_NAME).bytes;
    return name.data || payload.number != PACKET_CHROME_TRIGGER ? name : BYTES("chrome_trigger");
}
