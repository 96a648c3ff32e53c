#include "storage/read/arranged_output.h"

#define SHORTEST_QUEUE_BYTES (64 * KIB)
#define LONGEST_QUEUE_BYTES (16 * MIB)

static struct arranged_output *self_of(struct output *output)
{
    return CONTAINER_OF(output, struct arranged_output, output);
}

static struct output *writer_of(struct arranged_output *self)
{
    self->writer->out = self->output.out;
    return self->writer;
}

static void write_arranged(struct arranged_port *port, const struct record *record)
{
    struct arranged_output *self = CONTAINER_OF(port, struct arranged_output, port);
    self->writer->write_record(writer_of(self), record,
                               definitions_get(self->definitions, record->interval));
}

static void hold(struct arranged_port *port, uint32_t interval)
{
    definitions_hold(CONTAINER_OF(port, struct arranged_output, port)->definitions, interval);
}

static void release(struct arranged_port *port, uint32_t interval)
{
    struct arranged_output *self = CONTAINER_OF(port, struct arranged_output, port);
    if (interval != 0 && definitions_used(self->definitions, interval))
        self->writer->end_interval(self->writer, interval);
}

static void write_record(struct output *output, const struct record *record,
                         const struct interval *interval)
{
    (void)interval;
    if (self_of(output)->is_past_context)
        arranger_add(self_of(output)->arranger, record);
    else
        arranger_add_context(self_of(output)->arranger, record);
}

static void end_context(struct output *output)
{
    struct arranged_output *self = self_of(output);
    self->is_past_context = true;
    arranger_end_context(self->arranger);
    self->writer->end_context(writer_of(self));
}

static void end_interval(struct output *output, uint32_t interval)
{
    self_of(output)->writer->end_interval(self_of(output)->writer, interval);
}

static void close_output(struct output *output)
{
    struct arranged_output *self = self_of(output);
    self->writer->close(writer_of(self));
    arranger_free(self->arranger);
    free(self);
}

struct arranged_output *arranged_output_new(struct output *writer, struct definitions *definitions)
{
    const struct workspace *workspace = definitions->workspace;
    const size_t share = workspace->page_budget / 4 / MAX(workspace->width, 1);
    struct arranged_output *self = NEW(struct arranged_output);
    *self = (struct arranged_output){
        .output = {.out = writer->out,
                   .write_record = write_record,
                   .end_context = end_context,
                   .end_interval = end_interval,
                   .close = close_output},
        .arranger =
            arranger_new(&self->port, MAX(MIN(share, LONGEST_QUEUE_BYTES), SHORTEST_QUEUE_BYTES)),
        .port = {&definitions->source, write_arranged, hold, release},
        .writer = writer,
        .definitions = definitions,
    };
    return self;
}
