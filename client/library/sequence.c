#include "client/library/sequence.h"

#include "client/upload/system.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <unistd.h>
#include <xxhash.h>

#define PROCESS_SEQUENCE 1
#define DELTA_CLOCK SEQUENCE_CLOCK_FIRST
#define DESCRIBED_TRACKS 0 /* a table of `ids` that Perfetto does not have */
#define MAX_IDS 16384      /* a sequence with more than these two clears its state */
#define MAX_IDS_BYTES MIB

enum {
    SNAPSHOT_CLOCKS = 1,
    SNAPSHOT_PRIMARY_CLOCK = 2,
    READING_CLOCK_ID = 1,
    READING_TIMESTAMP = 2,
    READING_IS_INCREMENTAL = 3,
    EVENT_DEFAULTS_TRACK_UUID = 11,
};

static struct buffer *begin_packet(struct stream *stream, uint32_t sequence_id)
{
    stream->packet.size = 0;
    encode_uint(&stream->packet, PACKET_SEQUENCE_ID, sequence_id);
    return &stream->packet;
}

static void end_packet(struct stream *stream, uint8_t sinks)
{
    for (size_t i = 0; i < stream->sinks->count; i++)
        if (sinks >> i & 1)
            encode_bytes(&stream->sinks->items[i]->pending, TRACE_PACKET,
                         buffer_bytes(&stream->packet));
}

static void encode_reading(struct buffer *out, uint32_t clock, int64_t time)
{
    const size_t reading = encode_begin(out, SNAPSHOT_CLOCKS);
    encode_uint(out, READING_CLOCK_ID, clock);
    encode_int(out, READING_TIMESTAMP, time);
    if (clock == DELTA_CLOCK)
        encode_uint(out, READING_IS_INCREMENTAL, true);
    encode_end(out, reading);
}

void stream_init(struct stream *stream, const struct sinks *sinks, int64_t start_ns)
{
    *stream = (struct stream){
        .sinks = sinks, .pid = getpid(), .start_ns = start_ns, .last_id = PROCESS_SEQUENCE};
    random_fill(&stream->process_uuid, sizeof stream->process_uuid);
}

void stream_refresh(struct stream *stream, const char *process_name)
{
    struct buffer *out = begin_packet(stream, PROCESS_SEQUENCE);
    const size_t snapshot = encode_begin(out, PACKET_CLOCK_SNAPSHOT);
    encode_reading(out, BUILTIN_BOOTTIME, clock_ns(CLOCK_BOOTTIME));
    encode_reading(out, BUILTIN_REALTIME, clock_ns(CLOCK_REALTIME));
    encode_reading(out, BUILTIN_MONOTONIC, clock_ns(CLOCK_MONOTONIC));
    encode_uint(out, SNAPSHOT_PRIMARY_CLOCK, BUILTIN_BOOTTIME);
    encode_end(out, snapshot);
    end_packet(stream, ALL_SINKS);

    begin_packet(stream, PROCESS_SEQUENCE);
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, stream->process_uuid);
    const size_t process = encode_begin(out, TRACK_PROCESS);
    encode_int(out, PROCESS_PID, stream->pid);
    encode_bytes(out, PROCESS_NAME, bytes_of(process_name));
    encode_end(out, process);
    encode_end(out, track);
    end_packet(stream, ALL_SINKS);
    stream->generation++;
}

void stream_free(struct stream *stream)
{
    MAP_EACH (lanes, stream->named_tracks)
        lanes_free(lanes);
    MAP_FREE(stream->named_tracks);
    ARRAY_FREE(stream->free_ids);
    buffer_free(&stream->packet);
    buffer_free(&stream->interned);
}

static void describe_thread(const struct writer *writer, const struct sequence *sequence)
{
    struct buffer *out = begin_packet(writer->stream, sequence->id);
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, writer->uuid);
    encode_uint(out, TRACK_PARENT_UUID, writer->stream->process_uuid);
    const size_t thread = encode_begin(out, TRACK_THREAD);
    encode_int(out, THREAD_PID, writer->stream->pid);
    encode_int(out, THREAD_TID, writer->tid);
    encode_bytes(out, THREAD_NAME, bytes_of(writer->name.text));
    encode_end(out, thread);
    encode_end(out, track);
    end_packet(writer->stream, sequence->sinks);
}

/* Every interval counts from the start of the trace: Perfetto refuses a snapshot that is earlier
 * than its sequence's last, which that of a thread with a reused id could be. */
static void clear(const struct writer *writer, struct sequence *sequence, bool is_after_loss)
{
    struct stream *stream = writer->stream;
    sequence->generation = stream->generation;
    sequence->time = stream->start_ns;
    sequence->interned_bytes = 0;
    MAP_CLEAR(sequence->ids);

    struct buffer *out = begin_packet(stream, sequence->id);
    encode_uint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
    if (is_after_loss)
        encode_uint(out, PACKET_PREVIOUS_DROPPED, true);
    const size_t defaults = encode_begin(out, PACKET_DEFAULTS);
    encode_uint(out, DEFAULTS_CLOCK_ID, DELTA_CLOCK);
    const size_t event_defaults = encode_begin(out, DEFAULTS_TRACK_EVENT);
    encode_uint(out, EVENT_DEFAULTS_TRACK_UUID, writer->uuid);
    encode_end(out, event_defaults);
    encode_end(out, defaults);
    const size_t snapshot = encode_begin(out, PACKET_CLOCK_SNAPSHOT);
    encode_reading(out, BUILTIN_BOOTTIME, sequence->time);
    encode_reading(out, DELTA_CLOCK, sequence->time);
    encode_end(out, snapshot);
    end_packet(stream, sequence->sinks);
    describe_thread(writer, sequence);
}

