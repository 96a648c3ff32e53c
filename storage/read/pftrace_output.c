/* Feeds the Perfetto writer, adding the clock records and descriptors that each record needs first.
 */
#include "protocol/wire/perfetto.h"
#include "storage/read/output.h"

struct pftrace_output {
    struct output output;
    struct pftrace *writer;
    struct cursor clocks;
    uint64_t clocks_written;
    struct directory *directory;
};

static struct pftrace_output *self_of(struct output *output)
{
    return CONTAINER_OF(output, struct pftrace_output, output);
}

static void write_clocks(struct pftrace_output *self, uint64_t count)
{
    for (const struct position *at;
         self->clocks_written < count && (at = cursor_peek(&self->clocks)) != NULL;
         self->clocks_written++) {
        pftrace_write(self->writer, &at->record, NULL, self->output.out);
        cursor_advance(&self->clocks);
    }
}

/* Perfetto needs a track's ancestors by the time that it sorts, so their order does not matter. */
static void describe_track(struct pftrace_output *self, uint32_t machine, uint64_t uuid)
{
    for (struct track *track;
         (track = MAP_FIND(self->directory->tracks, KEY(machine, uuid))) != NULL && !track->is_sent;
         uuid = track->parent) {
        track->is_sent = true;
        struct record descriptor = record_at(RECORD_DESCRIPTOR, track->time,
                                             directory_text(self->directory, track->descriptor));
        descriptor.machine = machine;
        if (descriptor.body.size > 0)
            pftrace_write(self->writer, &descriptor, NULL, self->output.out);
    }
}

static void write_record(struct output *output, const struct record *record,
                         const struct interval *interval)
{
    struct pftrace_output *self = self_of(output);
    if (record->notes.size > 0)
        write_clocks(self, notes_read(record->notes).clock_records);
    if (self->directory && record->kind == RECORD_TRACK_EVENT) {
        struct bytes event = record_payload(record).bytes;
        for (struct field field; scan_field(&event, &field);)
            if (field.number == EVENT_TRACK_UUID || field.number == EVENT_EXTRA_TRACKS ||
                field.number == EVENT_EXTRA_DOUBLE_TRACKS)
                describe_track(self, record->machine, field.value);
    }
    pftrace_write(self->writer, record, interval, output->out);
}

static void end_context(struct output *output)
{
    struct pftrace_output *self = self_of(output);
    pftrace_name_machines(self->writer, output->out);
    if (!self->directory)
        return;
    MAP_EACH (track, self->directory->tracks) {
        const struct map_key key = MAP_KEY_OF(self->directory->tracks, track);
        if (track->descriptor.size == 0)
            describe_track(self, (uint32_t)key.high, key.low);
    }
}

static void end_interval(struct output *output, uint32_t interval)
{
    pftrace_end_interval(self_of(output)->writer, interval);
}

static void close_output(struct output *output)
{
    struct pftrace_output *self = self_of(output);
    if (output->out)
        write_clocks(self, UINT64_MAX);
    cursor_free(&self->clocks);
    pftrace_free(self->writer);
    free(self);
}

struct output *pftrace_output_new(struct snapshot *snapshot, struct workspace *workspace,
                                  const struct pftrace_options *options,
                                  struct directory *directory, struct buffer *out)
{
    struct pftrace_output *self = NEW(struct pftrace_output);
    self->output = (struct output){.out = out,
                                   .write_record = write_record,
                                   .end_context = end_context,
                                   .end_interval = end_interval,
                                   .close = close_output};
    self->directory = directory;
    self->writer = pftrace_begin(snapshot->trace->facts, options, out);
    cursor_init(&self->clocks, snapshot, workspace, CURSOR_BY_ARRIVAL);
    cursor_add_stream(&self->clocks, STREAM_CLOCKS);
    write_clocks(self, snapshot->trace->facts->clock_prologue);
    pftrace_end_prologue(self->writer, out);
    return &self->output;
}
