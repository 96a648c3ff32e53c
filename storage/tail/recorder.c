#include "storage/tail/recorder.h"

#include "protocol/arrange/live.h"
#include "protocol/events/bundles.h"
#include "protocol/wire/perfetto.h"
#include "storage/block/rows.h"

#include <inttypes.h>
#include <xxhash.h>

/* On the merge's own machine, which no trace shares. */
#define GAP_SEQUENCE 1
#define GAP_TRACK 1

struct recorder {
    struct recording *recording;
    const char *source;
    TraceFacts facts; /* a shallow copy, since the writer keeps its address */
    int64_t wall_offset_ns;
    struct buffer name;
    struct pftrace *writer; /* NULL until the first event */
    size_t linked_machines;

    struct buffer context; /* rows that are not yet written, as are the next two */
    struct buffer clocks;
    struct buffer shells; /* of past ftrace bundles that later ones need */
    uint64_t clocks_written;
    struct buffer storage;
};

void recording_begin(struct recording *recording, int64_t now_ns, struct buffer *out)
{
    recording->merge.epoch_ns = MAX(now_ns, 1);
    pftrace_begin_file(&recording->merge, out);
}

static void write_gap_track(struct buffer *out)
{
    const size_t packet = encode_begin(out, TRACE_PACKET);
    encode_uint(out, PACKET_SEQUENCE_ID, GAP_SEQUENCE);
    encode_uint(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED);
    const size_t track = encode_begin(out, PACKET_TRACK_DESCRIPTOR);
    encode_uint(out, TRACK_UUID, GAP_TRACK);
    encode_bytes(out, TRACK_NAME, BYTES("Tracewell"));
    encode_end(out, track);
    encode_end(out, packet);
}

void recording_write_gap(struct recording *recording, int64_t wall_ns, uint64_t missed,
                         struct buffer *out)
{
    if (!recording->has_gap_track)
        write_gap_track(out);
    recording->has_gap_track = true;
    const size_t packet = encode_begin(out, TRACE_PACKET);
    encode_int(out, PACKET_TIMESTAMP, MAX(wall_ns, 0));
    encode_uint(out, PACKET_SEQUENCE_ID, GAP_SEQUENCE);
    const size_t event = encode_begin(out, PACKET_TRACK_EVENT);
    encode_uint(out, EVENT_TYPE, TYPE_INSTANT);
    encode_uint(out, EVENT_TRACK_UUID, GAP_TRACK);
    encode_bytes(out, EVENT_NAME, BYTES("gap"));
    const size_t argument = encode_begin(out, EVENT_ANNOTATIONS);
    encode_bytes(out, ANNOTATION_NAME, BYTES("missed"));
    encode_uint(out, ANNOTATION_UINT, missed);
    encode_end(out, argument);
    encode_end(out, event);
    encode_end(out, packet);
}

void recording_free(struct recording *recording)
{
    pftrace_merge_free(&recording->merge);
    MAP_FREE(recording->sources);
}

struct recorder *recorder_new(struct recording *recording)
{
    struct recorder *recorder = NEW(struct recorder);
    recorder->recording = recording;
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    pftrace_free(recorder->writer);
    buffer_free(&recorder->name);
    buffer_free(&recorder->context);
    buffer_free(&recorder->clocks);
    buffer_free(&recorder->shells);
    buffer_free(&recorder->storage);
    free(recorder);
}

size_t recorder_memory(const struct recorder *recorder)
{
    return recorder->context.capacity + recorder->clocks.capacity + recorder->shells.capacity;
}

void recorder_describe(struct recorder *recorder, const StoredTrace *trace, int64_t wall_offset_ns)
{
    recorder->source = trace->source;
    recorder->facts = *trace->facts;
    recorder->wall_offset_ns = wall_offset_ns;
}

