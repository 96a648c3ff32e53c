/* Writes the quick start's trace to standard output: one second of an imaginary camera, whose
 * first thread captures frames and whose second encodes them. */
#include "protocol/base/limits.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <stdio.h>
#include <stdlib.h>

#define PID 100
#define FRAMES 60
#define FRAME_NS (NS_PER_S / FRAMES)

enum track {
    CAMERA = 1,
    CAPTURE,
    ENCODER,
    FRAME_BYTES
};

static struct buffer trace;

/* Wraps `payload` in a packet, and empties it. */
static void add_packet(int64_t time_ns, enum packet_field kind, struct buffer *payload)
{
    const size_t packet = encode_begin(&trace, TRACE_PACKET);
    encode_int(&trace, PACKET_TIMESTAMP, time_ns);
    encode_uint(&trace, PACKET_SEQUENCE_ID, 1);
    encode_bytes(&trace, kind, buffer_bytes(payload));
    encode_end(&trace, packet);
    buffer_free(payload);
}

static void add_track(enum track uuid, enum track_field kind, const char *name)
{
    struct buffer track = {0};
    encode_uint(&track, TRACK_UUID, uuid);
    if (kind == TRACK_COUNTER) {
        encode_uint(&track, TRACK_PARENT_UUID, CAMERA);
        encode_bytes(&track, TRACK_NAME, bytes_of(name));
    }
    const size_t details = encode_begin(&track, kind);
    if (kind == TRACK_PROCESS) {
        encode_uint(&track, PROCESS_PID, PID);
        encode_bytes(&track, PROCESS_NAME, bytes_of(name));
    } else if (kind == TRACK_THREAD) {
        encode_uint(&track, THREAD_PID, PID);
        encode_uint(&track, THREAD_TID, PID + uuid);
        encode_bytes(&track, THREAD_NAME, bytes_of(name));
    }
    encode_end(&track, details);
    add_packet(0, PACKET_TRACK_DESCRIPTOR, &track);
}

static struct buffer new_event(enum track track, unsigned type)
{
    struct buffer event = {0};
    encode_uint(&event, EVENT_TYPE, type);
    encode_uint(&event, EVENT_TRACK_UUID, track);
    return event;
}

/* A flow joins the slices of one frame. */
static void add_slice(enum track track, const char *name, int64_t frame, int64_t from_ns,
                      int64_t to_ns)
{
    struct buffer event = new_event(track, TYPE_BEGIN);
    encode_bytes(&event, EVENT_CATEGORIES, BYTES("camera"));
    encode_bytes(&event, EVENT_NAME, bytes_of(name));
    encode_fixed64(&event, EVENT_FLOW_IDS, (uint64_t)frame);
    add_packet(from_ns, PACKET_TRACK_EVENT, &event);
    event = new_event(track, TYPE_END);
    add_packet(to_ns, PACKET_TRACK_EVENT, &event);
}

static void add_frame(int64_t frame)
{
    const int64_t bytes = frame % 15 == 1 ? 120000 : 30000 + frame * 7919 % 20000;
    const int64_t captured_ns = frame * FRAME_NS + 4 * NS_PER_MS;
    const int64_t encoded_ns = captured_ns + 100 * bytes;
    add_slice(CAPTURE, "capture", frame, frame * FRAME_NS, captured_ns);
    add_slice(ENCODER, "encode", frame, captured_ns + NS_PER_MS / 2, encoded_ns);
    struct buffer event = new_event(FRAME_BYTES, TYPE_COUNTER);
    encode_int(&event, EVENT_COUNTER_VALUE, bytes);
    add_packet(encoded_ns, PACKET_TRACK_EVENT, &event);
}

int main(void)
{
    add_track(CAMERA, TRACK_PROCESS, "camera");
    add_track(CAPTURE, TRACK_THREAD, "capture");
    add_track(ENCODER, TRACK_THREAD, "encoder");
    add_track(FRAME_BYTES, TRACK_COUNTER, "frame bytes");
    for (int64_t frame = 1; frame <= FRAMES; frame++)
        add_frame(frame);
    const bool written = fwrite(trace.data, trace.size, 1, stdout) == 1 && fflush(stdout) == 0;
    buffer_free(&trace);
    return written ? EXIT_SUCCESS : EXIT_FAILURE;
}
