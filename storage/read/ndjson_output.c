/* One JSON event on each line. */
#include "protocol/output/json_event.h"
#include "storage/read/output.h"

struct ndjson_output {
    struct output output;
    struct json_origin origin;
};

static void write_event(struct output *output, const struct event *event)
{
    json_write_event(&CONTAINER_OF(output, struct ndjson_output, output)->origin, event,
                     output->out);
    buffer_append_byte(output->out, '\n');
}

static void close_output(struct output *output)
{
    struct ndjson_output *self = CONTAINER_OF(output, struct ndjson_output, output);
    json_origin_free(&self->origin);
    free(self);
}

struct output *ndjson_output_new(const StoredTrace *trace, int64_t wall_offset_ns)
{
    struct ndjson_output *self = NEW(struct ndjson_output);
    self->output = (struct output){.write_event = write_event, .close = close_output};
    json_origin_init(&self->origin, trace_id_format(trace_id_of(trace->id)).text, trace->source,
                     wall_offset_ns);
    return &self->output;
}
