#include "client/library/sinks/export.h"

#include "client/library/sinks/decoder.h"
#include "protocol/events/marks.h"
#include "protocol/output/exporter.h"

#include <xxhash.h>

struct export
{
    struct decoder decoder;
    struct export_part part;
    struct buffer *out;
    char *source;
};

/* An end closes the innermost slice with its number. Ours come in the order that pairs them, and
 * only async ones, which repeat their category and name, can close any other than the innermost. */
static struct event_pair pair_of(const struct moment *moment, const struct event *event)
{
    struct marks marks;
    marks_read(moment, &marks);
    uint64_t slice = 1;
    if (event->phase != 0) {
        const struct bytes category = event->categories.items[0];
        slice |= XXH3_64bits_withSeed(event->name.data, event->name.size,
                                      XXH3_64bits(category.data, category.size));
    }
    return (struct event_pair){marks.items[0].key, slice};
}

static void take(struct decoder *decoder, const struct moment *moment, struct event *event)
{
    struct export *export = CONTAINER_OF(decoder, struct export, decoder);
    struct exporter *exporter = export->part.exporter;
    if (event->type == EVENT_BEGIN || event->type == EVENT_END)
        event->pair = pair_of(moment, event);
    exporter->format->write_event(exporter, &export->part, event, export->out);
}

struct export *export_new(enum tracewell_sink_type type, const char *source, struct buffer *out)
{
    const int64_t now = tracewell_now();
    const struct export_options options = {.start_ns = now, .end_ns = now};
    struct exporter *exporter =
        type == TRACEWELL_TO_JSON ? json_exporter_new(&options) : csv_exporter_new(&options);
    struct export *export = NEW(struct export);
    export->out = out;
    export->source = string_copy(bytes_of(source));
    export->decoder.take = take;
    decoder_init(&export->decoder);
    export->part = (struct export_part){.exporter = exporter,
                                        .name = export->source,
                                        .facts = export->decoder.facts,
                                        .directory = &export->decoder.directory};
    exporter->format->begin(exporter, out);
    return export;
}

bool export_feed(struct export *export, struct bytes packets, struct error *error)
{
    return decoder_feed(&export->decoder, packets, error);
}

void export_finish(struct export *export)
{
    struct exporter *exporter = export->part.exporter;
    exporter->format->end_part(exporter, &export->part, export->out);
    if (exporter->format->finish)
        exporter->format->finish(exporter, export->out);
}

void export_free(struct export *export)
{
    if (!export)
        return;
    open_slices_free(&export->part.slices);
    export->part.exporter->format->free(export->part.exporter);
    decoder_free(&export->decoder);
    free(export->source);
    free(export);
}
