#include "protocol/output/retime.h"

#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

struct time_field {
    int64_t unit_ns;
    uint32_t path[4]; /* from the packet down, ending with 0 */
    bool first_only;  /* the rest are deltas */
};

static const struct time_field time_fields[] = {
    {1, {PACKET_TRACK_DESCRIPTOR, TRACK_PROCESS, PROCESS_START_NS}, false},
    {1, {PACKET_PROCESS_DESCRIPTOR, PROCESS_START_NS}, false},
    {1, {PACKET_STATSD_ATOM, 2}, false},
    {1, {PACKET_ETW_EVENTS, 2, 1}, false},
    {1, {PACKET_MODEM_EVENTS, 2}, true},
    {NS_PER_US, {PACKET_RANGE_OF_INTEREST, 1}, false},
};

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the path */
static void rewrite(struct buffer *out, struct bytes message, const uint32_t *path, int64_t shift,
                    bool first_only)
{
    for (struct field field; scan_field(&message, &field);) {
        if (field.number == path[0] && path[1] != 0 && field.type == WIRE_BYTES) {
            const size_t mark = encode_begin(out, field.number);
            rewrite(out, field.bytes, path + 1, shift, first_only);
            encode_end(out, mark);
        } else if (field.number == path[0] && field.type == WIRE_VARINT && field.value != 0) {
            encode_int(out, field.number, wrapping_add((int64_t)field.value, shift));
            shift = first_only ? 0 : shift;
        } else {
            buffer_append(out, field.whole);
        }
    }
    buffer_append(out, message);
}

struct bytes retime_body(struct bytes body, int64_t shift_ns, struct buffer *storage)
{
    struct bytes rest = body;
    uint64_t tag = 0;
    scan_varint(&rest, &tag);
    for (const struct time_field *field = time_fields; field < time_fields + COUNT_OF(time_fields);
         field++) {
        if (field->path[0] == tag >> 3) {
            storage->size = 0;
            rewrite(storage, body, field->path, shift_ns / field->unit_ns, field->first_only);
            return buffer_bytes(storage);
        }
    }
    return body;
}

struct bytes retime_ftrace(struct bytes body, int64_t shift_ns, struct buffer *storage)
{
    static const uint32_t path[] = {PACKET_FTRACE_EVENTS, BUNDLE_EVENTS, FTRACE_TIMESTAMP, 0};
    storage->size = 0;
    rewrite(storage, body, path, shift_ns, false);
    return buffer_bytes(storage);
}
