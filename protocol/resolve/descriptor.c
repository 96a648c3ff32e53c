/* Descriptors of tracks, threads and processes. */
#include "protocol/base/limits.h"
#include "protocol/base/message.h"
#include "protocol/resolve/context.h"
#include "protocol/resolve/tally.h"
#include "protocol/wire/encoder.h"

#include <xxhash.h>

static TrackState *add_track(struct resolver *resolver, uint64_t uuid, struct bytes counter)
{
    ResolverState *state = resolver->state;
    TrackState *track = MESSAGE_NEW(TrackState, track_state);
    track->machine = resolver->machine;
    track->uuid = uuid;
    track->is_counter = counter.data != NULL;
    track->is_incremental = scan_find(counter, COUNTER_IS_INCREMENTAL).value != 0;
    track->multiplier = (int64_t)scan_find(counter, COUNTER_UNIT_MULTIPLIER).value;
    *MAP_AT(resolver->tracks, KEY(resolver->machine, uuid)) = (uint32_t)state->n_tracks;
    MESSAGE_APPEND(state, tracks, track);
    return track;
}

/* Returns NULL after rejecting the packet. `counter` has no data unless the track is one. */
static TrackState *register_track(struct resolver *resolver, uint64_t uuid, struct bytes counter)
{
    const uint32_t *known = MAP_FIND(resolver->tracks, KEY(resolver->machine, uuid));
    if (!known && resolver->state->n_tracks < MAX_TRACKS)
        return add_track(resolver, uuid, counter);
    if (!known) {
        reject(resolver, tally_over(LIMIT_TRACKS), "max_tracks: the trace has too many tracks");
        return NULL;
    }
    TrackState *track = resolver->state->tracks[*known];
    if (track->is_counter && counter.data &&
        (track->is_incremental != (scan_find(counter, COUNTER_IS_INCREMENTAL).value != 0) ||
         track->multiplier != (int64_t)scan_find(counter, COUNTER_UNIT_MULTIPLIER).value)) {
        reject(resolver, PROBLEM_BAD_COUNTER, "a counter is described again with another encoding");
        return NULL;
    }
    return track;
}

/* Values leave absolute and multiplied out, so their descriptor must not ask for either. */
static void write_plain_counter(struct buffer *out, struct bytes descriptor, struct bytes counter)
{
    static const uint32_t applied[] = {COUNTER_IS_INCREMENTAL, COUNTER_UNIT_MULTIPLIER, 0};
    static const uint32_t replaced[] = {TRACK_COUNTER, 0};
    out->size = 0;
    const size_t outer = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_without(out, descriptor, replaced);
    const size_t inner = encode_begin(out, TRACK_COUNTER);
    encode_without(out, counter, applied);
    encode_end(out, inner);
    encode_end(out, outer);
}

/* Sets the record's kind and perhaps rewrites its body. Returns false if the packet is rejected. */
static bool resolve_track(struct resolver *resolver, struct bytes descriptor, struct record *record)
{
    const struct field uuid = scan_find(descriptor, TRACK_UUID);
    const struct bytes thread = scan_find(descriptor, TRACK_THREAD).bytes;
    const bool has_owner = thread.data || scan_find(descriptor, TRACK_PROCESS).bytes.data;
    struct bytes counter = {0};
    if (!has_owner)
        counter = scan_find(descriptor, TRACK_COUNTER).bytes;
    if (uuid.number == 0 || !(has_owner || counter.data))
        return true;
    TrackState *track = register_track(resolver, uuid.value, counter);
    if (!track)
        return false;
    if (counter.data)
        write_plain_counter(&resolver->body, descriptor, counter);
    if (resolver->sequence->is_valid && scan_find(thread, THREAD_PID).number != 0 &&
        scan_find(thread, THREAD_TID).number != 0) {
        const struct bytes chrome = scan_find(descriptor, TRACK_CHROME_THREAD).bytes;
        sequence_set_thread(resolver, thread, scan_find(chrome, CHROME_THREAD_IS_SANDBOXED).value);
    }
    /* SDKs repeat these at every clear. Repeats stay in their place, off the start of downloads. */
    const uint64_t hash = XXH3_64bits(descriptor.data, descriptor.size);
    if (hash == track->descriptor_hash)
        record->kind = RECORD_REPEAT;
    track->descriptor_hash = hash;
    return true;
}

static bool resolve_legacy_thread(struct resolver *resolver, struct bytes thread)
{
    if (!resolver->packet->has_sequence_id)
        return reject(resolver, PROBLEM_NO_SEQUENCE, "a thread descriptor has no sequence");
    if (!resolver->sequence->is_valid)
        return reject(resolver, PROBLEM_MISSING_STATE,
                      "a thread descriptor came before its sequence's state was cleared");
    sequence_set_thread(resolver, thread, false);
    return true;
}

void resolve_descriptor(struct resolver *resolver)
{
    struct packet packet = *resolver->packet;
    struct record record = record_at(RECORD_DESCRIPTOR, resolver->time, (struct bytes){0});
    buffer_assign(&resolver->body, packet.payload.whole);
    if ((packet.payload.number == PACKET_TRACK_DESCRIPTOR &&
         !resolve_track(resolver, packet.payload.bytes, &record)) ||
        (packet.payload.number == PACKET_THREAD_DESCRIPTOR &&
         !resolve_legacy_thread(resolver, packet.payload.bytes)))
        return;

    /* Some producers put a track's first event in the same packet, and Perfetto reads both. */
    const struct bytes event = packet.has_several_payloads
                                   ? scan_find(packet.body, PACKET_TRACK_EVENT).bytes
                                   : (struct bytes){0};
    packet.has_several_payloads &= !event.data;
    packet_append_others(&packet, &resolver->body);
    record.body = buffer_bytes(&resolver->body);
    saw_time(resolver, resolver->time);
    emit(resolver, &record, NULL);
    if (event.data) {
        const struct packet *whole = resolver->packet;
        resolver->packet = &packet;
        resolve_track_event(resolver, event);
        resolver->packet = whole;
    }
}
