/* Timestamps are written in trace time, so each must be in a clock that Perfetto converts without
 * change. On the machine that owns the trace clock, that is the trace clock. Other machines have no
 * such clock, so they are given one, TIMELINE_CLOCK, which is tied to the trace clock and nothing
 * else.
 *
 * Times inside payloads stay in their own clocks. For those the trace's clock records are replayed,
 * which leads Perfetto to the same conversions as the original did. In a merge each trace's replay
 * takes the trace clock for itself, as if it were alone; then the host takes it back, and one link
 * with a constant offset joins the two. */
#include "protocol/output/pftrace.h"

#include "protocol/events/moment.h"
#include "protocol/output/channels.h"
#include "protocol/output/inline_names.h"
#include "protocol/output/retime.h"
#include "protocol/wire/encoder.h"
#include "protocol/wire/perfetto.h"

#include <inttypes.h>

#define TIMELINE_CLOCK 16381
#define SYNC_MARKER BYTES("\x82\x47\x7a\x76\xb2\x8d\x42\xba\x81\xdc\x33\x32\x6d\x57\xa0\x79")
#define SNIFFED_BYTES 128
#define FIRST_HEAP_SEQUENCE_ID 0x80000000U

enum {
    SNAPSHOT_CLOCKS = 1,
    SNAPSHOT_PRIMARY = 2,
    READING_CLOCK = 1,
    READING_VALUE = 2
};
enum {
    SYNC_ENTRIES = 1,
    SYNC_CLIENT = 2,
    SYNC_HOST = 3
};

struct machine {
    uint32_t id; /* in the output */
    uint32_t default_clock;
    uint32_t descriptor_sequence; /* 0 until it is needed */
    struct buffer name;           /* its own */
};

struct pftrace {
    const TraceFacts *facts;
    struct pftrace_options options;
    ARRAY(struct machine) machines;
    struct channels channels;
    struct channel_port port;
    struct buffer scratch;
    struct buffer *out; /* these two are for the port */
    uint32_t machine;
};

struct envelope {
    uint32_t machine_id;
    uint32_t clock_id;
    bool has_time;
    bool has_sequence;
    uint32_t sequence_id;
    int64_t time;
};

static uint8_t *put_field(uint8_t *at, uint32_t number, uint64_t value)
{
    return encode_varint_at(encode_varint_at(at, (uint64_t)number << 3), value);
}

static void write_packet(struct buffer *out, const struct envelope *envelope, struct bytes body)
{
    uint8_t head[4 * (2 + VARINT_MAX_BYTES)];
    uint8_t *end = head;
    if (envelope->has_time)
        end = put_field(end, PACKET_TIMESTAMP, (uint64_t)envelope->time);
    if (envelope->clock_id != 0)
        end = put_field(end, PACKET_CLOCK_ID, envelope->clock_id);
    if (envelope->has_sequence)
        end = put_field(end, PACKET_SEQUENCE_ID, envelope->sequence_id);
    if (envelope->machine_id != 0)
        end = put_field(end, PACKET_MACHINE_ID, envelope->machine_id);
    const size_t head_size = (size_t)(end - head);
    uint8_t *at = buffer_reserve(out, 1 + VARINT_MAX_BYTES + sizeof head + body.size);
    *at++ = TRACE_PACKET_TAG;
    at = encode_varint_at(at, head_size + body.size);
    memcpy(at, head, sizeof head); /* a constant size is much the faster copy */
    buffer_commit(out, at + head_size);
    buffer_append(out, body);
}

static void write_plain(struct buffer *out, uint32_t machine_id, struct bytes body)
{
    write_packet(out, &(struct envelope){.machine_id = machine_id}, body);
}

static void put_reading(struct buffer *out, uint32_t clock, int64_t value)
{
    const size_t mark = encode_begin(out, SNAPSHOT_CLOCKS);
    encode_uint(out, READING_CLOCK, clock);
    encode_int(out, READING_VALUE, value);
    encode_end(out, mark);
}

/* The clocks, a list that ends with 0, all read `value`. */
static void write_snapshot(struct buffer *out, uint32_t machine_id, const uint32_t *clocks,
                           int64_t value, uint32_t primary)
{
    struct buffer body = {0};
    const size_t mark = encode_begin(&body, PACKET_CLOCK_SNAPSHOT);
    for (; *clocks != 0; clocks++)
        put_reading(&body, *clocks, value);
    if (primary != 0)
        encode_uint(&body, SNAPSHOT_PRIMARY, primary);
    encode_end(&body, mark);
    write_plain(out, machine_id, buffer_bytes(&body));
    buffer_free(&body);
}

/* Ties a machine's clock to the same clock of the machine that has the trace clock. Perfetto needs
 * two entries, with readings above zero. */
