/* Gives one trace's events to the exporter that a download's traces share. */
#include "storage/read/output.h"

struct export_output {
    struct output output;
    struct export_part *part;
};

static struct export_part *part_of(struct output *output)
{
    return CONTAINER_OF(output, struct export_output, output)->part;
}

static void note_context(struct output *output, const struct record *record)
{
    struct export_part *part = part_of(output);
    if (part->exporter->format->note_context)
        part->exporter->format->note_context(part->exporter, part, record, output->out);
}

static void write_event(struct output *output, const struct event *event)
{
    struct export_part *part = part_of(output);
    part->exporter->format->write_event(part->exporter, part, event, output->out);
}

static void close_output(struct output *output)
{
    struct export_part *part = part_of(output);
    if (output->out && part->exporter->format->end_part)
        part->exporter->format->end_part(part->exporter, part, output->out);
    open_slices_free(&part->slices);
    free(CONTAINER_OF(output, struct export_output, output));
}

struct output *export_output_new(struct export_part *part)
{
    struct export_output *self = NEW(struct export_output);
    self->output = (struct output){.write_event = write_event,
                                   .needs_pairs = true,
                                   .is_brief = part->exporter->format->is_brief,
                                   .note_context = note_context,
                                   .close = close_output};
    self->part = part;
    return &self->output;
}
