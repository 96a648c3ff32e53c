#include "protocol/base/limits.h"
#include "protocol/import/json/context.h"
#include "protocol/import/json/numbers.h"

#define XXH_INLINE_ALL /* most names are so short that a call would cost as much as the hash */
#include <xxhash.h>

/* Every reader of an interval holds its tables, and every checkpoint their hashes. */
#define INTERVAL_BYTES (2 * MIB)
#define ENTRY_BYTES 32

/* Sends a packet of the events' sequence with the fields in `other`. */
static void send_envelope(struct converter *converter)
{
    struct packet packet;
    encode_uint(&converter->other, PACKET_SEQUENCE_ID, JSON_EVENT_SEQUENCE);
    packet_read(&packet, buffer_bytes(&converter->other), buffer_bytes(&converter->other), 0);
    resolver_add(converter->resolver, &packet);
    converter->other.size = 0;
}

static void begin_interval(struct converter *converter)
{
    MAP_FREE(converter->interned.values);
    converter->definitions.size = 0;
    converter->state->interned_bytes = 0;
    encode_uint(&converter->other, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
    send_envelope(converter);
}

void converter_begin_trace(struct converter *converter)
{
    if (!converter->facts->is_json)
        begin_interval(converter);
    converter->facts->is_json = true;
}

void converter_begin_value(struct converter *converter)
{
    converter_begin_trace(converter);
    if (converter->state->interned_bytes > INTERVAL_BYTES)
        begin_interval(converter);
}

uint64_t converter_intern(struct converter *converter, enum interned_table table, struct bytes text)
{
    uint64_t *iid = MAP_AT(converter->interned.values,
                           KEY(text.size << 8 | table, XXH3_64bits(text.data, text.size)));
    if (*iid == 0) {
        *iid = MAP_COUNT(converter->interned.values);
        const size_t entry = encode_begin(&converter->definitions, table);
        encode_uint(&converter->definitions, INTERNED_IID, *iid);
        encode_bytes(&converter->definitions, INTERNED_STRING, text);
        encode_end(&converter->definitions, entry);
        converter->state->interned_bytes += text.size + ENTRY_BYTES;
    }
    return *iid;
}

size_t converter_begin_event(struct converter *converter, uint64_t track)
{
    converter->event.size = 0;
    const size_t mark = encode_begin(&converter->event, PACKET_TRACK_EVENT);
    encode_uint(&converter->event, EVENT_TRACK_UUID, track);
    return mark;
}

void converter_send_event(struct converter *converter, size_t mark, int64_t time, int64_t duration)
{
    if (converter->definitions.size > 0) {
        encode_bytes(&converter->other, PACKET_INTERNED_DATA,
                     buffer_bytes(&converter->definitions));
        send_envelope(converter);
        converter->definitions.size = 0;
    }
    if (converter->fault)
        return;
    encode_end(&converter->event, mark);
    struct record record = record_at(RECORD_TRACK_EVENT, time, buffer_bytes(&converter->event));
    record.last = time + duration;
    resolver_add_record(converter->resolver, JSON_EVENT_SEQUENCE, &record);
}

void converter_send_context(struct converter *converter, enum record_kind kind)
{
    struct record record = record_at(kind, 0, buffer_bytes(&converter->other));
    if (!converter->fault)
        resolver_add_record(converter->resolver, JSON_EVENT_SEQUENCE, &record);
    converter->other.size = 0;
}

uint64_t *converter_remember(struct converter *converter, enum known_kind kind, uint64_t owner,
                             uint64_t id)
{
    const struct map_key key = KEY(owner << 8 | kind, id);
    uint64_t *value = MAP_FIND(converter->known.values, key);
    if (value)
        return value;
    if (MAP_COUNT(converter->known.values) < MAX_TRACKS)
        return MAP_AT(converter->known.values, key);
    if (!converter->fault)
        limit_hit(LIMIT_TRACKS);
    converter->fault = "max_tracks: the trace has too many threads and counters";
    return NULL;
}

bool read_time(const struct token *token, int64_t *time_ns)
{
    return number_scaled(token_text(token), 3, time_ns) && llabs(*time_ns) <= LARGEST_TIME_NS;
}

uint64_t read_id(const struct token *token)
{
    const struct bytes text = token_text(token);
    uint64_t id = 0;
    if (text.size == 0 || number_unsigned(text, &id) ||
        (bytes_start_with(text, BYTES("0x")) &&
         number_hexadecimal((struct bytes){text.data + 2, text.size - 2}, &id)))
        return id;
    return XXH3_64bits(text.data, text.size);
}