void recorder_learn(struct recorder *recorder, const struct record *record)
{
    if (record->kind != RECORD_BUNDLE) {
        row_write(record->kind == RECORD_CLOCKS ? &recorder->clocks : &recorder->context, record,
                  0);
    } else if (record->carried && bundle_can_be_cut(record)) {
        struct bundle_queue queue = {0};
        bundle_queue_push(&queue, record, 0, 0);
        const struct record shell =
            bundle_write(bundle_queue_top(&queue), NULL, 0, &recorder->storage);
        row_write(&recorder->shells, &shell, 0);
        bundle_queue_free(&queue);
    }
}

void recorder_end_interval(struct recorder *recorder, uint32_t interval)
{
    if (recorder->writer)
        pftrace_end_interval(recorder->writer, interval);
}

static void write_clocks(struct recorder *recorder, uint64_t count, struct buffer *out)
{
    struct bytes rows = buffer_bytes(&recorder->clocks);
    for (struct record record = {0}; recorder->clocks_written < count && row_read(&rows, &record);
         record.time = 0, recorder->clocks_written++)
        pftrace_write(recorder->writer, &record, NULL, out);
    if (rows.size < recorder->clocks.size)
        buffer_consume(&recorder->clocks, recorder->clocks.size - rows.size);
}

static void write_record(struct recorder *recorder, const struct record *record,
                         const struct interval *interval, struct buffer *out)
{
    if (record->notes.size > 0)
        write_clocks(recorder, notes_read(record->notes).clock_records, out);
    struct record written = *record;
    if (!recorder->facts.is_json || live_record(&written, &recorder->storage))
        pftrace_write(recorder->writer, &written, interval, out);
}

static void write_rows(struct recorder *recorder, struct buffer *pending, struct buffer *out)
{
    struct bytes rows = buffer_bytes(pending);
    for (struct record record = {0}; row_read(&rows, &record); record.time = 0)
        write_record(recorder, &record, NULL, out);
    buffer_free(pending);
}

void recorder_catch_up(struct recorder *recorder, struct buffer *out)
{
    const bool has_new_machines = recorder->linked_machines < recorder->facts.n_machine_ids;
    if (!recorder->writer || (!has_new_machines && recorder->context.size == 0))
        return;
    if (has_new_machines) {
        write_clocks(recorder, recorder->facts.clock_prologue, out);
        pftrace_end_prologue(recorder->writer, out);
        recorder->linked_machines = recorder->facts.n_machine_ids;
    }
    write_rows(recorder, &recorder->context, out);
    pftrace_name_machines(recorder->writer, out); /* again, or the context's own names would win */
    write_rows(recorder, &recorder->shells, out);
}

static void join_merge(struct recorder *recorder, struct buffer *out)
{
    const XXH128_hash_t hash = XXH3_128bits(recorder->source, strlen(recorder->source));
    const uint64_t number = ++*MAP_AT(recorder->recording->sources, KEY(hash.high64, hash.low64));
    buffer_append(&recorder->name, bytes_of(recorder->source));
    if (number > 1)
        buffer_printf(&recorder->name, "#%" PRIu64, number);
    const struct pftrace_options options = {.merge = &recorder->recording->merge,
                                            .shift_ns = recorder->wall_offset_ns,
                                            .name = buffer_string(&recorder->name)};
    recorder->writer = pftrace_begin(&recorder->facts, &options, out);
}

static bool keeps_any(const struct bundle *bundle)
{
    ARRAY_EACH (event, bundle->events)
        if (event->is_kept)
            return true;
    return false;
}

void recorder_write(struct recorder *recorder, const struct moment *moment,
                    const struct interval *interval, bool is_wanted, struct buffer *out)
{
    const struct bundle *bundle = moment->bundle;
    if (moment->bundled) {
        moment->bundled->is_kept = is_wanted;
        if (!bundle_is_at_last(bundle))
            return;
        is_wanted = keeps_any(bundle);
    }
    if (!is_wanted && !moment->record->carried)
        return;
    if (!recorder->writer)
        join_merge(recorder, out);
    recorder_catch_up(recorder, out);
    const struct record record =
        moment->bundled
            ? bundle_write(bundle, bundle->events.items, bundle->events.count, &recorder->storage)
            : *moment->record;
    write_record(recorder, &record, interval, out);
}