struct writer *writer_new(struct stream *stream, int32_t tid, struct name name)
{
    struct writer *writer = NEW(struct writer);
    writer->stream = stream;
    writer->tid = tid;
    writer->uuid = stream->process_uuid ^ (uint64_t)tid;
    writer->name = name;
    return writer;
}

void writer_rename(struct writer *writer, struct name name)
{
    writer->name = name;
    ARRAY_EACH (sequence, writer->sequences)
        describe_thread(writer, sequence);
}

/* Its ids are used again, since a trace may have only so many sequences. */
void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    ARRAY_EACH (sequence, writer->sequences) {
        ARRAY_PUSH(writer->stream->free_ids, sequence->id);
        MAP_FREE(sequence->ids);
    }
    ARRAY_FREE(writer->sequences);
    lanes_free(&writer->lanes);
    free(writer);
}

static struct sequence *find_sequence(struct writer *writer, uint8_t sinks)
{
    ARRAY_EACH (sequence, writer->sequences)
        if (sequence->sinks == sinks)
            return sequence;
    struct stream *stream = writer->stream;
    const uint32_t id = stream->free_ids.count > 0
                            ? stream->free_ids.items[--stream->free_ids.count]
                            : ++stream->last_id;
    ARRAY_PUSH(writer->sequences, (struct sequence){.stream = stream, .id = id, .sinks = sinks});
    return &ARRAY_LAST(writer->sequences);
}

struct sequence *writer_sequence(struct writer *writer, uint8_t sinks)
{
    struct sequence *sequence = find_sequence(writer, sinks);
    if (sequence->generation != writer->stream->generation || MAP_COUNT(sequence->ids) > MAX_IDS ||
        sequence->interned_bytes > MAX_IDS_BYTES)
        clear(writer, sequence, false);
    return sequence;
}

/* A loss does not count on a sequence's first packet, so there is always one before. */
struct sequence *writer_sequence_after_loss(struct writer *writer)
{
    const uint8_t sinks = (uint8_t)((1U << writer->stream->sinks->count) - 1);
    struct sequence *sequence = writer_sequence(writer, sinks);
    clear(writer, sequence, true);
    return sequence;
}

void sequence_describe(struct sequence *sequence, struct track_plan track)
{
    uint32_t *is_described = MAP_AT(sequence->ids, KEY(DESCRIBED_TRACKS, track.uuid));
    if (*is_described)
        return;
    *is_described = true;
    struct buffer *out = begin_packet(sequence->stream, sequence->id);
    const size_t descriptor = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, track.uuid);
    encode_uint(out, TRACK_PARENT_UUID, track.parent);
    encode_bytes(out, TRACK_NAME, track.name);
    if (track.is_counter)
        encode_bytes(out, TRACK_COUNTER, BYTES(""));
    encode_end(out, descriptor);
    end_packet(sequence->stream, sequence->sinks);
}

size_t sequence_begin_event(struct sequence *sequence, int64_t time, bool is_explicit)
{
    struct buffer *out = begin_packet(sequence->stream, sequence->id);
    if (is_explicit || time < sequence->time) {
        encode_int(out, PACKET_TIMESTAMP, time);
        encode_uint(out, PACKET_CLOCK_ID, BUILTIN_BOOTTIME);
    } else {
        encode_int(out, PACKET_TIMESTAMP, time - sequence->time);
        sequence->time = time;
    }
    encode_uint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);
    return encode_begin(out, PACKET_TRACK_EVENT);
}

void sequence_end_event(struct sequence *sequence, size_t mark)
{
    struct stream *stream = sequence->stream;
    encode_end(&stream->packet, mark);
    if (stream->interned.size > 0)
        encode_bytes(&stream->packet, PACKET_INTERNED_DATA, buffer_bytes(&stream->interned));
    stream->interned.size = 0;
    end_packet(stream, sequence->sinks);
}

static uint32_t define(struct sequence *sequence, struct map_key key, struct bytes text)
{
    uint32_t *iid = MAP_AT(sequence->ids, key);
    *iid = (uint32_t)MAP_COUNT(sequence->ids);
    sequence->interned_bytes += text.size;
    struct buffer *out = &sequence->stream->interned;
    const size_t entry = encode_begin(out, (uint32_t)key.high);
    encode_uint(out, INTERNED_IID, *iid);
    encode_bytes(out, INTERNED_STRING, text);
    encode_end(out, entry);
    return *iid;
}

uint32_t sequence_intern_static(struct sequence *sequence, uint32_t table, const char *text)
{
    const struct map_key key = KEY(table, (uintptr_t)text);
    const uint32_t *iid = MAP_FIND(sequence->ids, key);
    return iid ? *iid : define(sequence, key, bytes_of(text ? text : ""));
}

uint32_t sequence_intern(struct sequence *sequence, uint32_t table, struct bytes text)
{
    const XXH128_hash_t hash = XXH3_128bits(text.data, text.size);
    const struct map_key key = KEY(hash.high64 << 32 | table, hash.low64);
    const uint32_t *iid = MAP_FIND(sequence->ids, key);
    return iid ? *iid : define(sequence, key, text);
}