static void write_link(struct buffer *out, uint32_t machine_id, uint32_t clock, int64_t shift_ns)
{
    const int64_t reading = saturating_sub(1, MIN(shift_ns, 0));
    struct buffer body = {0};
    const size_t sync = encode_begin(&body, PACKET_REMOTE_CLOCK_SYNC);
    for (int i = 0; i < 2; i++) {
        const size_t entry = encode_begin(&body, SYNC_ENTRIES);
        for (uint32_t side = SYNC_CLIENT; side <= SYNC_HOST; side++) {
            const size_t snapshot = encode_begin(&body, side);
            put_reading(&body, clock, saturating_add(reading, side == SYNC_HOST ? shift_ns : 0));
            encode_end(&body, snapshot);
        }
        encode_end(&body, entry);
    }
    encode_end(&body, sync);
    write_plain(out, machine_id, buffer_bytes(&body));
    buffer_free(&body);
}

/* Perfetto guesses a file's format from its first bytes, so no text from a device may be there. */
void pftrace_begin_file(const struct pftrace_merge *merge, struct buffer *out)
{
    static const uint32_t wall_clocks[] = {BUILTIN_BOOTTIME, BUILTIN_REALTIME, BUILTIN_MONOTONIC,
                                           TIMELINE_CLOCK, 0};
    const size_t mark = encode_begin(out, TRACE_PACKET);
    while (out->size - mark < SNIFFED_BYTES)
        encode_bytes(out, PACKET_SYNC_MARKER, SYNC_MARKER);
    encode_end(out, mark);
    if (merge)
        write_snapshot(out, 0, wall_clocks, merge->epoch_ns, BUILTIN_BOOTTIME);
}

void pftrace_merge_free(struct pftrace_merge *merge)
{
    MAP_FREE(merge->heap_sequences);
}

/* A live trace can gain machines. */
static struct machine *machine_at(struct pftrace *writer, uint32_t index)
{
    struct pftrace_merge *merge = writer->options.merge;
    while (writer->machines.count <= index) {
        const size_t next = writer->machines.count;
        const uint32_t own_id =
            next < writer->facts->n_machine_ids ? writer->facts->machine_ids[next] : 0;
        ARRAY_PUSH(writer->machines,
                   (struct machine){.id = merge ? ++merge->last_machine_id : own_id});
    }
    return &writer->machines.items[index];
}

static struct envelope envelope_for(struct pftrace *writer, uint32_t index, const int64_t *time,
                                    bool names_clock)
{
    const struct machine *machine = machine_at(writer, index);
    struct envelope envelope = {.machine_id = machine->id, .has_time = time != NULL};
    if (!time)
        return envelope;
    envelope.time = writer->options.merge ? saturating_add(*time, writer->options.shift_ns) : *time;
    const bool owns_clock = index == writer->facts->clock_machine && !writer->options.merge;
    const uint32_t clock = owns_clock ? writer->facts->clock_id : TIMELINE_CLOCK;
    const bool is_implied =
        machine->default_clock == clock || (machine->default_clock == 0 && !writer->options.merge);
    envelope.clock_id = is_implied && !names_clock ? 0 : clock;
    return envelope;
}

static void send_for_channel(struct channel_port *port, struct bytes fields, const int64_t *time)
{
    struct pftrace *writer = CONTAINER_OF(port, struct pftrace, port);
    const struct envelope envelope = envelope_for(writer, writer->machine, time, false);
    write_packet(writer->out, &envelope, fields);
}

struct pftrace *pftrace_begin(const TraceFacts *facts, const struct pftrace_options *options,
                              struct buffer *out)
{
    struct pftrace *writer = NEW(struct pftrace);
    writer->facts = facts;
    writer->options = *options;
    writer->channels.next_fresh_id = facts->max_sequence_id + 1;
    writer->port.send = send_for_channel;
    const uint32_t host_id = machine_at(writer, 0)->id;
    if (options->merge) { /* stands in for the file's own clock, until a snapshot names another */
        write_snapshot(out, host_id, (const uint32_t[]){0}, 0, BUILTIN_BOOTTIME);
    } else if (facts->n_machine_ids > 1) { /* Perfetto takes whoever speaks first as the host */
        const struct envelope first = {.machine_id = host_id, .has_sequence = true};
        write_packet(out, &first, (struct bytes){0});
    }
    return writer;
}

void pftrace_end_prologue(struct pftrace *writer, struct buffer *out)
{
    const struct pftrace_merge *merge = writer->options.merge;
    const TraceFacts *facts = writer->facts;
    const uint32_t count = (uint32_t)MAX(facts->n_machine_ids, 1);
    const uint32_t owner_id = machine_at(writer, facts->clock_machine)->id;
    if (!merge && count == 1)
        return;
    for (uint32_t i = 0; i < count; i++)
        if (merge || i == facts->clock_machine)
            write_plain(out, machine_at(writer, i)->id, CLOCK_PIN);
    if (merge) {
        const uint32_t clocks[] = {BUILTIN_BOOTTIME,
                                   facts->clock_id == BUILTIN_BOOTTIME ? 0 : facts->clock_id, 0};
        write_snapshot(out, 0, clocks, merge->epoch_ns, BUILTIN_BOOTTIME);
        write_link(out, owner_id, facts->clock_id, writer->options.shift_ns);
    } else {
        write_snapshot(out, owner_id, (const uint32_t[]){facts->clock_id, TIMELINE_CLOCK, 0}, 1,
                       facts->clock_id);
        machine_at(writer, facts->clock_machine)->default_clock = facts->clock_id;
    }
    for (uint32_t i = 0; i < count; i++)
        if (merge || i != facts->clock_machine)
            write_link(out, machine_at(writer, i)->id, TIMELINE_CLOCK, 0);
}

/* The host has the trace's name, and the others that and their own. */
void pftrace_name_machines(struct pftrace *writer, struct buffer *out)
{
    struct buffer *body = &writer->scratch;
    for (uint32_t i = 0; writer->options.merge && i < writer->machines.count; i++) {
        const struct machine *machine = &writer->machines.items[i];
        body->size = 0;
        const size_t info = encode_begin(body, PACKET_SYSTEM_INFO);
        const size_t name = encode_begin(body, SYSTEM_INFO_MACHINE_NAME);
        buffer_printf(body, i == 0 ? "%s" : "%s/", writer->options.name);
        if (i > 0 && machine->name.size > 0)
            buffer_append(body, buffer_bytes(&machine->name));
        else if (i > 0 && i < writer->facts->n_machine_ids)
            buffer_printf(body, "%" PRIu32, writer->facts->machine_ids[i]);
        encode_end(body, name);
        encode_end(body, info);
        write_plain(out, machine->id, buffer_bytes(body));
    }
}

/* Descriptors go on a sequence of their own, where they set no other thread's pid and tid. */
static uint32_t descriptor_sequence(struct pftrace *writer, uint32_t index, struct buffer *out)
{
    struct machine *machine = machine_at(writer, index);
    if (machine->descriptor_sequence == 0) {
        machine->descriptor_sequence = channels_fresh_id(&writer->channels, index);
        const struct envelope envelope = {.machine_id = machine->id,
                                          .has_sequence = true,
                                          .sequence_id = machine->descriptor_sequence};
        writer->scratch.size = 0;
        encode_uint(&writer->scratch, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
        write_packet(out, &envelope, buffer_bytes(&writer->scratch));
    }
    return machine->descriptor_sequence;
}

static struct bytes adapt_to_merge(struct pftrace *writer, const struct record *record,
                                   struct envelope *envelope)
{
    struct pftrace_merge *merge = writer->options.merge;
    const struct field payload = record_payload(record);
    if (payload.number == PACKET_SYSTEM_INFO) {
        const struct bytes name = scan_find(payload.bytes, SYSTEM_INFO_MACHINE_NAME).bytes;
        if (name.size > 0)
            buffer_assign(&machine_at(writer, record->machine)->name, name);
    } else if (payload.number == PACKET_HEAP_GRAPH) { /* its state is kept by sequence id alone */
        const bool *entry =
            MAP_AT(merge->heap_sequences, KEY(envelope->machine_id, envelope->sequence_id));
        envelope->sequence_id =
            FIRST_HEAP_SEQUENCE_ID + (uint32_t)(entry - merge->heap_sequences.values);
        envelope->has_sequence = true;
    }
    return retime_body(record->body, writer->options.shift_ns, &writer->scratch);
}

void pftrace_write(struct pftrace *writer, const struct record *record,
                   const struct interval *interval, struct buffer *out)
{
    const struct notes notes = notes_read(record->notes);
    if (record->kind == RECORD_CLOCKS) {
        struct machine *machine = machine_at(writer, record->machine);
        machine->default_clock = notes.default_clock;
        write_plain(out, machine->id, record->body);
        return;
    }
    const int64_t time = wrapping_add(record->time, notes.stamp_offset);
    struct envelope envelope =
        envelope_for(writer, record->machine, notes.unstamped ? NULL : &time, notes.names_clock);
    if (interval) {
        writer->out = out;
        writer->machine = record->machine;
        envelope.has_sequence = true;
        envelope.sequence_id =
            channels_prepare(&writer->channels, record, &notes, interval, &writer->port);
    } else if (record->kind != RECORD_METADATA && record->kind != RECORD_PAYLOAD &&
               record->kind != RECORD_BUNDLE) {
        envelope.has_sequence = true;
        envelope.sequence_id = descriptor_sequence(writer, record->machine, out);
    }
    struct bytes body = record->body;
    if (record->kind != RECORD_TRACK_EVENT && writer->options.merge) {
        body = adapt_to_merge(writer, record, &envelope);
    } else if (record->kind == RECORD_TRACK_EVENT && writer->options.inline_names) {
        writer->scratch.size = 0;
        inline_names(body, interval, &writer->scratch);
        body = buffer_bytes(&writer->scratch);
    }
    write_packet(out, &envelope, body);
}

void pftrace_end_interval(struct pftrace *writer, uint32_t interval)
{
    channels_release(&writer->channels, interval);
}

void pftrace_free(struct pftrace *writer)
{
    if (!writer)
        return;
    ARRAY_EACH (machine, writer->machines)
        buffer_free(&machine->name);
    ARRAY_FREE(writer->machines);
    channels_free(&writer->channels);
    buffer_free(&writer->scratch);
    free(writer);
}
